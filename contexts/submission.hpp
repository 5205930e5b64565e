#pragma once

#include <smlease/contexts/any_codelet.hpp>
#include <smlease/contexts/task.hpp>
#include <smlease/interfaces/access.hpp>

#include <cstddef>
#include <memory>
#include <span>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// The untyped form of a task, as it is handed to a context.
struct Submission {
  const std::shared_ptr<const CodeletState>& codelet;
  std::span<const Access> accesses;
  void* values = nullptr;  ///< Moved from.
  std::size_t value_bytes = 0;
  const TaskOptions* options = nullptr;
};

}  // namespace smlease::detail

#pragma GCC visibility pop
