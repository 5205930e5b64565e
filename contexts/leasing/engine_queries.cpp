// The part of the engine that answers questions, and changes nothing.
#include <smlease/common/error.hpp>
#include <smlease/contexts/leasing/engine.hpp>
#include <smlease/contexts/leasing/pools.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <utility>

namespace smlease::detail {

std::vector<std::shared_ptr<ContextState>> Engine::contexts() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<ContextState>> list;
  list.reserve(contexts_.size());
  for (const auto& [id, context] : contexts_) list.push_back(context);
  return list;
}

bool Engine::is_drained() const {
  return std::ranges::all_of(contexts(), [](const auto& context) { return context->flow->drained(); });
}

Lease Engine::lease(const ContextState& context) const {
  const std::scoped_lock lock(mutex_);
  Lease lease;
  lease.gpu = context.options.gpu;
  if (context.dismissed) return lease;
  lease.cpus = to_cpus(ledgers_[kCorePool].owned(context.id), machine());
  lease.opencl = OpenClSet(ledgers_[kOpenClPool].owned(context.id));
  for (int gpu = 0; std::cmp_less(gpu, machine().gpus.size()); ++gpu) {
    GpuGrant grant{gpu, SmSet(ledgers_[kFirstGpuPool + gpu].owned(context.id))};
    const auto worker = context.device_workers.find(memory_of(DeviceKind::cuda, gpu));
    if (worker != context.device_workers.end()) {
      const Station& station = worker->second->station();
      grant.library_sms = station.lease->library_sms(grant.sms);
      grant.loan = SmSet(arbiters_.at(kFirstGpuPool + gpu).grant(station).loan);
    } else if (grant.sms.empty()) {
      continue;
    }
    lease.gpus.push_back(grant);
    if (gpu == lease.gpu) static_cast<GpuGrant&>(lease) = grant;
  }
  return lease;
}

std::optional<Engine::Holding> Engine::holding(const ContextState& context, std::size_t pool) const {
  const std::scoped_lock lock(mutex_);
  if (!is_open(context)) return std::nullopt;
  Ledger draft = ledgers_[pool];
  draft.assign(std::array{Ledger::Ask{context.id, all}});
  return Holding{ledgers_[pool].owned(context.id), draft.owned(context.id)};
}

bool Engine::is_working(const ContextState& context, MemoryId memory) const {
  const std::scoped_lock lock(mutex_);
  const auto worker = context.device_workers.find(memory);
  return worker != context.device_workers.end() && worker->second->station().active;
}

std::shared_ptr<StreamBlocks> Engine::find_stream_blocks(const ContextState& context) const {
  const std::scoped_lock lock(mutex_);
  if (std::cmp_greater_equal(context.options.gpu, machine().gpus.size())) return nullptr;
  const auto worker = context.device_workers.find(memory_of(DeviceKind::cuda, context.options.gpu));
  return worker == context.device_workers.end() ? nullptr : worker->second->stream_blocks();
}

std::shared_ptr<StreamBlocks> Engine::stream_blocks(const ContextState& context) const {
  if (auto blocks = find_stream_blocks(context)) return blocks;
  const std::scoped_lock lock(mutex_);
  require_open(context);
  context.flow->require_not_lost(bit(DeviceKind::cuda));
  throw ResourceError(fmt::format("context '{}' has no SMs to give a stream on", context.options.name));
}

ContextStats Engine::stats(const ContextState& context) const {
  ContextStats stats;
  stats.finished = context.flow->finished();
  stats.submitted = context.flow->submitted();
  stats.ready = context.flow->scheduler().size();
  const std::scoped_lock lock(mutex_);
  for (const auto& [memory, worker] : context.device_workers) {
    const Station& station = worker->station();
    if (station.lease == nullptr) continue;
    const LeaseCounters counters = station.lease->counters();
    stats.dropped_blocks += counters.dropped_blocks;
    stats.dropped_seconds += counters.dropped_seconds;
    stats.replays += counters.replays;
    stats.helpers += counters.helpers;
    std::ranges::copy(arbiters_.at(kFirstGpuPool + station.device).reclaims(station),
                      std::back_inserter(stats.reclaims));
  }
  return stats;
}

std::vector<LeaseEvent> Engine::history() const {
  std::vector<LeaseEvent> events;
  for (const auto& [pool, arbiter] : arbiters_) std::ranges::move(arbiter.history(), std::back_inserter(events));
  std::ranges::stable_sort(events, {}, &LeaseEvent::time);
  return events;
}

WaitGraph Engine::wait_graph(Clock::duration patience) {
  std::vector<std::shared_ptr<TaskFlow>> flows;
  std::vector<std::shared_ptr<StatusRequest>> requests;
  for (const std::scoped_lock lock(mutex_); const auto& [id, context] : contexts_) {
    flows.push_back(context->flow);
    for (const auto& [memory, worker] : context->device_workers) {
      if (worker->station().active) requests.push_back(worker->status_request());
    }
  }
  WaitGraph graph(*arena_, store_, flows);
  for (const auto& request : requests) request->ask();
  const auto deadline = Clock::now() + patience;
  for (const auto& flow : flows) graph.locate(flow->scheduler().locate());
  for (const auto& request : requests) graph.locate(request->await_answer(deadline));
  for (const CoreWorker& core : cores_) graph.locate(core.locate());
  return graph;
}

Backlog Engine::backlog(const ContextState* context, std::size_t most) {
  const WaitGraph all = wait_graph(std::chrono::milliseconds(100));
  return all.list(context != nullptr ? all.and_before(all.find({.sink = context->flow.get()})) : all.all(), most);
}

}  // namespace smlease::detail
