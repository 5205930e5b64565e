#include <smlease/contexts/leasing/worker_binder.hpp>

#include <algorithm>
#include <iterator>
#include <utility>

namespace smlease::detail {

WorkerBinder::WorkerBinder(const Setup& setup)
    : hardware_(setup.hardware),
      pools_(setup.pools),
      contexts_(setup.contexts),
      timings_(setup.timings),
      helper_affinity_(setup.helper_affinity),
      recorder_(setup.recorder),
      unassigned_(machine().cores.size()) {
  for (const Core& core : machine().cores) {
    cores_.emplace_back(WorkerId{workers_created_++}, core.id,
                        CoreWorker::Site{hardware_.pin, setup.arena, occupancy_, cores_, helper_affinity_});
  }
}

WorkerBinder::Conditions WorkerBinder::bind(const Pools::Drafts& changed, std::span<const ContextRequest> requests) {
  Conditions conditions;
  for (const auto& [pool, ledger] : changed) pool == kCorePool ? bind_cores(conditions) : bind_devices(pool, requests);
  for (const auto& [pool, ledger] : changed) {
    for (ContextState* const context : open_among(pools_.changed(pool))) update_accepted_kinds(*context);
  }
  if (changed.contains(kCorePool) || !moved_.empty()) assign_helper_affinities();
  return conditions;
}

void WorkerBinder::unbind(const ContextState& context) {
  if (recorder_ && !context.cores.empty()) recorder_->leased(context.options.name, {});
  for (const int core : context.cores | context.borrowed_cores) unassigned_[core][context.flow.get()] = nullptr;
  for (auto* const contexts : {&device_workers_, &without_cores_, &moved_}) contexts->erase(context.id);
  refused_.erase(context.id);
}

std::vector<ContextState*> WorkerBinder::open_among(std::span<const HolderId> holders) const {
  std::vector<ContextState*> open;
  for (const HolderId holder : holders) {
    if (const auto found = contexts_.find(holder); found != contexts_.end()) open.push_back(found->second.get());
  }
  return open;
}

// The schedulers come before the cores: a team that finds its cores still listed must be holding up the change.
void WorkerBinder::bind_cores(Conditions& conditions) {
  const Ledger& ledger = pools_.ledger(kCorePool);
  for (ContextState* const context : open_among(pools_.changed(kCorePool))) {
    const Units& cores = ledger.owned(context->id);
    const Units borrowed = ledger.lendable(context->id) - cores;
    if (cores == context->cores && borrowed == context->borrowed_cores) continue;
    const Units before = context->cores | context->borrowed_cores;
    if (std::exchange(context->cores, cores) != cores) {
      if (recorder_) recorder_->leased(context->options.name, to_cpus(cores, machine()));
      note_move(*context);
    }
    context->borrowed_cores = borrowed;
    rebind(*context, before);
  }

  const Units given_up = std::exchange(given_up_, {});
  for (std::size_t core = 0; core < cores_.size(); ++core) {
    if (unassigned_[core].empty()) continue;
    const std::uint64_t version = cores_[core].assign(unassigned_[core]);
    if (!given_up.contains(static_cast<int>(core))) continue;
    conditions.emplace_back([&worker = cores_[core], version] { return worker.follows(version); });
  }
}

void WorkerBinder::rebind(ContextState& context, const Units& before) {
  const Units after = context.cores | context.borrowed_cores;
  for (const int core : before - after) unassigned_[core][context.flow.get()] = nullptr;
  given_up_ = std::move(given_up_) | (before - after);

  const CpuSet cpus = to_cpus(context.cores, machine());
  std::vector<WorkerEntry> added;
  for (const int core : after) {
    Worker worker = cores_[core].worker();
    worker.borrowed = !context.cores.contains(core);
    worker.numa_node = machine().cores[core].numa_node;
    worker.cache = machine().cores[core].cache;
    const auto dormancy = std::make_shared<Dormancy>(cores_[core].wake_list(), context.flow.get());
    added.push_back({worker, cores_[core].bell(), dormancy});
    const WorkerBinding binding{context.flow, worker};
    unassigned_[core][context.flow.get()] = std::make_shared<CoreBinding>(
        CoreBinding{binding, cpus, context.options.borrow_priority, context.options.linger, dormancy});
  }
  context.flow->reschedule([&](std::vector<WorkerEntry>& entries) {
    std::erase_if(entries, [](const WorkerEntry& entry) { return entry.worker.kind == DeviceKind::cpu; });
    entries.insert(entries.end(), added.begin(), added.end());
  });
}

// A refusal may have been for the moment, so each change tries again.
void WorkerBinder::bind_devices(std::size_t pool, std::span<const ContextRequest> requests) {
  const bool gpu = pool != kOpenClPool;
  const auto first = static_cast<int>(gpu ? pool - kFirstGpuPool : 0);
  const auto last = static_cast<int>(gpu ? first + 1 : hardware_.opencl.size());
  std::vector<HolderId> affected;
  std::ranges::set_union(pools_.changed(pool), refused_, std::back_inserter(affected));
  for (ContextState* const context : open_among(affected)) {
    if (context->dismissed) continue;
    const bool has_asked = std::ranges::count(requests, context, &ContextRequest::context) > 0;
    for (int index = first; index < last; ++index) bind_device(*context, pool, index, has_asked);
    note_refusal(*context, kind_of(pool));
    if (context->refusals.empty()) refused_.erase(context->id);
  }
}

// A worker is created when a context first has a claim on a device, and stays until the context closes. An heir or a
// borrower gets its claim through another's call, which must not fail for it.
void WorkerBinder::bind_device(ContextState& context, std::size_t pool, int index, bool has_asked) {
  const Ledger& ledger = pools_.ledger(pool);
  const DeviceKind kind = kind_of(pool);
  const Units scope = kind == DeviceKind::cuda ? Units::range(0, machine().gpus[index].sm_count) : Units::of({index});
  const Units kept = ledger.kept(context.id) & scope;
  const bool can_work = !kept.empty() || !ledger.lendable(context.id).empty();

  const MemoryId memory = memory_of(machine(), kind, index);
  if (!context.device_workers.contains(memory)) {
    const bool owns = !(ledger.owned(context.id) & scope).empty();
    const bool was_refused = context.refusals.erase(memory) > 0;
    if (!can_work && !owns) return;
    try {
      create_worker(context, pool, index, scope);
    } catch (const std::exception&) {
      if (has_asked && owns && !was_refused) throw;
      context.refusals.emplace(memory, ContextState::Refusal{kind, std::current_exception()});
      refused_.insert(context.id);
      return;
    }
  }
  context.device_workers.at(memory)->enlist(can_work, kept);
}

void WorkerBinder::create_worker(ContextState& context, std::size_t pool, int index, const Units& scope) {
  const DeviceKind kind = kind_of(pool);
  const MemoryId memory = memory_of(machine(), kind, index);
  DeviceWorker::Setup setup{
      .worker = {.id = WorkerId{workers_created_++}, .kind = kind, .index = index, .memory = memory},
      .device = *(kind == DeviceKind::cuda ? hardware_.gpus : hardware_.opencl)[index],
      .arbiter = pools_.arbiter(pool),
      .timings = timings_,
      .helper_affinity = *context.helper_affinity,
      .holder = context.id,
      .scope = scope,
      .first_sms = context.is_new ? SmSet(pools_.ledger(pool).kept(context.id) & scope) : SmSet(),
      .options = context.options,
      .flows = {}};
  for (const ContextState* up = &context; up != nullptr; up = up->parent.get()) setup.flows.push_back(up->flow);
  if (context.device_workers.empty()) context.helper_affinity->assign(helper_cpus(context, spare_cores()));
  context.device_workers.emplace(memory, std::make_unique<DeviceWorker>(setup));
  device_workers_.insert(context.id);
  note_move(context);
  assign_device_cores(context, unleased_cpus());  // Before it is enlisted, and gets tasks.
}

void WorkerBinder::note_refusal(ContextState& context, DeviceKind kind) const {
  const auto refusal = std::ranges::find(context.refusals, kind, [](const auto& entry) { return entry.second.kind; });
  context.flow->lose(kind, refusal != context.refusals.end() ? refusal->second.cause : nullptr);
}

CpuSet WorkerBinder::unleased_cpus() const {
  const Units unleased = Units::range(0, static_cast<int>(cores_.size())) - pools_.ledger(kCorePool).leased();
  return to_cpus(unleased, machine()) | hardware_.spare_cores;
}

// A device that computes on the host uses the context's cores, or else those of the context around it, or else those
// that nobody leases.
void WorkerBinder::assign_device_cores(const ContextState& context, const CpuSet& unleased) const {
  for (const auto& [memory, worker] : context.device_workers) {
    if (worker->core_lease() == nullptr) continue;
    const ContextState* owner = &context;
    while (owner != nullptr && owner->cores.empty()) owner = owner->parent.get();
    worker->core_lease()->resize(owner != nullptr ? to_cpus(owner->cores, machine()) : unleased);
  }
}

// Its cores or its workers have changed. A nested context's device may be using those cores.
void WorkerBinder::note_move(const ContextState& context) {
  without_cores_.erase(context.id);
  for (std::size_t i = 0; i < context.device_workers.size(); ++i) {
    moved_.insert(context.id);
    if (context.cores.empty()) without_cores_.insert(context.id);
  }
  for (const HolderId child : context.children) note_move(*contexts_.at(child));
}

WorkerBinder::SpareCores WorkerBinder::spare_cores() const {
  const CpuSet cpus = unleased_cpus();
  return {cpus, std::cmp_greater(cpus.size(), device_workers_.size()), cpus.size() == 1 && without_cores_.size() > 1};
}

// Device workers poll, so each needs a core's time. They keep to the cores that nobody leases if those leave one over
// for the application, and otherwise use their context's as well. Where two would have nothing but the same one core,
// neither has a place, since each would hold up the other's launches.
CpuSet WorkerBinder::helper_cpus(const ContextState& context, const SpareCores& spare) const {
  if (context.cores.empty()) return spare.contested ? CpuSet() : spare.cpus;
  return spare.suffice ? spare.cpus : spare.cpus | to_cpus(context.cores, machine());
}

void WorkerBinder::assign_helper_affinities() {
  const SpareCores before = std::exchange(spare_, spare_cores());
  helper_affinity_.assign(spare_.cpus);
  for (const HolderId id : spare_ == before ? moved_ : device_workers_) {
    const ContextState& context = *contexts_.at(id);
    assign_device_cores(context, spare_.cpus);
    context.helper_affinity->assign(helper_cpus(context, spare_));
  }
  moved_.clear();
}

// A context takes tasks for every kind of resource that it has ever held, since a resize may bring that back. With an
// empty lease it takes any that the machine can run.
void WorkerBinder::update_accepted_kinds(ContextState& context) const {
  Kinds held = 0;
  for (std::size_t pool = 0; pool < pools_.size(); ++pool) {
    if (!pools_.ledger(pool).owned(context.id).empty()) held |= bit(kind_of(pool));
  }
  context.has_held |= held;
  const Kinds lent = bit(DeviceKind::cpu) | (hardware_.gpus.empty() ? 0 : bit(DeviceKind::cuda));
  const Kinds present = lent | (hardware_.opencl.empty() && !hardware_.open_opencl ? 0 : bit(DeviceKind::opencl));
  const Kinds accepts = held == 0 ? present : context.has_held | (context.options.borrows ? lent : 0);
  if (context.accepts != accepts) context.accepts = accepts;
}

}  // namespace smlease::detail
