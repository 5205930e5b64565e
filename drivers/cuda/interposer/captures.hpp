#pragma once

#include <cuda.h>

#include <atomic>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

namespace smlease::interposer {

/// The stream captures that are under way in the process. Captured work is left alone until its graph is launched, and
/// a call that covers a whole context would spoil them. Thread-safe.
class Captures {
 public:
  [[nodiscard]] static Captures& get();

  [[nodiscard]] bool any() const { return any_.load(); }

  [[nodiscard]] bool any_on_this_thread();

  /// Nearly free while there is none.
  [[nodiscard]] bool includes(CUstream stream) const { return any() && is_capturing(stream); }

  /// Before a capture begins on `stream`.
  void add(CUstream stream);

  /// After a call that may have ended it.
  void remove_if_ended(CUstream stream);
  void remove(CUstream stream);

  /// Calls `action` unless there is a capture, and lets none begin meanwhile. Says whether it has.
  template <class Action>
  bool unless_any(Action action) {
    const std::scoped_lock lock(mutex_);
    if (origins_.empty()) action();
    return origins_.empty();
  }

 private:
  using Origin = std::pair<CUstream, std::thread::id>;

  [[nodiscard]] static bool is_capturing(CUstream stream);
  [[nodiscard]] static Origin origin(CUstream stream);

  std::atomic<bool> any_ = false;
  std::mutex mutex_;
  std::map<Origin, std::thread::id> origins_;  // With the threads that began them.
};

}  // namespace smlease::interposer
