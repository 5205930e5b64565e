#pragma once

namespace smlease::detail {

class Engine;

// What the program's exit does for an engine that is still there. Exit handlers and the destructors of statics run in
// the reverse of the order in which they came about, so it matters when each of these is called.

/// For when the drivers have started. CUDA's handlers run before the destructors of statics that are older than that,
/// whose contexts and handles would find the GPU gone. This gets in ahead of them: it lets the tasks so far finish, and
/// moves all contents off the GPUs.
void leave_gpus_at_exit(Engine& engine);

/// For when the last `Runtime` variable goes, after which nobody can wait on it. The exit then waits for all work that
/// can go on, such as that of contexts which only their own tasks hold, and names the tasks that cannot.
void drain_at_exit(Engine& engine);

}  // namespace smlease::detail
