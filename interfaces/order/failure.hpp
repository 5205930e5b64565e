#pragma once

#include <atomic>
#include <exception>
#include <memory>
#include <string>

namespace smlease::detail {

/// Why a task did not complete. Its waiters, its context and the handles that it left invalid share one.
struct Failure {
  /// `task` itself threw `cause`.
  Failure(const std::string& task, const std::exception_ptr& cause);

  /// `task` was skipped because of `earlier`.
  Failure(const std::string& task, const std::shared_ptr<const Failure>& earlier);

  [[noreturn]] void rethrow() const;

  std::exception_ptr error;             ///< A `TaskError`.
  std::shared_ptr<const Failure> root;  ///< The failure that began it all; null if this one did.
  bool of_step = false;                 ///< It was the runtime's own step that failed, so no context knows of it.
  mutable std::atomic<bool> reported = false;
};

using Outcome = std::shared_ptr<const Failure>;  ///< Null for success.

/// Thrown, inside the runtime only, by an access to what a failed task was to produce.
struct FailedInput {
  std::shared_ptr<const Failure> failure;
};

}  // namespace smlease::detail
