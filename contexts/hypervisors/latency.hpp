#pragma once

#include <smlease/contexts/hypervisors/splits.hpp>

#include <cstddef>
#include <vector>

namespace smlease::detail {

/// Gives each context with a latency target the smallest lease that holds it, and the others the rest.
class LatencyHypervisor final : public Hypervisor {
 public:
  [[nodiscard]] Split decide(const Situation& situation) override;

 private:
  /// Searches for one context's size: up at once when tasks are late, and down when many have had time to spare.
  class Search {
   public:
    [[nodiscard]] int next(const Observation& context, const Situation& situation);

   private:
    [[nodiscard]] int grown(const Observation& context, int step);
    [[nodiscard]] int shrunk(const Observation& context, int step);

    int size_ = -1;
    double age_ = 0;  // Seconds at this size.
    double stalled_for_ = 0;
    std::vector<double> latencies_;
    std::size_t late_ = 0;
    bool came_down_ = false;
    int too_small_ = -1;  // A size that it came down to and had to leave.
    long ban_ = 0;        // For how many more windows that size is not tried.
    long next_ban_ = 16;
  };

  std::vector<Search> searches_;
};

}  // namespace smlease::detail
