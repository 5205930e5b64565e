// Two tenants on one GPU: hypervisors beside every fixed split, and beside an oracle that knows the phases.
#include "parts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

namespace bench {
namespace {

using Phase = std::array<int, 2>;  ///< Each tenant's requests. The next phase starts when both have finished.

class Pair {
 public:
  Pair(const std::string& first, const sl::Arguments& of_first, const std::string& second,
       const sl::Arguments& of_second)
      : workloads_{make_workload(runtime_, first, of_first), make_workload(runtime_, second, of_second)},
        contexts_{runtime_.context({.sms = 8}), runtime_.context({.sms = 8})} {}

  [[nodiscard]] int sms() const { return runtime_.machine().gpus.at(0).sm_count; }

  void split(int first) {
    runtime_
        .resize({{contexts_[0], {.sms = sl::SmSet::range(0, first)}},
                 {contexts_[1], {.sms = sl::SmSet::range(first, sms())}}})
        .wait();
  }

  double run(const Phase& phase) {
    return seconds_of([&] {
      for (int i = 0; i < 2; ++i) submit(*workloads_[i], contexts_[i], phase[i]);
      runtime_.wait();
    });
  }

  double run_fixed(int first, const Phase& phase) {
    split(first);
    return run(phase);
  }

  /// From an even split.
  double run_supervised(const std::string& hypervisor, const std::vector<Phase>& phases) {
    split(sms() / 2);
    const auto supervision =
        runtime_.supervise({.hypervisor = hypervisor, .contexts = {{contexts_[0]}, {contexts_[1]}}});
    double seconds = 0;
    for (const Phase& phase : phases) seconds += run(phase);
    supervision.stop();
    changes_ = supervision.changes();
    return seconds;
  }

  [[nodiscard]] std::uint64_t changes() const { return changes_; }

  void verify() {
    for (const auto& workload : workloads_) bench::verify(*workload);
  }

 private:
  sl::Runtime runtime_ = fresh_runtime();
  std::array<std::unique_ptr<sl::Workload>, 2> workloads_;
  std::array<sl::Context, 2> contexts_;
  std::uint64_t changes_ = 0;
};

// Sweeps whole groups with a tenth of the work, and then single SMs around the best.
int best_split(Pair& pair, const std::vector<Phase>& phases) {
  std::optional<std::pair<double, int>> best;
  const auto attempt = [&](int first) {
    std::pair result(0.0, first);
    for (const Phase& phase : phases) result.first += pair.run_fixed(first, {phase[0] / 10, phase[1] / 10});
    best = std::min(best.value_or(result), result);
  };
  for (int first = 8; first <= pair.sms() - 8; first += 8) attempt(first);
  const int coarse = best->second;
  for (int first = coarse - 6; first <= coarse + 6; ++first) attempt(first);
  return best->second;
}

// The hypervisors go first, so that they learn nothing from the sweep.
void compare(const char* name, Pair&& pair, const std::vector<Phase>& phases) {
  pair.run_fixed(pair.sms() / 2, {1, 1});
  fmt::print("{}\n", name);
  std::vector<std::pair<std::string, double>> rows;
  for (const std::string hypervisor : {"finish_together", "idle", "throughput"}) {
    const double seconds = medians(3, {[&] { return pair.run_supervised(hypervisor, phases); }})[0];
    rows.emplace_back(fmt::format("{}, {} changes", hypervisor, pair.changes()), seconds);
  }
  const int fixed = best_split(pair, phases);
  std::vector<int> splits;
  splits.reserve(phases.size());
  for (const Phase& phase : phases) splits.push_back(phases.size() > 1 ? best_split(pair, {phase}) : fixed);
  const auto with = [&](const std::vector<int>& firsts) {
    return [&, firsts] {
      double seconds = 0;
      for (std::size_t i = 0; i < phases.size(); ++i) seconds += pair.run_fixed(firsts[i], phases[i]);
      return seconds;
    };
  };
  const auto best = medians(3, {with(std::vector(phases.size(), fixed)), with(splits)});
  rows.emplace_back(fmt::format("best fixed split, {} SMs", fixed), best[0]);
  rows.emplace_back("oracle", best[1]);
  for (const auto& [row, seconds] : rows) {
    fmt::print("  {:<32} {:>7.1f} ms  {:.3f} of fixed  {:.3f} of oracle\n", row, seconds * 1e3, seconds / best[0],
               seconds / best[1]);
  }
  pair.verify();
}

}  // namespace

void hypervisors() {
  const sl::Arguments product{{{"n", 4096.0}, {"k", 256.0}}};
  compare("phases: two gemm tenants, 9 to 1 and then 1 to 9", {"gemm", product, "gemm", product},
          {{360, 40}, {40, 360}});
  compare("steady: gemm beside axpy", {"gemm", product, "axpy", {}}, {{300, 300}});
}

}  // namespace bench
