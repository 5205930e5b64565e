#pragma once

#include <smlease/contexts/stats.hpp>

#include <cstddef>
#include <map>
#include <mutex>
#include <utility>

namespace smlease::detail {

/// When one context's workers ran its tasks, for as long as there is room. Thread-safe.
class BusyLog {
 public:
  /// Forgets what it holds.
  void restart();

  /// Returns false once it is full.
  [[nodiscard]] bool add(const BusySpan& span);

  [[nodiscard]] BusyTimes read() const;

 private:
  mutable std::mutex mutex_;
  BusyTimes busy_times_;
  std::size_t tasks_ = 0;
  std::map<std::pair<DeviceKind, int>, std::size_t> latest_;  // The position of each worker's last span.
};

}  // namespace smlease::detail
