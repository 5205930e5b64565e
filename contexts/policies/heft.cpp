#include <smlease/contexts/policies/heft.hpp>

#include <smlease/contexts/models/timings.hpp>
#include <smlease/contexts/policies/task_owner.hpp>

#include <algorithm>
#include <limits>

namespace smlease::detail {
namespace {

// All times are in seconds.
constexpr double kImpossible = std::numeric_limits<double>::infinity();
constexpr double kUnknown = 1e-3;
constexpr double kEstimatesLast = 100e-6;

// What moving a chain of tasks costs besides its copies: a pipeline drains and a thread wakes.
constexpr double kHandOver = 100e-6;

// A task shorter than this costs more to copy for, or to ask about, than to run.
constexpr double kTiny = 20e-6;

// Leaving a worker idle loses little, and holding up the others for it loses much.
constexpr double kCaution = 1.5;

// A device gets through tasks that are shorter than this as fast as its thread can issue them. Busy cores slow that
// thread by more than they add, if they need `kSlowCore` times as long.
constexpr double kHostBound = 100e-6;
constexpr double kSlowCore = 8;

// Shares of a task's time, and of what the cores would have saved on it, that may go into trying another lane.
constexpr double kCuriosity = 0.01;
constexpr double kRegret = 0.1;

double now() { return std::chrono::duration<double>(Clock::now().time_since_epoch()).count(); }

// How many times longer a core is taken to need than a device, until it has been tried. Too low a guess would let one
// task on a core outlast a whole computation.
double core_handicap(const Worker& device, double seconds, std::size_t bytes) {
  if (seconds < kTiny && bytes < (64U << 10U)) return 10;
  return device.kind == DeviceKind::cuda ? 8.0 * std::max(device.sms, 1) : 32;
}

int width_of(const Worker& worker) {
  return worker.borrowed || (worker.kind == DeviceKind::cuda && worker.sms == 0) ? 0 : 1;
}

}  // namespace

Heft::Heft(const std::vector<Worker>& workers) {
  for (const Worker& worker : workers) {
    if (worker.kind == DeviceKind::cpu && !cores_) cores_ = lanes_.size();
    const std::size_t lane = lane_of(worker);
    if (lane == lanes_.size()) lanes_.push_back({.worker = worker});
    if (!worker.borrowed) lanes_[lane].worker = worker;
    lanes_[lane].width += width_of(worker);
  }
}

std::size_t Heft::lane_of(const Worker& worker) const {
  if (worker.kind == DeviceKind::cpu) return *cores_;
  const auto lane = std::ranges::find(lanes_, worker.id, [](const Lane& other) { return other.worker.id; });
  return static_cast<std::size_t>(lane - lanes_.begin());
}

void Heft::resized(const Worker& worker) {
  Lane& lane = lanes_[lane_of(worker)];
  lane.worker = worker;
  lane.width = width_of(worker);
}

// Estimates

Heft::Sort& Heft::sort_of(ReadyTask task) {
  const TaskRecord& record = task.record();
  Sort& sort = sorts_[{record.codelet->name_hash, Timings::size_class(task.bytes()), record.kinds}];
  if (sort.seconds.empty()) {
    sort.seconds.resize(lanes_.size());
    sort.waiting.resize(lanes_.size());
  }
  estimate(sort, task);
  return sort;
}

// A device that has not been tried is taken to be faster than the cores, so that it will be.
void Heft::estimate(Sort& sort, ReadyTask task) {
  if (now_ < sort.stale_at) return;
  sort.stale_at = now_ + kEstimatesLast;
  const auto can = [&](std::size_t lane) { return (task.record().kinds & bit(lanes_[lane].worker.kind)) != 0; };
  const auto set = [&](std::size_t lane, double seconds) {
    if (sort.waiting[lane] > 0) lanes_[lane].backlog += sort.waiting[lane] * (seconds - sort.seconds[lane]);
    sort.seconds[lane] = seconds;
  };
  const bool cores_can = cores_ && can(*cores_);
  const double on_core = cores_can ? task.expected_seconds(lanes_[*cores_].worker).value_or(0) : 0;
  double guess = 0;
  bool all_tried = true;
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
    if (!can(lane)) set(lane, kImpossible);
    if (!can(lane) || lane == cores_) continue;
    const Worker& device = lanes_[lane].worker;
    const auto expected = task.expected_seconds(device);
    all_tried &= expected.has_value();
    set(lane, expected.value_or(on_core > 0 ? on_core / 4 : kUnknown));
    const double implied = sort.seconds[lane] * core_handicap(device, sort.seconds[lane], task.bytes());
    guess = std::max(guess, implied);
  }
  if (cores_can) set(*cores_, on_core > 0 ? on_core : guess > 0 ? guess : kUnknown);
  if (!cores_can) return;
  // Against a device that has not been tried, or is faster even with a copy, the policy has to be asked.
  const double best = std::ranges::min(sort.seconds);
  sort.short_on_cores =
      on_core > 0 && on_core < std::min(kTiny, best + copy_seconds(1)) && all_tried && lanes_[*cores_].width > 0;
  TaskOwner::of(task.record()).set_short_on_cores(task.record(), sort.short_on_cores);
}

// Cores may be taken up by work that this policy never sees.
bool Heft::is_available(const Lane& lane, ReadyTask task) const {
  if (lane.width == 0) return false;
  return lane.worker.kind != DeviceKind::cpu || now_ - lane.last_pop < kUnknown ||
         TaskOwner::of(task.record()).has_core_at_hand();
}

double Heft::wait_at(const Lane& lane) const {
  return lane.width == 0 ? kImpossible : std::max(0.0, lane.free_at - now_);
}

// Errors must not pile up: a device's worker asks for a task only while it has a few at most.
void Heft::occupy(Lane& lane, double seconds) const {
  const double longest = (lane.worker.kind == DeviceKind::cpu ? 1 : 8) * seconds;
  lane.free_at = std::min(std::max(lane.free_at, now_) + seconds / std::max(lane.width, 1), now_ + longest);
}

// Trials
//
// Choosing by estimates alone would never correct a bad one, nor move a chain whose data lies in the wrong place. So
// each task earns its sort some credit, and when that covers the cost of a task on another lane, one is sent there.

void Heft::earn(Sort& sort, std::size_t home, unsigned tasks) const {
  double saving = 0;
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
    const double gain = (sort.seconds[home] - sort.seconds[lane]) * (lane == cores_ ? kRegret : 1);
    if (lanes_[lane].width == 0 || gain <= saving) continue;
    saving = gain;
    sort.next_trial = lane;
  }
  sort.credit += tasks * (saving + kCuriosity * sort.seconds[home]);
}

std::optional<std::size_t> Heft::trial_due(Sort& sort, ReadyTask task, std::size_t home) {
  const std::size_t lane = sort.next_trial;
  const Lane& there = lanes_[lane];
  if (lane == home || sort.seconds[lane] == kImpossible || there.width == 0) {
    sort.next_trial = (lane + 1) % lanes_.size();
    return std::nullopt;
  }
  const double price = kHandOver + std::max(0.0, sort.seconds[lane] - sort.seconds[home]);
  if (sort.credit < price || sort.credit < price + 2 * copy_seconds(task.bytes())) return std::nullopt;
  const bool idle = there.movable.empty() && there.bound.empty() && wait_at(there) == 0;
  return idle && is_available(there, task) ? std::optional(lane) : std::nullopt;
}

// Decisions

void Heft::push(ReadyTask task) {
  now_ = now();
  Sort& sort = sort_of(task);
  const auto fixed = task.record().fixed_worker();
  std::size_t home = 0;
  int choices = 0;
  double copying = 0;
  std::tuple<bool, double, double> best;
  for (std::size_t i = 0; i < lanes_.size(); ++i) {
    const Lane& lane = lanes_[i];
    if (!task.runs_on(lane.worker)) continue;
    const double copies = lanes_.size() > 1 ? task.transfer_seconds(lane.worker) : 0;
    const std::tuple merit(!is_available(lane, task), sort.seconds[i] + copies, wait_at(lane) + lane.backlog);
    if (choices++ > 0 && merit >= best) continue;
    std::tie(home, copying, best) = std::tuple(i, copies, merit);
  }
  if (choices == 0) home = *cores_;  // It is fixed to one of them.
  if (choices > 1) {
    earn(sort, home, home == cores_ && sort.short_on_cores ? TaskOwner::kSampling : 1);
    if (const auto trial = trial_due(sort, task, home)) {
      home = *trial;
      choices = 1;
      sort.credit = 0;
      sort.next_trial = (home + 1) % lanes_.size();
    }
  }
  Lane& lane = lanes_[home];
  const bool for_one_core = fixed && home == cores_;
  fixed_count_ += for_one_core ? 1 : 0;
  Queue& queue = for_one_core ? fixed_[*fixed] : choices > 1 ? lane.movable : lane.bound;
  queue.insert(queue.end(), {task.priority(), arrivals_++, task, &sort, copying});
  ++sort.waiting[home];
  lane.backlog += sort.seconds[home] + copying;
}

std::optional<ReadyTask> Heft::pop(const Worker& worker) {
  now_ = now();
  const std::size_t own = lane_of(worker);
  Lane& lane = lanes_[own];
  Pick pick;
  Queue* const fixed = fixed_count_ > 0 ? &fixed_[worker.id] : nullptr;
  for (Queue* const queue : {&lane.movable, &lane.bound, fixed}) {
    if (queue == nullptr || queue->empty() || !queue->begin()->task.runs_on(worker)) continue;
    if (pick.queue == nullptr || *queue->begin() < *pick.entry) pick = {queue, queue->begin(), own};
  }
  if (pick.queue == nullptr) pick = steal(own);
  if (pick.queue == nullptr || !pick.entry->task.runs_on(worker)) return std::nullopt;

  const Entry entry = *pick.entry;
  estimate(*entry.sort, entry.task);
  pick.queue->erase(pick.entry);
  fixed_count_ -= pick.queue == fixed ? 1 : 0;
  --entry.sort->waiting[pick.lane];
  Lane& source = lanes_[pick.lane];
  source.backlog -= entry.sort->seconds[pick.lane] + entry.copying;
  if (source.movable.empty() && source.bound.empty() && fixed_count_ == 0) source.backlog = 0;
  occupy(lane, entry.sort->seconds[own]);
  lane.last_pop = now_;
  return entry.task;
}

// The first task of a queue if the thief would beat its owner to it, or else the last, which has longest to wait.
Heft::Pick Heft::steal(std::size_t thief) {
  const Worker& worker = lanes_[thief].worker;
  const double ready_in = thief == cores_ ? 0 : std::max(0.0, lanes_[thief].free_at - now_);
  Pick best;
  double best_gain = 0;
  for (std::size_t victim = 0; victim < lanes_.size(); ++victim) {
    Lane& lane = lanes_[victim];
    if (victim == thief || lane.movable.empty()) continue;
    for (const auto entry : {lane.movable.begin(), std::prev(lane.movable.end())}) {
      if (!entry->task.runs_on(worker)) continue;
      estimate(*entry->sort, entry->task);
      const double at_home = entry->sort->seconds[victim];
      const double own = at_home + entry->copying;
      const double ahead = entry == lane.movable.begin() ? 0 : (lane.backlog - own) / std::max(lane.width, 1);
      const double there = wait_at(lane) + ahead + own;
      const double seconds = entry->sort->seconds[thief];
      if (thief == cores_ && lane.width > 0 && at_home < kHostBound && seconds > kSlowCore * at_home) continue;
      double gain = there - ready_in - seconds * (seconds > own ? kCaution : 1);
      if (gain <= best_gain) continue;
      const double copying = entry->task.transfer_seconds(worker);
      if (copying > 0 && own < kTiny && lane.width > 0) continue;
      gain -= 2 * copying - entry->copying;  // There and back.
      if (gain <= best_gain) continue;
      best = {&lane.movable, entry, victim};
      best_gain = gain;
      break;
    }
  }
  return best;
}

bool Heft::has_task_for_cores() {
  if (!cores_) return false;
  const Lane& lane = lanes_[*cores_];
  return !lane.movable.empty() || !lane.bound.empty() || fixed_count_ > 0 || steal(*cores_).queue != nullptr;
}

// The task's data is on this device, or will be.
bool Heft::follows(ReadyTask task, const Worker& worker) {
  const std::size_t own = lane_of(worker);
  if (lanes_.size() == 1 || own == lanes_.size() || task.record().fixed_worker()) return true;
  now_ = now();
  Sort& sort = sort_of(task);
  const double leaving = kHandOver + copy_seconds(task.bytes());
  for (std::size_t lane = 0; lane < lanes_.size(); ++lane) {
    const Lane& there = lanes_[lane];
    if (wait_at(there) + there.backlog + sort.seconds[lane] + leaving < sort.seconds[own]) return false;
  }
  if (trial_due(sort, task, own)) return false;
  earn(sort, own, 1);
  occupy(lanes_[own], sort.seconds[own]);
  return true;
}

}  // namespace smlease::detail
