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

// A pipeline takes the `fewest` tasks however long they are, and more until it has `backlog`. Other work behind an
// elastic kernel would block the worker, and tie up its SMs, until that kernel has finished.
bool takes(const PipelineLoad& load, std::optional<LaunchKind> kind, std::size_t fewest, double backlog) {
  if (kind != LaunchKind::elastic && load.has_elastic_work()) return false;
  return load.tasks < fewest || (load.tasks < kDeepest && load.backlog < backlog);
}

}  // namespace

void Admission::update(Grant grant) {
  const bool same_own = grant.own == grant_.own;
  const bool same_reach = grant.reach == grant_.reach;
  grant_ = std::move(grant);
  sms_ = SmSet(grant_.usable());
  if (lease_ == nullptr) return;
  if (!same_own) own_library_ = lease_->library_sms(SmSet(grant_.own));
  if (!same_reach) may_get_library_ = !lease_->library_sms(SmSet(grant_.reach)).empty();
  library_ = grant_.loan.empty() ? own_library_ : lease_->library_sms(sms_);
}

void Admission::learn(const CodeletState& codelet, LaunchKind kind) {
  LaunchKind& known = kinds_[codelet.name_hash];
  known = std::max(known, kind);
}

Admission::KnownKind Admission::kind_of(const CodeletState& codelet) const {
  if (lease_ == nullptr) return LaunchKind::opaque;
  const auto found = kinds_.find(codelet.name_hash);
  return found == kinds_.end() ? std::nullopt : KnownKind(found->second);
}

std::optional<Admission::Ticket> Admission::admit(const Candidate& task, std::optional<std::size_t> behind) const {
  if (sms_.empty()) return std::nullopt;
  const KnownKind kind = kind_of(task.codelet);
  if (behind && !takes(loads_[*behind], kind, 3, kChainBacklog)) return std::nullopt;
  const Timings::Case what{task.codelet, memory_, task.bytes};
  const SmSet* const library_sms = choose_library_sms(what, kind);
  if (library_sms == nullptr) return std::nullopt;
  const int sms = sms_for(kind, *library_sms).size();
  const double expected = std::max(kLeastExpected, timings_.expect(what, sms).value_or(kUnmeasured));
  const auto pipeline = behind ? behind : choose_pipeline(task.priority, kind, expected);
  if (!pipeline) return std::nullopt;
  return Ticket{*pipeline, library_sms, expected, kind};
}

// Null means that the task has to wait.
const SmSet* Admission::choose_library_sms(const Timings::Case& what, KnownKind kind) const {
  const SmSet* const usual = own_library_.empty() ? &library_ : &own_library_;
  if (kind == LaunchKind::elastic) return usual;
  if (gates_ || library_ == own_library_) return kind && library_.empty() && may_get_library_ ? nullptr : usual;

  const auto expected = kind ? timings_.expect(what, library_.size()) : std::nullopt;
  const double tolerance = to_seconds(grant_.tolerance);
  if (expected && *expected <= tolerance) {
    double backlog = *expected;
    for (const PipelineLoad& load : loads_) backlog += load.opaque_backlog;
    return backlog <= tolerance ? &library_ : nullptr;
  }
  if (!own_library_.empty()) return usual;
  // There is nowhere else to run it: one at a time, to measure it or so that nobody waits for ever.
  const bool alone = std::ranges::all_of(loads_, &PipelineLoad::empty);
  return alone && (!expected || Clock::now() - grant_.since > kDormant) ? usual : nullptr;
}

std::optional<std::size_t> Admission::choose_pipeline(int priority, KnownKind kind, double expected) const {
  const PipelineLoad& first = loads_.front();
  // Unless the hardware itself confines them to the lease, marked kernels side by side only lose their blocks to
  // other SMs. A borrower keeps to one pipeline too, so that it can tell how long its kernels take.
  const bool serial = grant_.reach != grant_.own || (kind <= LaunchKind::elastic && library_ != sms_);
  if (serial) return takes(first, kind, 2, kBacklog) ? std::optional<std::size_t>(0) : std::nullopt;
  if (priority > 0 && loads_.back().empty()) return kPipelines - 1;

  const bool all_tiny = expected < kLaunchBound && first.backlog <= kLaunchBound * static_cast<double>(first.tasks);
  if (all_tiny && priority <= 0 && takes(first, kind, 2, kChainBacklog)) return 0;

  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < (priority > 0 ? kPipelines : kPipelines - 1); ++i) {
    const PipelineLoad& load = loads_[i];
    if (!takes(load, kind, 2, kBacklog)) continue;
    if (load.backlog + expected <= kWorthAnotherPipeline) return i;
    if (!best || load.backlog < loads_[*best].backlog) best = i;
  }
  return best;
}

}  // namespace smlease::detail
