#include <smlease/contexts/workers/admission.hpp>

#include <algorithm>
#include <utility>

namespace smlease::detail {
namespace {

using namespace std::chrono_literals;

// All in seconds of device time. Queued work hides the host's latency, but delays a resize of library kernels and
// tasks of a higher priority, so pipelines are only as deep as they need to be.
constexpr double kUnmeasured = 1e-3;
constexpr double kLeastExpected = 1e-6;
constexpr double kWorthAnotherPipeline = 50e-6;
constexpr double kBacklog = 100e-6;
constexpr double kChainBacklog = 500e-6;
constexpr std::size_t kDeepest = 128;

// One pipeline runs tasks of this length as fast as the host can launch them.
constexpr double kLaunchBound = 8e-6;

// A lender that has been idle this long may be waiting for the borrower's results.
constexpr auto kDormant = 100ms;

bool has_room(const Pipeline& pipeline, std::size_t fewest, double backlog) {
  return pipeline.size() < fewest || (pipeline.size() < kDeepest && pipeline.backlog() < backlog);
}

}  // namespace

void Admission::update(Grant grant) {
  const bool same_own = grant.own == grant_.own;
  const bool same_reach = grant.reach == grant_.reach;
  grant_ = std::move(grant);
  sms_ = SmSet(grant_.own | grant_.loan);
  if (lease_ == nullptr) return;
  if (!same_own) own_library_ = lease_->library_sms(SmSet(grant_.own));
  if (!same_reach) may_get_library_ = !lease_->library_sms(SmSet(grant_.reach)).empty();
  library_ = grant_.loan.empty() ? own_library_ : lease_->library_sms(sms_);
}

void Admission::learn(const CodeletState& codelet, bool used_library) {
  Habit& habit = habits_[codelet.name_hash];
  habit = std::max(habit, used_library ? Habit::library : Habit::marked);
}

Admission::Habit Admission::habit_of(const CodeletState& codelet) const {
  if (lease_ == nullptr) return Habit::library;
  const auto found = habits_.find(codelet.name_hash);
  return found == habits_.end() ? Habit::unknown : found->second;
}

std::optional<Admission::Ticket> Admission::admit(const TaskRecord& task, Pipeline* behind) const {
  if (sms_.empty()) return std::nullopt;
  const Habit habit = habit_of(*task.codelet);
  // Library work behind a marked kernel would block the worker, and tie up its SMs, until that kernel has finished.
  if (behind != nullptr &&
      (!has_room(*behind, 3, kChainBacklog) || (habit != Habit::marked && behind->has_marked_work()))) {
    return std::nullopt;
  }
  const Timings::Case what{*task.codelet, memory_, task.bytes()};
  const SmSet* const library_sms = choose_library_sms(what, habit);
  if (library_sms == nullptr) return std::nullopt;
  const int sms = (habit == Habit::library ? *library_sms : sms_).size();
  const double expected = std::max(kLeastExpected, timings_.expect(what, sms).value_or(kUnmeasured));
  Pipeline* const pipeline = behind != nullptr ? behind : choose_pipeline(task, habit, expected);
  if (pipeline == nullptr) return std::nullopt;
  return Ticket{pipeline, library_sms, expected};
}

// Null means that the task has to wait.
const SmSet* Admission::choose_library_sms(const Timings::Case& what, Habit habit) const {
  const SmSet* const usual = own_library_.empty() ? &library_ : &own_library_;
  if (habit == Habit::marked) return usual;
  if (library_ == own_library_)
    return habit == Habit::library && library_.empty() && may_get_library_ ? nullptr : usual;

  const auto expected = habit == Habit::library ? timings_.expect(what, library_.size()) : std::nullopt;
  const double tolerance = std::chrono::duration<double>(grant_.tolerance).count();
  if (expected && *expected <= tolerance) {
    double backlog = *expected;
    for (const Pipeline& pipeline : pipelines_) backlog += pipeline.library_backlog();
    return backlog <= tolerance ? &library_ : nullptr;
  }
  if (!own_library_.empty()) return usual;
  // There is nowhere else to run it: one at a time, to measure it or so that nobody waits for ever.
  const bool alone = std::ranges::all_of(pipelines_, &Pipeline::empty);
  return alone && (!expected || Clock::now() - grant_.since > kDormant) ? usual : nullptr;
}

Pipeline* Admission::choose_pipeline(const TaskRecord& task, Habit habit, double expected) const {
  const auto takes = [&](const Pipeline& pipeline, double backlog = kBacklog) {
    return has_room(pipeline, 2, backlog) && (habit == Habit::marked || !pipeline.has_marked_work());
  };
  // Unless the hardware itself confines them to the lease, marked kernels side by side only lose their blocks to
  // other SMs. A borrower keeps to one pipeline too, so that it can tell how long its kernels take.
  const bool serial = grant_.reach != grant_.own || (habit != Habit::library && library_ != sms_);
  if (serial) return takes(pipelines_.front()) ? &pipelines_.front() : nullptr;
  if (task.priority > 0 && pipelines_.back().empty()) return &pipelines_.back();

  Pipeline& first = pipelines_.front();
  const bool all_tiny = expected < kLaunchBound && first.backlog() <= kLaunchBound * static_cast<double>(first.size());
  if (all_tiny && task.priority <= 0 && takes(first, kChainBacklog)) return &first;

  Pipeline* best = nullptr;
  for (std::size_t i = 0; i < (task.priority > 0 ? kPipelines : kPipelines - 1); ++i) {
    Pipeline& pipeline = pipelines_[i];
    if (!takes(pipeline)) continue;
    if (pipeline.backlog() + expected <= kWorthAnotherPipeline) return &pipeline;
    if (best == nullptr || pipeline.backlog() < best->backlog()) best = &pipeline;
  }
  return best;
}

}  // namespace smlease::detail
