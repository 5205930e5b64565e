#pragma once

#include <smlease/partition/index_set.hpp>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace smlease::experiments {

/// Measures the processor time of threads that no lease holds, such as those of a library's process-wide pool. The
/// runtime's own threads and the one that measures do not count.
class UnleasedTime {
 public:
  /// Starts measuring.
  UnleasedTime();

  /// Since the start, on the threads that may now run on more than the cores of one of `leases`.
  [[nodiscard]] double seconds(const std::vector<CpuSet>& leases) const;

  /// What to say of every tenant's figures, if those threads have used a twentieth of a core or more.
  [[nodiscard]] std::optional<std::string> caveat(const std::vector<CpuSet>& leases) const;

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::map<int, double> seconds_before_;  // By thread.
};

}  // namespace smlease::experiments
