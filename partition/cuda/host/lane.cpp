#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/host/direct_launcher.hpp>
#include <smlease/partition/cuda/host/watchdog.hpp>
#include <smlease/partition/cuda/host/worker_launcher.hpp>
#include <smlease/partition/cuda/lane.hpp>
#include <smlease/partition/cuda_waits.hpp>
#include <smlease/partition/form_choice.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <deque>
#include <ranges>
#include <thread>

namespace smlease {

using namespace detail;

/// Keeps the unfinished launches, and gives the oldest to the launcher of their form. The two forms know nothing of
/// each other on the device, so the form changes only when the launcher has none left.
class Lane::State {
 public:
  State(GpuLease& lease, LeaseState& state, const LaneOptions& options)
      : owner_(lease),
        lease_(state),
        gpu_(state.gpu()),
        options_(options),
        memory_(gpu_.controls.acquire(sizeof(LaneControl))),
        workers_(state, memory_, options),
        direct_(state, memory_, options),
        watchdog_(gpu_) {
    if (options.polled) return;
    awaited_.emplace(AwaitedLane::Setup{.poll = [this] { return progress(); },
                                        .is_on_current_gpu = [this] { return is_on_current_gpu(); },
                                        .patience = gpu_.options.patience});
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    awaited_.reset();
    const ContextScope scope(gpu_.context);
    try {
      while (poll() < launched() && !is_parked()) std::this_thread::yield();
    } catch (const std::exception&) {
      // Whoever waited for these launches has been told, or nobody did.
    }
    gpu_.controls.retire(workers_.close(!gpu_.is_stuck), {memory_, lease_.memory()});
    gpu_.controls.retire(direct_.close(!gpu_.is_stuck), {memory_, lease_.memory()});
    if (!launches_.empty()) lease_.count_active_lane(-1);
  }

  /// To be held during each call.
  [[nodiscard]] std::unique_lock<std::mutex> lock() const {
    return awaited_ ? awaited_->lock() : std::unique_lock<std::mutex>();
  }

  [[nodiscard]] Sequence launched() const { return finished_ + launches_.size(); }

  Sequence launch(const KernelCall& call) {
    if (failure_) std::rethrow_exception(failure_);
    if (call.kernel().kind == KernelKind::untransformed) {
      throw UsageError("a lane cannot run an untransformed kernel: launch that on a stream");
    }
    Launch& launch = launches_.emplace_back(call, gpu_.kernels.find(call));
    try {
      check_can_run(launch);
    } catch (const Error&) {
      launches_.pop_back();
      throw;
    }
    launch.follows.swap(follows_);
    count_series(launch);
    look_up_time(launch);
    if (launches_.size() == 1) lease_.count_active_lane(1);
    const Sequence sequence = launched();
    // Looking for ends costs a twentieth of a launch, and the owner of a polled lane will do that anyway.
    if (options_.polled && form_ == KernelForm::direct && given_ > 0 && given_ + 1 == launches_.size()) {
      keeping_failure([this] { give_launches(); });
    } else {
      advance(0);
    }
    if (awaited_) {
      awaited_->note_launch();
      await_issue();
    }
    return sequence;
  }

  void follow(CUstream stream) {
    const ContextScope scope(gpu_.context);
    if (spare_events_.empty()) spare_events_.push_back(make_event());
    SMLEASE_CU(cuEventRecord, spare_events_.back().get(), stream);
    follows_.push_back(std::move(spare_events_.back()));
    spare_events_.pop_back();
  }

  /// The caller is waiting for `awaited`, or else for the oldest launch.
  Sequence poll(Sequence awaited = 0) {
    if (failure_) std::rethrow_exception(failure_);
    if (!launches_.empty()) advance(std::max(awaited, finished_ + 1));
    return finished_;
  }

  [[nodiscard]] bool is_parked() {
    if (launches_.empty()) return false;
    lease_.refresh(snapshot_);
    return given_ == 0 ? !form_for(launches_.front()) : form_ == KernelForm::workers && snapshot_.view.sms == 0;
  }

 private:
  static constexpr int kSeries = 8;

  [[nodiscard]] AwaitedLane::Progress progress() {
    const Sequence finished = poll(launched());
    return {launched().value(), finished.value(), is_parked() ? std::optional(snapshot_.resized_by) : std::nullopt};
  }

  /// A thread that has not used CUDA yet is on the first GPU.
  [[nodiscard]] bool is_on_current_gpu() const {
    CUdevice current = 0;
    SMLEASE_CU_ENTRY(cuCtxGetDevice)(&current);
    return current == owner_.gpu().ordinal();
  }

  /// The watchdog counts blocks that wait for each other in the prologue, so they always need it.
  void look_up_time(Launch& launch) {
    const LoadedKernel& kernel = launch.kernel;
    if (options_.form || options_.borrows || snapshot_.resized_under_launches || kernel.blocks_wait ||
        kernel.has_grid_group)
      return;
    launch.timing = times_.look_up(launch.call.hash() + static_cast<std::size_t>(snapshot_.whole_groups.sms));
  }

  void count_series(const Launch& launch) {
    if (launches_.size() == 1) last_small_series_ = std::exchange(small_series_, 0);
    if (launch.blocks() <= std::int64_t{launch.workers_per_sm()} * snapshot_.view.sms) {
      small_series_ = std::min(small_series_ + 1, kSeries);
    } else {
      small_series_ = last_small_series_ = 0;
    }
  }

  template <class Step>
  void keeping_failure(const Step& step) try {
    step();
  } catch (const Error&) {
    failure_ = std::current_exception();
    throw;
  }

  void advance(Sequence awaited) {
    keeping_failure([&] {
      if (!snapshot_.resized_under_launches) times_.begin_poll(Clock::now(), given_ == 0);
      if (given_ > 0 && form_ == KernelForm::direct) collect_direct();
      give_launches();
      if (given_ > 0 && form_ == KernelForm::workers) forget(workers_.collect());
      if (given_ == 0) give_launches();  // The form may change now.
      if (given_ > 0 && form_ == KernelForm::direct && awaited > finished_) {
        direct_.expect_end(awaited <= finished_ + given_ ? awaited - finished_ : 1);
      }
      if (given_ > 0) watch(launches_.front());
    });
  }

  /// Polls until the last launch is on the device, so that it needs the host no more and waiting for the device is
  /// enough. Gives up if that would take a resize, or if the launches ahead seem to be waiting for the caller.
  void await_issue() {
    Sequence seen = finished_;
    for (Clock::time_point since{}; !is_all_issued() && finished_ + 1 != stalled_;) {
      lease_.refresh(snapshot_);
      if (snapshot_.resized_under_launches || is_parked()) return;
      const Clock::time_point now = Clock::now();
      if (std::exchange(seen, finished_) != finished_ || since == Clock::time_point{}) since = now;
      if (now - since > gpu_.options.patience) stalled_ = finished_ + 1;
      std::this_thread::yield();
      advance(finished_ + 1);
    }
  }

  [[nodiscard]] bool is_all_issued() const {
    return given_ == launches_.size() && (form_ == KernelForm::direct || workers_.is_all_issued());
  }

  void collect_direct() {
    const DirectLauncher::Progress progress = direct_.collect();
    forget(progress.finished);
    if (!progress.interrupted) return;
    ++launches_.front().interruptions;
    given_ = 0;
  }

  void give_launches() {
    for (; given_ < launches_.size(); ++given_) {
      lease_.refresh(snapshot_);
      Launch& launch = launches_[given_];
      const std::optional<KernelForm> form = form_for(launch);
      if (!form || (given_ > 0 && form != form_)) return;
      form_ = *form;
      if (!(form_ == KernelForm::direct ? direct_.add(launch, snapshot_) : workers_.add(launch))) return;
      if (form_ == KernelForm::workers && launch.interruptions > 0) direct_.forget_bitmap();
    }
  }

  void forget(std::size_t finished) {
    if (finished == 0) return;
    if (!snapshot_.resized_under_launches) {
      times_.end(launches_ | std::views::take(finished) | std::views::transform(&Launch::timing));
    }
    for (; finished > 0; --finished, --given_, ++finished_) {
      std::ranges::move(launches_.front().follows, std::back_inserter(spare_events_));
      launches_.pop_front();
    }
    if (launches_.empty()) lease_.count_active_lane(-1);
  }

  void watch(const Launch& head) {
    const bool checking = gpu_.options.checking;
    if (!head.kernel.blocks_wait && !(checking && form_ == KernelForm::workers)) return;
    watchdog_.watch(finished_ + 1, lease_.epoch(), [&] {
      return form_ == KernelForm::direct ? direct_.blocks_started() : workers_.blocks_started(checking);
    });
  }

  [[nodiscard]] std::optional<KernelForm> form_for(const Launch& launch) const {
    return form_for(launch, snapshot_.whole_groups.sms);
  }

  [[nodiscard]] std::optional<KernelForm> form_for(const Launch& launch, int sms_in_groups) const {
    const LoadedKernel& kernel = launch.kernel;
    return choose_form({
        .blocks = launch.blocks(),
        .worker_places = std::int64_t{launch.workers_per_sm()} * snapshot_.view.sms,
        .direct_places = std::int64_t{kernel.direct.blocks_per_sm} * sms_in_groups,
        .has_short_blocks = kernel.has_short_blocks,
        .in_step = kernel.in_step,
        .is_brief = launch.timing.is_brief() && !snapshot_.resized_under_launches,
        .blocks_wait = kernel.blocks_wait,
        .synchronises_grid = kernel.blocks_wait && kernel.has_grid_group,
        .workers_have_more_sms = snapshot_.view.sms > snapshot_.whole_groups.sms,
        .resized_under_launches = snapshot_.resized_under_launches,
        .resized_in_part = snapshot_.resized_in_part,
        .in_small_series = std::max(small_series_, last_small_series_) >= kSeries,
        .checking = gpu_.options.checking,
        .polled = options_.polled,
        .preferred = options_.form,
        .running = given_ > 0 ? std::optional(form_) : std::nullopt,
    });
  }

  [[nodiscard]] const char* why_no_workers(const Launch& launch) const {
    if (!gpu_.has_fixed_ids) return "runs under MPS";
    if (launch.call.kernel().kind == KernelKind::unmarked) return "is not marked";
    if (launch.kernel.workers.handle == nullptr) return "has no workers (smlease-guard --explain says why)";
    return "has workers only for blocks whose x is a multiple of 32, and at most 2^21 of them in x";
  }

  void check_can_run(const Launch& launch) {
    const LoadedKernel& kernel = launch.kernel;
    if (kernel.direct.handle == nullptr && (kernel.workers.handle == nullptr || !gpu_.has_fixed_ids)) {
      throw UsageError(fmt::format(
          "kernel {} has no direct form, which it needs {}: build its file with smlease-guard, for compute capability "
          "7.0 or later, and launch no child kernels from it",
          kernel.name, gpu_.has_fixed_ids ? "as it is not marked" : "under MPS"));
    }
    if (options_.on_need_for_groups && launch.workers_per_sm() == 0) options_.on_need_for_groups();
    lease_.refresh(snapshot_);
    if (snapshot_.is_empty || form_for(launch)) return;
    if (options_.reach && form_for(launch, owner_.library_sms(options_.reach()).size())) return;
    if (const int sms = snapshot_.whole_groups.sms; sms > 0) {
      throw ResourceError(fmt::format(
          "kernel {} synchronises its grid, so all {} blocks must run at once, but the {} SMs in the lease's whole "
          "groups hold {}",
          kernel.name, launch.blocks(), sms, sms * kernel.direct.blocks_per_sm));
    }
    throw ResourceError(fmt::format(
        "kernel {} {}, so it needs a whole group of SMs with a green context, and SMs {} hold none. Whole groups give "
        "leases of {} SMs",
        kernel.name, why_no_workers(launch), owner_.sms().to_string(), fmt::join(owner_.gpu().library_sizes(), ", ")));
  }

  GpuLease& owner_;
  LeaseState& lease_;
  GpuState& gpu_;
  LaneOptions options_;
  SharedControl memory_;
  LeaseSnapshot snapshot_;
  WorkerLauncher workers_;
  DirectLauncher direct_;
  Watchdog watchdog_;
  LaunchTimes times_;
  std::exception_ptr failure_;

  std::deque<Launch> launches_;  ///< Those after `finished_`.
  Sequence finished_;
  Sequence stalled_;       ///< A launch for which `await_issue` has given up.
  std::size_t given_ = 0;  ///< How many of them the launcher of `form_` has.
  KernelForm form_ = KernelForm::direct;
  int small_series_ = 0;  ///< Launches in a row that fit the lease at once, since the lane was last empty.
  int last_small_series_ = 0;
  std::vector<GpuEvent> follows_;  ///< For the next launch.
  std::vector<GpuEvent> spare_events_;
  std::optional<AwaitedLane> awaited_;
};

Lane::Lane(GpuLease& lease, const LaneOptions& options) {
  const ContextScope scope(lease.gpu().context());
  state_ = std::make_unique<State>(lease, *lease.state_, options);
}

Lane::~Lane() = default;

Sequence Lane::launch(const KernelCall& call) {
  const auto lock = state_->lock();
  return state_->launch(call);
}

void Lane::follow(CUstream stream) {
  const auto lock = state_->lock();
  state_->follow(stream);
}

Sequence Lane::launched() const {
  const auto lock = state_->lock();
  return state_->launched();
}

Sequence Lane::poll() {
  const auto lock = state_->lock();
  return state_->poll();
}

bool Lane::is_parked() {
  const auto lock = state_->lock();
  return state_->is_parked();
}

void Lane::wait(Sequence sequence) {
  if (sequence > launched()) {
    throw UsageError(
        fmt::format("cannot wait for launch {}: the lane has had {}", sequence.value(), launched().value()));
  }
  const auto has_finished = [&] {
    const auto lock = state_->lock();
    return state_->poll(sequence) >= sequence;
  };
  while (!has_finished()) std::this_thread::yield();
}

}  // namespace smlease
