#include <smlease/contexts/cores/core_worker.hpp>

#include <smlease/contexts/cores/shift.hpp>

#include <algorithm>
#include <utility>

namespace smlease::detail {
namespace {

bool has_seat(const std::vector<CoreSeat>& seats, const TaskFlow* flow) {
  return std::ranges::any_of(seats, [flow](const Seat& seat) { return seat.flow.get() == flow; });
}

}  // namespace

CoreWorker::CoreWorker(WorkerId id, int cpu, const Site& site) : id_(id), cpu_(cpu), site_(site) {
  site.occupancy.enrol(cpu, [this] {
    ++version_;
    bell_->ring();
  });
}

CoreWorker::~CoreWorker() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
    ++version_;
  }
  vacated_.notify_all();
  bell_->ring();
  for (std::thread& thread : threads_) thread.join();
}

std::uint64_t CoreWorker::assign(Roster roster) {
  const std::scoped_lock lock(mutex_);
  std::swap(roster_, roster);
  const std::uint64_t version = ++version_;
  if (threads_.empty()) hire();
  visit_ended_.notify_all();
  bell_->ring();
  return version;
}

std::vector<Whereabouts> CoreWorker::locate() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Whereabouts> tasks;
  for (const Activity* activity : activities_) {
    if (const auto where = activity->locate(worker())) tasks.push_back(*where);
  }
  return tasks;
}

// A new owner waits until the core follows its roster, since the last holder's task may be running till then.
bool CoreWorker::admit(const TaskFlow& visitor) {
  const std::scoped_lock lock(mutex_);
  const bool may_borrow = lent_ && !has_visiting_owner() && has_seat(roster_.borrowers, &visitor);
  const bool has_place = has_seat(roster_.owners, &visitor) && std::ranges::count(served_, &visitor) > 0;
  if (!may_borrow && !has_place) return false;
  visitors_.push_back(&visitor);
  ++visits_;
  return true;
}

void CoreWorker::dismiss(const TaskFlow* visitor) {
  const std::scoped_lock lock(mutex_);
  visitors_.erase(std::ranges::find(visitors_, visitor));
  --visits_;
  visit_ended_.notify_all();
}

bool CoreWorker::has_strangers() const {
  return std::ranges::any_of(visitors_, [this](const TaskFlow* visitor) {
    return !has_seat(roster_.owners, visitor) && !has_seat(roster_.borrowers, visitor);
  });
}

bool CoreWorker::has_visiting_owner() const {
  return std::ranges::any_of(visitors_, [this](const TaskFlow* visitor) { return has_seat(roster_.owners, visitor); });
}

// Finds a thread to take charge of the core.
void CoreWorker::hire() {
  vacant_ = true;  // First: if no thread can be made, the one that asked comes back.
  if (spares_ == 0) {
    threads_.emplace_back([this] {
      while (take_over()) Shift(*this).work();
    });
  }
  vacated_.notify_one();
}

bool CoreWorker::take_over() {
  std::unique_lock lock(mutex_);
  ++spares_;
  vacated_.wait(lock, [this] { return vacant_ || stopping_; });
  --spares_;
  vacant_ = false;
  return !stopping_;
}

}  // namespace smlease::detail
