#pragma once

#include <smlease/common/threading/spin.hpp>
#include <smlease/drivers/device.hpp>

#include <atomic>
#include <cstdint>
#include <deque>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

namespace smlease::detail {

class Link;

[[nodiscard]] std::size_t bytes_of(std::span<const Copy> copies);

/// Copies that have been started, or none.
class Transfer {
 public:
  enum class State : std::uint8_t { none, under_way, arrived, failed };

  Transfer() = default;
  Transfer(Link& link, Mark mark) : link_(&link), mark_(mark) {}

  /// Never waits. Copies may need these calls in order to proceed. It tells of the end once, and then of none.
  State poll() { return link_ == nullptr ? State::none : ask(); }
  [[nodiscard]] bool pending() const { return link_ != nullptr; }

 private:
  State ask();

  Link* link_ = nullptr;
  Mark mark_ = 0;
};

/// Copies that have arrived, timed as the host saw them.
struct Delivery {
  Direction direction{};
  std::size_t bytes = 0;
  Clock::time_point begin{};
  Clock::time_point end{};
};

/// A queue of copies into or out of a device's memory, for any thread.
class Link {
 public:
  explicit Link(Device& device) : device_(device) {}

  /// If it throws, nothing is on its way. After a transfer has failed, it throws that error.
  [[nodiscard]] Transfer send(std::span<const Copy> copies);

  /// Before the first `send`. It is called under the link's lock.
  void observe(std::function<void(const Delivery&)> observer) { observer_ = std::move(observer); }

 private:
  friend Transfer;

  [[nodiscard]] Transfer::State state_of(Mark mark);
  void advance();
  void drain();
  void break_down();

  Device& device_;
  std::mutex mutex_;
  std::atomic<int> senders_ = 0;  // Threads that only poll leave the lock to them.
  std::unique_ptr<Queue> queue_;  // Made on first use.
  std::exception_ptr error_;
  std::atomic<Mark> reached_{};  // Stored under the lock. Loading it orders the copies before what the reader does.
  std::function<void(const Delivery&)> observer_;
  std::deque<std::pair<Mark, Delivery>> observed_;
};

}  // namespace smlease::detail
