#include "interpreter.hpp"

#include <smlease/interfaces/order/stalls.hpp>

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <string>
#include <thread>

namespace smlease::python {
namespace {

constexpr Seconds kSlice{0.05};

/// Counts the threads that hold the GIL for the runtime, or are about to take it. There is one interpreter.
class Gate {
 public:
  static bool enter() {
    ++inside_;
    if (depth_ > 0 || !closed_) return ++depth_, true;
    --inside_;
    return false;
  }
  static void leave() { --depth_, --inside_; }
  static bool closed() { return closed_; }
  static bool empty() { return inside_ == 0; }

  /// The calling thread, which is the one that exits, keeps its way in.
  static void close() { ++depth_, closed_ = true; }

 private:
  static inline std::atomic<int> inside_ = 0;
  static inline std::atomic<bool> closed_ = false;
  static inline thread_local int depth_ = 0;
};

/// Keeps a runtime thread's Python state from one call to the next, as making it costs microseconds.
struct KeptThreadState {
  KeptThreadState() { PyGILState_Ensure(); }
  KeptThreadState(const KeptThreadState&) = delete;
  KeptThreadState& operator=(const KeptThreadState&) = delete;
  ~KeptThreadState() {
    if (const Locked lock; lock) PyGILState_Release(PyGILState_LOCKED);
  }
};

/// Its `repr`, which is valid text whatever its message holds.
std::string summary_of(const nb::python_error& error) { return nb::repr(error.value()).c_str(); }

/// The Python exception at the root of a task's error, or null.
nb::handle python_cause(const std::exception_ptr& error) try {
  if (error) std::rethrow_exception(error);
  return {};
} catch (const PythonFailure& failure) {
  return failure.exception();
} catch (const TaskError& failure) {
  return python_cause(failure.cause());
} catch (...) {
  return {};
}

void translate(const std::exception_ptr& error, void* task_error) try {
  std::rethrow_exception(error);
} catch (const PythonFailure& failure) {
  PyErr_SetObject(failure.exception().type().ptr(), failure.exception().ptr());
} catch (const TaskError& failure) {
  const nb::handle type(static_cast<PyObject*>(task_error));
  const nb::object exception = type(failure.what());
  if (const nb::handle cause = python_cause(error)) exception.attr("__cause__") = cause;
  PyErr_SetObject(type.ptr(), exception.ptr());
}

}  // namespace

Locked::Locked() {
  if (Gate::enter()) state_ = PyGILState_Ensure();
}

Locked::~Locked() {
  if (!state_) return;
  PyGILState_Release(*state_);
  Gate::leave();
}

Unlocked::~Unlocked() {
  while (!Gate::enter()) pause();
  PyEval_RestoreThread(state_);
  Gate::leave();
}

PythonFailure::PythonFailure(const nb::python_error& error)
    : Error(summary_of(error)), exception_(share(nb::borrow(error.value()))) {}

void call_python(const std::function<void()>& action) {
  const bool new_to_python = PyGILState_GetThisThreadState() == nullptr;
  const Locked lock;
  if (!lock) throw Error("the interpreter is exiting");
  if (new_to_python) {
    thread_local const KeptThreadState kept;
  }
  try {
    action();
  } catch (const nb::python_error& error) {
    throw PythonFailure(error);
  }
}

bool wait_patiently(std::optional<double> timeout, const std::function<bool(Seconds)>& wait_for) {
  if (timeout && !(*timeout >= 0)) throw UsageError("a timeout is a number of seconds, 0 or more");
  const auto deadline = detail::deadline_after(timeout ? Seconds(*timeout) : Seconds::max());
  std::optional<detail::SlicedWait> sliced;
  if (!timeout) sliced.emplace();
  for (;;) {
    const Seconds left = std::max<Seconds>(deadline - detail::Clock::now(), Seconds::zero());
    if (const Unlocked unlocked; wait_for(std::min(left, kSlice))) return true;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (left <= kSlice) return false;
  }
}

void call_patiently(std::function<void()> blocking) {
  // The runtime's threads get no signals, and it must know when they wait.
  if (detail::ThreadRole::current() != nullptr) {
    const Unlocked unlocked;
    return std::exchange(blocking, nullptr)();
  }
  std::packaged_task<void()> call([blocking = std::move(blocking)]() mutable { std::exchange(blocking, nullptr)(); });
  std::future<void> outcome = call.get_future();
  std::thread(std::move(call)).detach();
  wait_patiently(std::nullopt, [&](Seconds slice) { return outcome.wait_for(slice) == std::future_status::ready; });
  outcome.get();
}

void discard(std::function<void()> destroy) noexcept {
  if (Gate::closed() || PyGILState_Check() == 0) return destroy();
  const nb::error_scope pending_exception;
  try {
    // The garbage collector may run inside the very task that the destructor would wait for.
    const bool in_task = detail::ThreadRole::current() != nullptr;
    call_patiently(in_task ? [&] { detail::without_waiting(destroy); } : std::move(destroy));
  } catch (nb::python_error& error) {
    if (error.matches(PyExc_KeyboardInterrupt)) return PyErr_SetInterrupt();
    error.discard_as_unraisable("waiting for tasks");
  }
}

void close_interpreter() {
  Gate::close();
  wait_patiently(std::nullopt,
                 [](Seconds slice) { return detail::poll_until(detail::deadline_after(slice), Gate::empty); });
}

void bind_errors(nb::module_& module) {
  const nb::exception<Error> base(module, "Error");
  const auto also = [&](PyObject* builtin) { return nb::make_tuple(base, nb::handle(builtin)); };
  const nb::exception<UsageError> usage(module, "UsageError", also(PyExc_ValueError));
  const nb::exception<ResourceError> resource(module, "ResourceError", base);
  const nb::exception<DeviceError> device(module, "DeviceError", base);
  const nb::exception<TaskError> task(module, "TaskError", base);
  nb::register_exception_translator(translate, task.ptr());
}

}  // namespace smlease::python
