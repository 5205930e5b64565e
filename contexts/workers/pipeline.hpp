#pragma once

#include <smlease/contexts/flow/task_flow.hpp>
#include <smlease/contexts/leasing/arbiter.hpp>
#include <smlease/drivers/device.hpp>

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <span>
#include <vector>

namespace smlease::detail {

/// A task whose work a device has been given.
struct Flight {
  TaskRecord* task = nullptr;
  Outcome outcome{};
  double expected = 0;   ///< Seconds.
  bool library = false;  ///< Its work cannot be called back.
  int sms = 0;
  Version version = 0;  ///< Of the grant under which it started.
  Clock::time_point issued{};
  Clock::time_point began{};  ///< On the device, as far as the host can tell once the flight has landed.
  Clock::time_point ended{};
  Mark mark = 0;
};

/// One of a device worker's queues and the tasks in flight on it, which finish in order. For one thread.
///
/// Learning that work has finished costs the host about a third of a launch, so short tasks are sealed in groups.
class Pipeline {
 public:
  /// Takes a flight that has ended.
  using Land = std::function<void(Flight&)>;

  Pipeline(Device& device, QueueOptions options, Land land)
      : device_(device), options_(std::move(options)), land_(std::move(land)) {}

  /// Made on first use.
  [[nodiscard]] Queue& queue();

  void add(Flight flight);

  /// Makes it possible to see the end of the flights so far.
  void seal();

  /// Lands the flights that have ended, or all of them if the device has failed. Says whether there were any.
  bool retire();

  /// Drops the work that is parked, and fails all flights with the exception that is being handled.
  void abandon();

  [[nodiscard]] bool empty() const { return flights_.empty(); }
  [[nodiscard]] std::size_t size() const { return flights_.size(); }
  [[nodiscard]] std::span<Node* const> tasks() const { return tasks_; }

  /// The expected seconds of all flights, and of those that cannot be called back.
  [[nodiscard]] double backlog() const { return backlog_; }
  [[nodiscard]] double library_backlog() const { return library_backlog_; }
  [[nodiscard]] bool has_marked_work() const { return library_flights_ < flights_.size(); }
  [[nodiscard]] bool has_failures() const { return failures_ > 0; }
  [[nodiscard]] Version library_version() const;

 private:
  void land(std::size_t count);
  void tally(const Flight& flight, int change);

  Device& device_;
  QueueOptions options_;
  Land land_;
  std::unique_ptr<Queue> queue_;
  std::deque<Flight> flights_;
  std::vector<Node*> tasks_;
  std::size_t sealed_ = 0;
  double unsealed_seconds_ = 0;
  double backlog_ = 0;
  double library_backlog_ = 0;
  std::size_t library_flights_ = 0;
  std::size_t failures_ = 0;
  Clock::time_point last_landing_;
};

}  // namespace smlease::detail
