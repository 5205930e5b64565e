#include <smlease/contexts/flow/worker_binding.hpp>

#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace smlease::detail {

void WorkerBinding::pass_on(TaskRecord& task) const {
  Store& store = task.accesses().front().data->store();
  DeviceMemory& memory = store.memory(worker.memory);
  const std::size_t demand = memory.demand(task.accesses());
  const std::size_t cap = memory.use().cap;
  task.release();

  const std::vector<Worker> workers = flow->workers();
  const auto roomier = std::ranges::find_if(workers, [&](const Worker& other) {
    return other.kind == worker.kind && store.memory(other.memory).use().cap >= std::max(demand, cap + 1);
  });
  if (!task.fixed_worker() && roomier != workers.end()) {
    task.need_extras().worker = roomier->id;
  } else {
    task.kinds &= static_cast<Kinds>(~bit(worker.kind));
  }
  if (flow->scheduler().has_worker_for(task)) return flow->route(task);
  throw ResourceError(fmt::format("it needs {} bytes at once on {}, where handles may take {}{}", demand,
                                  memory.device().info().name, cap, demand > cap ? "" : " but others hold too much"));
}

bool prepare_on_host(TaskRecord& task) {
  Progress progress = Progress::copying;
  const auto copies_ended = [&] { return (progress = prepare(task, MemoryId::host)) != Progress::copying; };
  if (!copies_ended()) poll_until(kNever, copies_ended);
  if (progress == Progress::set_aside) return false;
  begin_writing(task, MemoryId::host);
  return true;
}

}  // namespace smlease::detail
