#pragma once

#include <sys/types.h>

#include <functional>
#include <set>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// The processes of one program, as /proc shows them each time. They may start and end while it is read.
struct ProcessTree {
  std::function<bool(pid_t)> is_root;      ///< Asked of every process.
  std::function<bool(pid_t)> keeps_child;  ///< Asked of the children of those that belong to it.

  [[nodiscard]] std::set<pid_t> processes() const;
  [[nodiscard]] std::set<pid_t> threads() const;
};

}  // namespace smlease::detail

#pragma GCC visibility pop
