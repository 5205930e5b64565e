#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <thread>

#pragma GCC visibility push(default)

namespace smlease::detail {

using Clock = std::chrono::steady_clock;
inline constexpr Clock::time_point kNever = Clock::time_point::max();
inline constexpr std::size_t kCacheLine = 64;

[[nodiscard]] inline double to_seconds(std::chrono::duration<double> time) { return time.count(); }

inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Asks for a cache line that this core is about to write.
inline void prefetch_to_write(const void* address) {
#if defined(__x86_64__)
  asm volatile("prefetchw (%0)" : : "r"(address));  // The builtin needs a -march for this.
#else
  __builtin_prefetch(address, 1);
#endif
}

/// Paces a polling loop: a few microseconds on the processor, then through the operating system's scheduler, since
/// the thread that is waited for may need this core.
class Backoff {
 public:
  void operator()() {
    if (++rounds_ < kPatience) {
      relax();
    } else {
      std::this_thread::yield();
    }
  }

 private:
  static constexpr unsigned long kPatience = 128;
  unsigned long rounds_ = 0;
};

/// For sections of tens of nanoseconds. Unlocking is a plain store, which a mutex cannot offer.
class SpinLock {
 public:
  void lock() {
    Backoff backoff;
    while (held_.exchange(true)) {
      while (held_.load(std::memory_order_relaxed)) backoff();
    }
  }
  [[nodiscard]] bool try_lock() { return !held_.load(std::memory_order_relaxed) && !held_.exchange(true); }
  void unlock() { held_.store(false, std::memory_order_release); }
  [[nodiscard]] bool held() const { return held_.load(); }

 private:
  std::atomic<bool> held_ = false;
};

/// The time `timeout` from now, without overflow.
[[nodiscard]] inline Clock::time_point deadline_after(std::chrono::duration<double> timeout) {
  constexpr std::chrono::hours kCentury{24 * 365 * 100};
  return timeout < kCentury ? Clock::now() + std::chrono::duration_cast<Clock::duration>(timeout) : kNever;
}

}  // namespace smlease::detail

#pragma GCC visibility pop
