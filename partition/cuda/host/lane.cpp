#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/host/lease_state.hpp>
#include <smlease/partition/cuda/host/watchdog.hpp>
#include <smlease/partition/cuda/lane.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <thread>

namespace smlease {

using namespace detail;

namespace {

/// How long a worker goes between looks at the lease, which bounds the wait for a revoked SM.
constexpr double kRunSeconds = 6e-6;

/// What it takes to issue a launch again.
struct Launch {
  Launch(const KernelCall& bound, LoadedKernel loaded) : call(bound), kernel(loaded) {}

  [[nodiscard]] std::int64_t blocks() const { return std::max<std::int64_t>(call.shape().grid.volume(), 1); }

  KernelCall call;
  LoadedKernel kernel;
  std::int64_t previous_blocks = 0;
  std::vector<GpuEvent> follows;
};

template <class Control>
Control* on_device(const SharedControl& memory, std::size_t offset = 0) {
  return reinterpret_cast<Control*>(memory->control + offset);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

/// Carries out the dispatcher's orders on CUDA.
class Lane::State final : LaneDevice {
 public:
  State(LeaseState& lease, const LaneOptions& options)
      : lease_(lease),
        gpu_(lease.gpu()),
        options_(options),
        memory_(gpu_.controls.acquire(sizeof(LaneControl))),
        snapshot_(lease.snapshot()),
        dispatcher_(*this),
        watchdog_(gpu_, memory_->control) {}

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() override {
    const ContextScope scope(gpu_.context);
    if (drain_leaves_attempts()) {
      for (const GpuStream& stream : streams_) SMLEASE_CU_ENTRY(cuStreamSynchronize)(stream.get());
    }
    if (!launches_.empty()) lease_.count_active_lane(-1);
    gpu_.controls.retire(std::move(streams_), {memory_, lease_.memory()});
  }

  [[nodiscard]] Sequence launched() const { return dispatcher_.launched().value(); }

  Sequence launch(const KernelCall& call) {
    if (failure_) std::rethrow_exception(failure_);
    if (!call.kernel().marked) throw UsageError("a lane runs only marked kernels, and this one is untransformed");
    Launch& launch = launches_.emplace_back(call, gpu_.kernels.find(call));
    launch.previous_blocks = std::exchange(last_blocks_, launch.blocks());
    launch.follows.swap(follows_);
    if (launches_.size() == 1) lease_.count_active_lane(1);
    const Sequence sequence = dispatcher_.add().value();
    poll();
    return sequence;
  }

  void follow(CUstream stream) {
    const ContextScope scope(gpu_.context);
    if (spare_events_.empty()) spare_events_.push_back(make_event());
    SMLEASE_CU(cuEventRecord, spare_events_.back().get(), stream);
    follows_.push_back(std::move(spare_events_.back()));
    spare_events_.pop_back();
  }

  Sequence poll() {
    if (failure_) std::rethrow_exception(failure_);
    if (launches_.empty()) return forgotten_;
    try {
      dispatcher_.poll();
      if (gpu_.options.checking && dispatcher_.has_started() && snapshot_.view.sms > 0) {
        watchdog_.watch(dispatcher_, snapshot_.view.epoch);
      }
    } catch (const Error&) {
      failure_ = std::current_exception();
      throw;
    }
    forget_finished();
    return forgotten_;
  }

 private:
  [[nodiscard]] LaneStatus& status() const { return *static_cast<LaneStatus*>(memory_->status); }
  [[nodiscard]] const Launch& launch_at(Turn turn) const { return launches_[turn.value() - forgotten_.value() - 1]; }

  void forget_finished() {
    for (; forgotten_ < dispatcher_.finished().value(); ++forgotten_) {
      std::ranges::move(launches_.front().follows, std::back_inserter(spare_events_));
      launches_.pop_front();
    }
    if (launches_.empty()) lease_.count_active_lane(-1);
  }

  /// Finishes what it can, and returns whether attempts on the device could still run a virtual block.
  [[nodiscard]] bool drain_leaves_attempts() noexcept {
    try {
      while (poll() < launched() && lease().sms > 0) std::this_thread::yield();
    } catch (const std::exception&) {
      if (gpu_.options.checking) return false;  // The kernel may never end.
    }
    return dispatcher_.has_started();
  }

  Clock::time_point now() override { return Clock::now(); }

  const LeaseView& lease() override {
    if (lease_.epoch() != snapshot_.view.epoch) snapshot_ = lease_.snapshot();
    return snapshot_.view;
  }

  bool has_finished(Turn turn, int slot) override {
    return std::atomic_ref(status().finished[slot]).load(std::memory_order_acquire) == turn;
  }

  void open_stream(int stream, int cover) override {
    const ContextScope scope(gpu_.context);
    GpuStream made = gpu_.green.make_stream(cover, options_.urgent);
    if (stream == std::ssize(streams_)) streams_.emplace_back();
    streams_[stream] = std::move(made);
  }

  bool is_idle(int stream) override {
    const ContextScope scope(gpu_.context);
    return smlease::is_idle(streams_[stream].get());
  }

  std::optional<bool> is_underfilled(Turn turn, Clock::time_point asked) override {
    const std::optional<int> workers = lease_.workers_since(asked);
    if (!workers) return std::nullopt;
    const Launch& launch = launch_at(turn);
    const std::int64_t wanted = std::min<std::int64_t>(launch.blocks(), places_for(launch));
    return *workers < wanted - wanted / 32;
  }

  void issue(const AttemptOrder& order) override {
    const Launch& launch = launch_at(order.turn);
    const std::int64_t blocks = physical_blocks(launch, order.kind);
    Attempt attempt = describe(launch, order);
    attempt.one_each = snapshot_.view.exact && blocks == launch.blocks();

    const ContextScope scope(gpu_.context);
    CUstream stream = streams_[order.stream].get();
    for (const GpuEvent& event : launch.follows) SMLEASE_CU(cuStreamWaitEvent, stream, event.get(), 0);
    // On a wider cover, blocks that came before the last attempt had left would find room only outside the lease.
    const bool overlaps = gpu_.overlaps_launches && snapshot_.view.exact && launch.follows.empty();
    launch_kernel(launch.kernel.handle, launch.call, &attempt, {blocks, stream, overlaps});
    lease_.count(order.kind);
  }

  [[nodiscard]] int places_for(const Launch& launch) const { return snapshot_.view.sms * launch.kernel.blocks_per_sm; }

  [[nodiscard]] std::int64_t physical_blocks(const Launch& launch, AttemptOrder::Kind kind) const {
    const LeaseView& view = snapshot_.view;
    std::int64_t per_sm = launch.kernel.blocks_per_sm;
    // A first attempt counts on the hardware to spread a small grid evenly.
    if (kind == AttemptOrder::Kind::first) per_sm = std::min(per_sm, (launch.blocks() + view.sms - 1) / view.sms);
    const std::int64_t blocks =
        view.exact ? std::min(launch.blocks(), per_sm * view.sms) : per_sm * snapshot_.cover_sms;
    // The watchdog's kernel needs a place too.
    return gpu_.options.checking && blocks == std::int64_t{launch.kernel.blocks_per_sm} * gpu_.green.sm_count()
               ? std::max<std::int64_t>(blocks - 1, 1)
               : blocks;
  }

  [[nodiscard]] Attempt describe(const Launch& launch, const AttemptOrder& order) const {
    const LaunchShape& shape = launch.call.shape();
    const Extent grid = shape.grid.volume() == 0 ? Extent(0, 0, 0) : shape.grid;
    const auto slot = [&](int index) {
      return on_device<Slot>(memory_, offsetof(LaneControl, slots) + index * sizeof(Slot));
    };
    Attempt attempt{
        .lease = on_device<LeaseControl>(lease_.memory()),
        .lease_status = static_cast<LeaseStatus*>(lease_.memory()->status),
        .lane = on_device<LaneControl>(memory_),
        .finished_flag = &status().finished[order.slot],
        .slot = slot(order.slot),
        .previous_slot = slot(order.previous_slot),
        .next_slot = slot(order.next_slot),
        .turn = order.turn.value(),
        .blocks = static_cast<U64>(launch.blocks()),
        .previous_blocks = static_cast<U64>(launch.previous_blocks),
        .per_grid_x = 1 / std::max(static_cast<double>(grid.x), 1.0),
        .grid = {static_cast<U32>(grid.x), static_cast<U32>(grid.y), static_cast<U32>(grid.z)},
        .threads = static_cast<U32>(shape.block.volume()),
        .per_worker = 1 / static_cast<float>(places_for(launch)),
        .run_cycles = static_cast<float>(kRunSeconds * gpu_.cycles_per_second),
        .epoch = static_cast<U32>(snapshot_.view.epoch),
        .mask = {},
        .one_each = 0,
        .in_step = launch.kernel.in_step || gpu_.options.checking,
    };
    std::ranges::copy(snapshot_.mask, attempt.mask);
    return attempt;
  }

  LeaseState& lease_;
  GpuState& gpu_;
  LaneOptions options_;
  SharedControl memory_;
  LeaseSnapshot snapshot_;
  Dispatcher dispatcher_;
  Watchdog watchdog_;
  std::exception_ptr failure_;

  std::deque<Launch> launches_;  ///< Those after `forgotten_`.
  Sequence forgotten_ = 0;
  std::int64_t last_blocks_ = 0;
  std::vector<GpuStream> streams_;
  std::vector<GpuEvent> follows_;  ///< For the next launch.
  std::vector<GpuEvent> spare_events_;
};

Lane::Lane(GpuLease& lease, const LaneOptions& options) {
  const ContextScope scope(lease.gpu().context());
  state_ = std::make_unique<State>(*lease.state_, options);
}

Lane::~Lane() = default;

Sequence Lane::launch(const KernelCall& call) { return state_->launch(call); }
void Lane::follow(CUstream stream) { state_->follow(stream); }
Sequence Lane::launched() const { return state_->launched(); }
Sequence Lane::poll() { return state_->poll(); }

void Lane::wait(Sequence sequence) {
  if (sequence > launched()) {
    throw UsageError(
        fmt::format("cannot wait for launch {}: the lane has had {}", sequence.value(), launched().value()));
  }
  while (poll() < sequence) std::this_thread::yield();
}

}  // namespace smlease
