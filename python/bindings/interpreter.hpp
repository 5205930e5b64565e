// The rules for the GIL. A Python thread never holds it while the runtime might wait, since the runtime's threads may
// need it to go on; and no thread asks for it once the interpreter has begun to exit, which would end that thread.
#pragma once

#include <smlease/common/error.hpp>

#include <nanobind/nanobind.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

namespace smlease::python {

namespace nb = nanobind;

using Seconds = std::chrono::duration<double>;

/// Holds the GIL, on any thread. False if the interpreter is exiting.
class AcquireGil {
 public:
  AcquireGil();
  AcquireGil(const AcquireGil&) = delete;
  AcquireGil& operator=(const AcquireGil&) = delete;
  ~AcquireGil();

  explicit operator bool() const { return state_.has_value(); }

 private:
  std::optional<PyGILState_STATE> state_;
};

/// Lets go of the GIL. A daemon thread that wants it back from an exiting interpreter sleeps for good.
class ReleaseGil {
 public:
  ReleaseGil() : state_(PyEval_SaveThread()) {}
  ReleaseGil(const ReleaseGil&) = delete;
  ReleaseGil& operator=(const ReleaseGil&) = delete;
  ~ReleaseGil();

 private:
  PyThreadState* state_;
};

/// For `def`: the function runs without the GIL.
using WithoutGil = nb::call_guard<ReleaseGil>;

/// Shares something that holds Python objects with threads that do not hold the GIL.
template <class T>
[[nodiscard]] std::shared_ptr<T> share(T value) {
  return {new T(std::move(value)), [](const T* shared) {
            if (const AcquireGil lock; lock) delete shared;
          }};
}

/// A Python exception on its way through the runtime. Its traceback keeps the lines, but not the frames' variables.
class PythonFailure : public Error {
 public:
  explicit PythonFailure(const nb::python_error& error);
  [[nodiscard]] nb::handle exception() const { return *exception_; }

 private:
  std::shared_ptr<nb::object> exception_;
};

/// Runs `action` with the GIL, on any thread. What Python raises is thrown as a `PythonFailure`.
void call_python(const std::function<void()>& action);

/// Calls `wait_for` in slices, without the GIL, until it succeeds, the time is up, or a signal handler raises.
bool wait_interruptibly(std::optional<double> timeout, const std::function<bool(Seconds)>& wait_for);

/// The same for a call that has no timed form. If a handler raises, the call goes on in the background, so it must
/// own what it uses.
void call_interruptibly(std::function<void()> blocking);

/// Calls a destructor that may wait for tasks.
void destroy_without_gil(std::function<void()> destroy) noexcept;

/// Owns something whose destructor may wait for tasks, so that Python can drop it anywhere.
template <class T>
[[nodiscard]] std::shared_ptr<T> own(T value) {
  return {new T(std::move(value)), [](const T* owned) { destroy_without_gil([owned] { delete owned; }); }};
}

/// Waits for the threads that are inside Python, and admits no more.
void close_interpreter();

void bind_errors(nb::module_& module);

}  // namespace smlease::python
