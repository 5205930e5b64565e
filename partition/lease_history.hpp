#pragma once

#include <smlease/partition/index_set.hpp>

#include <chrono>
#include <string>

#pragma GCC visibility push(default)

namespace smlease {

/// From `time` on, a context's marked kernels could run on `sms` and `loan`.
struct LeaseEvent {
  std::chrono::steady_clock::time_point time{};
  std::string context{};
  int gpu = 0;
  SmSet sms{};
  SmSet loan{};
};

/// Borrowed SMs were called back at `time`, and the host saw them free `delay` later.
struct Reclaim {
  std::chrono::steady_clock::time_point time{};
  std::chrono::duration<double> delay{};
};

}  // namespace smlease

#pragma GCC visibility pop
