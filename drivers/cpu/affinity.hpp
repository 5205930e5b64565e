#pragma once

#include <smlease/partition/index_set.hpp>

#include <sys/types.h>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// The cores on which a thread, by default the caller, may run. None if it has ended.
[[nodiscard]] CpuSet thread_affinity(pid_t thread = 0);

/// Holds a thread, by default the caller, to `cores`. Throws `ResourceError` if Linux refuses.
void set_thread_affinity(const CpuSet& cores, pid_t thread = 0);

/// From now on, the calling thread and those that it starts can change an affinity only with `set_thread_affinity`.
/// Other attempts succeed and do nothing. This cannot be undone, and set-user-ID programs that these threads start gain
/// no privileges. Does nothing on a system without seccomp.
void ignore_other_affinity_calls();

}  // namespace smlease::detail

#pragma GCC visibility pop
