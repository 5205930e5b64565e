#pragma once

#include <optional>

#pragma GCC visibility push(default)

// A thread's family is itself and the threads that descend from it. They are known by the name that they inherit from a
// thread which `start_thread` has named. Threads are given by the system's ids.
namespace smlease::detail {

/// The runtime's thread that the caller descends from, if it is not that thread itself.
[[nodiscard]] std::optional<int> ancestor_thread();

/// Whether none of that family but the caller is running or waiting for a processor.
[[nodiscard]] bool is_family_asleep(int thread);

}  // namespace smlease::detail

#pragma GCC visibility pop
