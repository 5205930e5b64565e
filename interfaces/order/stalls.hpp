#pragma once

#include <smlease/interfaces/order/node.hpp>

#include <chrono>
#include <exception>
#include <functional>
#include <string_view>
#include <utility>

namespace smlease::detail {

/// A wait at the end of a handle or context that has gone on for a while.
struct Stall {
  std::string_view waiter;
  std::function<bool(const Node&)> awaits;
  bool unwinding = false;  ///< An exception is on its way, so nobody is going to give a parked task its lease.
};

/// Watches the waits that have no timed form, since destructors make them. Thread-safe.
class Stalls {
 public:
  /// Before any wait. `inspect` says whether it has found and reported parked tasks in the way.
  void set_inspector(std::function<bool(const Stall&)> inspect) { inspect_ = std::move(inspect); }

  /// Calls `wait_until` with one deadline after another, until it returns true.
  template <class Awaits, class WaitUntil>
  void wait(std::string_view waiter, Awaits awaits, WaitUntil wait_until) const {
    using namespace std::chrono_literals;
    const bool unwinding = std::uncaught_exceptions() > 0;
    const Clock::duration patience = unwinding ? 50ms : 3000ms;
    for (bool reported = false; !wait_until(reported && !unwinding ? kNever : Clock::now() + patience);) {
      reported = inspect_ && inspect_({waiter, awaits, unwinding});
    }
  }

 private:
  std::function<bool(const Stall&)> inspect_;
};

}  // namespace smlease::detail
