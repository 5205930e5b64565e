#pragma once

#include <smlease/contexts/change.hpp>
#include <smlease/contexts/codelet.hpp>
#include <smlease/contexts/context_options.hpp>
#include <smlease/contexts/stats.hpp>
#include <smlease/contexts/task.hpp>
#include <smlease/contexts/tasks/submission.hpp>

#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace smlease {

namespace detail {
class Engine;
struct ContextState;
}  // namespace detail

/// Runs tasks on a lease, and nowhere else. Copies mean the same context, and any thread may use them. When the last
/// copy goes, the context closes.
class Context {
 public:
  /// No context. Using it is an error.
  Context() = default;

  /// Queues a task. Its result is that of running all tasks, of all contexts, in the order of their submission.
  /// Throws `UsageError` if the context has no kind of worker that can run the codelet.
  template <class... Parameters, class... Given>
  Task submit(const Codelet<Parameters...>& codelet, Given&&... given) const {
    auto arguments = codelet.sort(std::forward<Given>(given)...);
    return enter({codelet.state(), arguments.accesses, &arguments.values, sizeof arguments.values});
  }
  template <class... Parameters, class... Given>
  Task submit(const TaskOptions& options, const Codelet<Parameters...>& codelet, Given&&... given) const {
    auto arguments = codelet.sort(std::forward<Given>(given)...);
    return enter({codelet.state(), arguments.accesses, &arguments.values, sizeof arguments.values, &options});
  }

  /// The untyped form: any number of handles, and bytes that are copied for the body.
  Task submit_any(const AnyCodelet& codelet, std::span<const Access> accesses, std::span<const std::byte> values = {},
                  const TaskOptions& options = {}) const;

  /// Waits until the context has no task left, and throws the first `TaskError` since the last wait.
  void wait() const;

  /// The same, but returns false when the time is up.
  [[nodiscard]] bool wait_for(std::chrono::duration<double> timeout) const;

  /// Fails a task of this context, or all so far, unless it has started. What depends on it is skipped.
  void cancel(const Task& task) const;
  void cancel() const;

  /// Changes the lease, also under running kernels. Throws `ResourceError`, and changes nothing, if that much is not
  /// free.
  Change resize(const LeaseRequest& request) const;

  /// A context whose lease is a part of this one's. Its workers run this context's tasks too.
  [[nodiscard]] Context context(ContextOptions options) const;

  /// When this context closes, its lease goes to `heir` or, if that has closed, to the heir's heir.
  void set_heir(const Context& heir) const;

  /// Closes the nested contexts, waits for all tasks, and returns the lease. Tasks that nothing is left to run are
  /// cancelled, with a line on the standard error stream.
  void close() const;

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] Lease lease() const;
  [[nodiscard]] std::vector<Worker> workers() const;
  [[nodiscard]] ContextStats stats() const;
  explicit operator bool() const { return open_ != nullptr; }

 private:
  friend class Runtime;
  struct Open;

  Context(std::shared_ptr<detail::Engine> engine, ContextOptions options, const Context& parent);

  [[nodiscard]] detail::Engine& engine() const;
  [[nodiscard]] detail::ContextState& state() const;
  [[nodiscard]] Task enter(const detail::Submission& submission) const;

  std::shared_ptr<const Open> open_;
};

}  // namespace smlease
