// The part of the engine that asks everyone where the unfinished tasks are.
#include <smlease/contexts/leasing/engine.hpp>

namespace smlease::detail {

Survey Engine::survey() {
  std::vector<std::shared_ptr<TaskFlow>> flows;
  std::vector<std::shared_ptr<Inquiry>> inquiries;
  for (const std::scoped_lock lock(mutex_); const auto& [id, context] : contexts_) {
    flows.push_back(context->flow);
    for (const auto& [memory, worker] : context->device_workers) {
      if (worker->station().active) inquiries.push_back(worker->inquiry());
    }
  }
  Survey survey(*arena_, store_, flows);
  for (const auto& flow : flows) survey.locate(flow->scheduler().locate());
  for (const auto& inquiry : inquiries) survey.locate(inquiry->ask());
  for (const CoreWorker& core : cores_) survey.locate(core.locate());
  return survey;
}

Backlog Engine::backlog(const ContextState* context, std::size_t most) {
  const Survey all = survey();
  return all.list(context != nullptr ? all.and_before(all.find({.sink = context->flow.get()})) : all.all(), most);
}

}  // namespace smlease::detail
