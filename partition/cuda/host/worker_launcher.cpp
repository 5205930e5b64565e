#include <smlease/partition/cuda/host/worker_launcher.hpp>

#include <algorithm>

namespace smlease::detail {
namespace {

/// How long a worker goes between looks at the lease, which bounds the wait for a revoked SM.
constexpr double kRunSeconds = 6e-6;

}  // namespace

WorkerLauncher::WorkerLauncher(LeaseState& lease, SharedControl memory, const LaneOptions& options)
    : lease_(lease), gpu_(lease.gpu()), memory_(std::move(memory)), options_(options), dispatcher_(*this) {}

bool WorkerLauncher::add(Launch& launch) {
  // One more than the device can have, so that the next goes there in the very poll that sees room for it.
  if (launches_.size() > Dispatcher::kWidestWindow) return false;
  launch.previous_blocks = std::exchange(last_blocks_, launch.blocks());
  launches_.push_back(&launch);
  dispatcher_.add();
  return true;
}

std::size_t WorkerLauncher::collect() {
  dispatcher_.poll();
  const std::size_t finished = dispatcher_.finished() - collected_;
  for (; collected_ < dispatcher_.finished(); ++collected_) launches_.pop_front();
  return finished;
}

std::optional<U64> WorkerLauncher::blocks_started(bool to_the_end) const {
  if (!dispatcher_.has_started() || snapshot_.view.sms == 0) return std::nullopt;
  const auto& lane = memory_->control_as<LaneControl>();
  const Slot slot = gpu_.read(&lane.slots[dispatcher_.head_slot()]);
  const bool has_begun = slot.tickets != 0 && gpu_.read(&lane.finished) == collected_;
  const bool has_more = std::cmp_less(slot.tickets, launches_.front()->blocks()) || slot.returned > 0;
  return has_begun && (has_more || to_the_end) ? std::optional(slot.tickets + slot.popped) : std::nullopt;
}

std::vector<std::shared_ptr<CUstream_st>> WorkerLauncher::close(bool waits) noexcept {
  if (waits && dispatcher_.has_started()) {
    for (const auto& stream : streams_) SMLEASE_CU_ENTRY(cuStreamSynchronize)(stream.get());
  }
  return std::move(streams_);
}

const LeaseView& WorkerLauncher::lease() {
  lease_.refresh(snapshot_);
  return snapshot_.view;
}

bool WorkerLauncher::has_finished(Turn turn, int slot) {
  return load_from_device(memory_->status_as<LaneStatus>().finished[slot]) == turn;
}

void WorkerLauncher::open_stream(int stream, int cover) {
  const ContextScope scope(gpu_.context);
  GpuStream made = gpu_.green.make_stream(cover, options_.urgent);
  if (stream == std::ssize(streams_)) streams_.emplace_back();
  streams_[stream] = std::move(made);
}

bool WorkerLauncher::is_idle(int stream) {
  const ContextScope scope(gpu_.context);
  return smlease::is_idle(streams_[stream].get());
}

std::optional<bool> WorkerLauncher::is_underfilled(Turn turn, Clock::time_point asked) {
  const std::optional<int> workers = lease_.workers_since(asked);
  if (!workers) return std::nullopt;
  const Launch& launch = launch_at(turn);
  const std::int64_t wanted = std::min<std::int64_t>(launch.blocks(), places_for(launch));
  return *workers < wanted - wanted / 32;
}

void WorkerLauncher::issue(const AttemptOrder& order) {
  const Launch& launch = launch_at(order.turn);
  const std::int64_t blocks = physical_blocks(launch, order.kind);
  Attempt attempt = describe(launch, order);
  attempt.one_each = snapshot_.view.exact && blocks == launch.blocks();

  const ContextScope scope(gpu_.context);
  CUstream stream = streams_[order.stream].get();
  for (const GpuEvent& event : launch.follows) SMLEASE_CU(cuStreamWaitEvent, stream, event.get(), 0);
  // On a wider cover, blocks that came before the last attempt had left would find room only outside the lease.
  const bool overlaps = gpu_.overlaps_launches && snapshot_.view.exact && launch.follows.empty();
  launch_kernel(launch.kernel.workers.handle, launch.call, {.first = &attempt}, {blocks, stream, overlaps});
  lease_.count(order.kind);
}

int WorkerLauncher::places_for(const Launch& launch) const {
  return snapshot_.view.sms * launch.kernel.workers.blocks_per_sm;
}

std::int64_t WorkerLauncher::physical_blocks(const Launch& launch, AttemptOrder::Kind kind) const {
  const LeaseView& view = snapshot_.view;
  const std::int64_t most_per_sm = launch.kernel.workers.blocks_per_sm;
  std::int64_t per_sm = most_per_sm;
  // A first attempt counts on the hardware to spread a small grid evenly.
  if (kind == AttemptOrder::Kind::first) per_sm = std::min(per_sm, (launch.blocks() + view.sms - 1) / view.sms);
  const std::int64_t blocks = view.exact ? std::min(launch.blocks(), per_sm * view.sms) : per_sm * snapshot_.cover_sms;
  // The watchdog's kernel needs a place too.
  const bool fills_the_device = blocks == most_per_sm * gpu_.green.sm_count();
  return gpu_.options.checking && fills_the_device ? std::max<std::int64_t>(blocks - 1, 1) : blocks;
}

Attempt WorkerLauncher::describe(const Launch& launch, const AttemptOrder& order) const {
  const LaunchShape& shape = launch.call.shape();
  const Extent grid = shape.grid.volume() == 0 ? Extent(0, 0, 0) : shape.grid;
  auto& lane = memory_->control_as<LaneControl>();
  Attempt attempt{
      .lease = &lease_.memory()->control_as<LeaseControl>(),
      .lease_status = &lease_.memory()->status_as<LeaseStatus>(),
      .lane = &lane,
      .finished_flag = &memory_->status_as<LaneStatus>().finished[order.slot],
      .slot = &lane.slots[order.slot],
      .previous_slot = &lane.slots[order.previous_slot],
      .next_slot = &lane.slots[order.next_slot],
      .pending = launch.interruptions > 0 ? launch.pending->words() : nullptr,
      .turn = order.turn.value(),
      .blocks = static_cast<U64>(launch.blocks()),
      .previous_blocks = static_cast<U64>(launch.previous_blocks),
      .per_grid_x = 1 / std::max(static_cast<double>(grid.x), 1.0),
      .grid = {static_cast<U32>(grid.x), static_cast<U32>(grid.y), static_cast<U32>(grid.z)},
      .threads = static_cast<U32>(shape.block.volume()),
      .per_worker = 1 / static_cast<float>(places_for(launch)),
      .run_cycles = launch.kernel.blocks_wait ? 0 : static_cast<float>(kRunSeconds * gpu_.cycles_per_second),
      .epoch = static_cast<U32>(snapshot_.view.epoch),
      .mask = {},
      .one_each = false,
      .blocks_wait = launch.kernel.blocks_wait,
      .in_step = launch.kernel.in_step || gpu_.options.checking,
  };
  std::ranges::copy(snapshot_.mask, attempt.mask);
  return attempt;
}

}  // namespace smlease::detail
