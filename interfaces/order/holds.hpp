#pragma once

#include <smlease/interfaces/order/node.hpp>

#include <chrono>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace smlease::detail {

/// Which threads have acquired which handles, so that a thread that is about to wait for itself can be told.
/// Thread-safe.
class Holds {
 public:
  using Awaits = std::function<bool(const Node&)>;

  /// The name must stay in place until `remove`.
  void add(std::thread::id thread, const NodeRef& turn, const std::string& handle);
  void remove(const Node& turn);

  /// Calls `wait_until` with one deadline after another, until it returns true. Throws `UsageError` if a node that
  /// `thread` awaits cannot finish before the thread has released a handle.
  template <class Awaited, class WaitUntil>
  void wait(std::thread::id thread, Awaited awaits, WaitUntil wait_until) const {
    // The graph is searched again and again, since some edges are added late and other threads add more.
    for (std::chrono::milliseconds patience(5); !wait_until(has_any(thread) ? Clock::now() + patience : kNever);
         patience = std::min(4 * patience, std::chrono::milliseconds(5000))) {
      require_none_in_the_way(thread, awaits);
    }
  }

 private:
  struct Entry {
    std::thread::id thread;
    NodeRef turn;
    const std::string* handle;
  };

  [[nodiscard]] bool has_any(std::thread::id thread) const;
  void require_none_in_the_way(std::thread::id thread, const Awaits& awaits) const;

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace smlease::detail
