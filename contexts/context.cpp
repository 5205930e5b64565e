#include <smlease/contexts/context.hpp>

#include <smlease/common/error.hpp>
#include <smlease/contexts/held_stream.hpp>
#include <smlease/contexts/leasing/engine.hpp>

#include <fmt/format.h>

#include <cstdio>
#include <thread>

namespace smlease {
namespace {

// The caller gets the callable's own exception, which is therefore no failure of the context's.
template <class TaskKind>
void run_as_task(const Context& context, const std::function<void(TaskKind&)>& body) {
  struct Call {
    const std::function<void(TaskKind&)>& body;
    std::exception_ptr error;
  } call{body, nullptr};
  static const Codelet codelet{"run", detail::make_body<TaskKind>([](TaskKind& task, Call* running) {
                                 try {
                                   running->body(task);
                                 } catch (...) {
                                   running->error = std::current_exception();
                                 }
                               })};
  detail::require_may_wait();
  context.submit({.whole_lease = true}, codelet, &call).wait();
  if (call.error) std::rethrow_exception(call.error);
}

}  // namespace

/// Shared by the user's copies of a context, and by nothing inside the runtime.
struct Context::Open {
  std::shared_ptr<detail::Engine> engine;
  Context parent;
  std::shared_ptr<detail::ContextState> state;

  static void close(const Open* open) {
    try {
      open->engine->close(*open->state);
    } catch (const std::exception& error) {
      fmt::print(stderr, "smlease: closing context '{}': {}\n", open->state->options.name, error.what());
    }
    delete open;
  }

  // A task may hold the last copy of its own context, and cannot wait for itself.
  static void release(const Open* open) {
    if (detail::ThreadRole::current() == nullptr) return close(open);
    const detail::CoreRole* const core = detail::own_core();
    if (core == nullptr || core->running == nullptr || core->running == open->state->flow.get()) {
      return std::thread(close, open).detach();
    }
    const detail::Pause pause;
    close(open);
  }
};

Context::Context(std::shared_ptr<detail::Engine> engine, ContextOptions options, const Context& parent) {
  auto state = engine->open(std::move(options), parent ? parent.open_->state : nullptr);
  open_ = {new Open{std::move(engine), parent, std::move(state)}, Open::release};
}

const std::shared_ptr<detail::ContextState>& Context::shared_state() const {
  if (!open_) throw UsageError("the context is empty: it was default-constructed or moved from");
  return open_->state;
}

detail::ContextState& Context::state() const { return *shared_state(); }

detail::Engine& Context::engine() const {
  static_cast<void>(state());
  return *open_->engine;
}

Task Context::enter(const detail::Submission& submission) const {
  const detail::ContextState& context = state();
  const detail::CodeletState& codelet = *submission.codelet;
  if ((codelet.kinds & context.accepts.load(std::memory_order_relaxed)) != 0) return context.flow->submit(submission);

  std::vector<std::string_view> kinds;
  for (const DeviceKind kind : {DeviceKind::cpu, DeviceKind::cuda, DeviceKind::opencl}) {
    if ((codelet.kinds & bit(kind)) != 0) kinds.push_back(to_string(kind));
  }
  throw UsageError(fmt::format("codelet '{}' runs only on {}, but context '{}' leases {}", codelet.name,
                               fmt::join(kinds, " or "), name(), lease().to_string()));
}

Task Context::submit_any(const AnyCodelet& codelet, std::span<const Access> accesses, std::span<const std::byte> values,
                         const TaskOptions& options) const {
  // Plain bytes are only read.
  return enter({codelet.state(), accesses, const_cast<std::byte*>(values.data()), values.size(), &options});
}

void Context::run_body(const std::function<void(CpuTask&)>& body) const { run_as_task(*this, body); }
void Context::run_body(const std::function<void(CudaTask&)>& body) const { run_as_task(*this, body); }

HeldStream Context::stream() const { return try_stream(std::chrono::duration<double>::max()).value(); }

std::optional<HeldStream> Context::try_stream(std::chrono::duration<double> timeout) const {
  auto blocks = engine().stream_blocks(state());
  auto block = blocks->begin();
  if (!block) {
    const detail::Pause pause;
    detail::poll_until(detail::deadline_after(timeout), [&] { return (block = blocks->begin()).has_value(); });
  }
  if (!block) return std::nullopt;
  return HeldStream(*this, std::move(blocks), std::move(*block));
}

void Context::wait() const { static_cast<void>(wait_for(std::chrono::duration<double>::max())); }

bool Context::wait_for(std::chrono::duration<double> timeout) const {
  detail::TaskFlow& flow = *state().flow;
  if (!flow.drain(detail::deadline_after(timeout))) return false;
  flow.rethrow();
  return true;
}

void Context::cancel(const Task& task) const { state().flow->cancel(task); }
void Context::cancel() const { state().flow->cancel_all(); }

Change Context::resize(const LeaseRequest& request) const {
  return engine().resize(std::array{detail::Engine::Request{&state(), &request}});
}

Context Context::context(ContextOptions options) const {
  return {engine().shared_from_this(), std::move(options), *this};
}

void Context::set_heir(const Context& heir) const { engine().set_heir(state(), heir.state()); }

void Context::close() const {
  static_cast<void>(state().flow->drain(detail::Clock::now()));  // Throws if a task is closing its own context.
  const detail::Pause pause;
  engine().close(state());
}

const std::string& Context::name() const { return state().options.name; }
Lease Context::lease() const { return engine().lease(state()); }
std::vector<Worker> Context::workers() const { return state().flow->workers(); }
ContextStats Context::stats() const { return engine().stats(state()); }

}  // namespace smlease
