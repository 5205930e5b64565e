#include "support/graph.hpp"

#include "support/harness.hpp"

#include <algorithm>
#include <deque>
#include <limits>
#include <mutex>
#include <optional>
#include <utility>

namespace bench {
namespace {

std::mutex sums_mutex;
std::deque<Cell> sums;

}  // namespace

double rounds_per_microsecond() {
  static const double rate = [] {
    constexpr std::uint32_t kRounds = 1'000'000;
    double fastest = std::numeric_limits<double>::infinity();
    for (int i = 0; i < 10; ++i) fastest = std::min(fastest, microseconds_for([] { spin(kRounds); }));
    return kRounds / fastest;
  }();
  return rate;
}

Graph Graph::chain(std::size_t length) { return {std::vector<Step>(length), std::vector<Cell>(1)}; }

// Two rows of cells take turns.
Graph Graph::stencil(std::uint32_t width, std::size_t length) {
  Graph graph{{}, std::vector<Cell>(2 * width)};
  for (std::size_t time = 0; time < length; ++time) {
    const std::uint32_t from = time % 2 * width;
    for (std::uint32_t i = 0; i < width; ++i) {
      graph.steps.push_back({width - from + i, 3, {from + (i + width - 1) % width, from + i, from + (i + 1) % width}});
    }
  }
  return graph;
}

Graph Graph::cholesky(std::uint32_t tiles) {
  Graph graph{{}, std::vector<Cell>(tiles * tiles)};
  const auto at = [tiles](std::uint32_t row, std::uint32_t column) { return row + column * tiles; };
  for (std::uint32_t k = 0; k < tiles; ++k) {
    graph.steps.push_back({at(k, k)});
    for (std::uint32_t i = k + 1; i < tiles; ++i) graph.steps.push_back({at(i, k), 1, {at(k, k)}});
    for (std::uint32_t j = k + 1; j < tiles; ++j) {
      graph.steps.push_back({at(j, j), 1, {at(j, k)}});
      for (std::uint32_t i = j + 1; i < tiles; ++i) graph.steps.push_back({at(i, j), 2, {at(i, k), at(j, k)}});
    }
  }
  return graph;
}

void Graph::reset() {
  for (std::size_t i = 0; i < cells.size(); ++i) cells[i].value = i;
}

// A step that follows a cell's readers is not also made to follow its writer, which they do already.
std::vector<std::vector<std::uint32_t>> Graph::predecessors() const {
  std::vector<std::optional<std::uint32_t>> writer(cells.size());
  std::vector<std::vector<std::uint32_t>> readers(cells.size());
  std::vector<std::vector<std::uint32_t>> result;
  for (const Step& step : steps) {
    const auto self = static_cast<std::uint32_t>(result.size());
    auto& before = result.emplace_back(std::exchange(readers[step.out], {}));
    if (before.empty() && writer[step.out]) before.push_back(*writer[step.out]);
    for (const std::uint32_t input : step.inputs()) {
      if (writer[input] && std::ranges::count(before, *writer[input]) == 0) before.push_back(*writer[input]);
      readers[input].push_back(self);
    }
    writer[step.out] = self;
  }
  return result;
}

void tally(std::uint64_t number) {
  thread_local Cell* own = nullptr;
  if (own == nullptr) {
    const std::scoped_lock lock(sums_mutex);
    own = &sums.emplace_back();
  }
  own->value += number;
}

std::uint64_t collect_tally() {
  const std::scoped_lock lock(sums_mutex);
  std::uint64_t total = 0;
  for (Cell& sum : sums) total += std::exchange(sum.value, 0);
  return total;
}

}  // namespace bench
