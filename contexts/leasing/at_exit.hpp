#pragma once

#include <memory>

namespace smlease::detail {

class Engine;

/// CUDA's exit handlers run before the destructors of statics that are older than its start, so their contexts and
/// handles would find the GPU gone. If `engine` still lives when the process exits, this gets in ahead of those
/// handlers: it lets the tasks so far finish, and moves all contents off the GPUs.
void leave_gpus_at_exit(const std::shared_ptr<Engine>& engine);

}  // namespace smlease::detail
