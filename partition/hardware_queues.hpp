// How many hardware queues CUDA gives this process. It reads that from the environment, once, when it starts.
#pragma once

#include <span>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// Sets the variables, unless the user has chosen a number. Not thread-safe, as it changes the environment.
void ask_for_hardware_queues();

/// Those that it has set. Another program should not inherit them: it would not run as it does by itself, and under
/// MPS three such clients would use up the queues of all.
[[nodiscard]] std::span<const char* const> hardware_queue_variables();

}  // namespace smlease::detail

#pragma GCC visibility pop
