#include <smlease/experiments/studies/search.hpp>

#include <algorithm>
#include <map>

namespace smlease::experiments {
namespace {

std::vector<Split> neighbours(const Split& split, int step) {
  std::vector<Split> found;
  for (std::size_t to = 0; to < split.size(); ++to) {
    for (std::size_t from = 0; from < split.size(); ++from) {
      if (from == to || split[from] <= step) continue;
      Split& moved = found.emplace_back(split);
      moved[from] -= step;
      moved[to] += step;
    }
  }
  return found;
}

}  // namespace

Split search_splits(int units, int tenants, const std::function<Score(const Split&)>& score) {
  std::map<Split, Score> known;
  const auto score_once = [&](const Split& split) {
    const auto found = known.find(split);
    return found != known.end() ? found->second : known[split] = score(split);
  };
  Split best;
  for (int tenant = 0; tenant < tenants; ++tenant) best.push_back((units + tenants - 1 - tenant) / tenants);
  for (int step = std::max(1, units / (2 * tenants)); step > 0;) {
    const Score to_beat = score_once(best);
    const std::vector<Split> candidates = neighbours(best, step);
    const auto better = std::ranges::find_if(candidates, [&](const Split& s) { return score_once(s) < to_beat; });
    if (better != candidates.end()) {
      best = *better;
    } else {
      step /= 2;
    }
  }
  return best;
}

double count_splits(int units, int tenants) {
  double count = 1;
  for (int bar = 1; bar < tenants; ++bar) count = count * (units - bar) / bar;
  return count;
}

}  // namespace smlease::experiments
