// The part of the engine that finds out why the end of a handle or context takes so long.
#include <smlease/contexts/leasing/engine.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

namespace smlease::detail {

std::vector<NodeRef> Engine::parked(const ContextState& context) const {
  std::vector<NodeRef> tasks = context.flow->scheduler().parked();
  const std::scoped_lock lock(mutex_);
  for (const auto& [memory, worker] : context.device_workers) {
    std::ranges::copy(worker->parked(), std::back_inserter(tasks));
  }
  return tasks;
}

bool Engine::inspect(const Stall& stall) const {
  bool found = false;
  for (const auto& context : contexts()) {
    const std::vector<NodeRef> in_the_way = Node::leading_to(parked(*context), stall.awaits);
    if (in_the_way.empty()) continue;
    found = true;
    fmt::print(stderr, "smlease: {} is waiting for tasks that context '{}' has nothing to run on; {}\n", stall.waiter,
               context->options.name,
               stall.unwinding ? "an exception is on its way, so they are cancelled" : "resize or cancel it to go on");
    if (!stall.unwinding) continue;
    for (const NodeRef& node : in_the_way) Node::raise(node, Node::deserted);
    context->flow->reseat([](auto&) {});
  }
  return found;
}

}  // namespace smlease::detail
