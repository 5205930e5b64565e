// What the parts of the module know of each other.
#pragma once

#include "interpreter.hpp"

#include <smlease/contexts/hypervisors/hypervisor.hpp>
#include <smlease/smlease.hpp>

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace smlease::python {

struct PyRuntime {
  std::shared_ptr<Runtime> runtime;
};

struct PyContext {
  std::shared_ptr<Context> context;
  std::shared_ptr<Runtime> runtime;
  int gpu = 0;
  bool has_window = false;
};

/// What it takes to show a handle's contents to Python.
struct ArrayKind {
  nb::dlpack::dtype dtype{};
  nb::object source;          ///< The array that the handle is over.
  bool is_transient = false;  ///< What the host gets is not that array, but memory that the runtime frees.

  /// A NumPy array on the host, and on a GPU an object for `from_dlpack`.
  [[nodiscard]] nb::object view(const Operand& operand, bool writable, std::optional<int> gpu = {}) const;
};

/// A handle's contents as a NumPy array, which Python may keep for longer than it should. That is safe for an array on
/// the host, which stays alive. Of what is transient, such as a GPU array's replica, Python gets a copy.
class HostView {
 public:
  HostView(const ArrayKind& kind, const Operand& operand, bool writable);

  [[nodiscard]] const nb::object& array() const { return array_; }

  /// While the operand is still valid.
  void write_back() const;

 private:
  nb::object array_;
  nb::object replica_;  // Only if `array_` is a copy that may be written.
};

struct PyHandle {
  std::shared_ptr<Handle> handle;  ///< Null once it is closed.
  ArrayKind kind;
  bool contiguous = true;
  nb::object whole{};  ///< Of a part, which keeps it open.
  nb::object parts{};  ///< A `WeakSet` of those that close with it, once it has been split.

  [[nodiscard]] const std::shared_ptr<Handle>& open() const;
};

struct PyAccess {
  nb::object owner;
  const PyHandle* handle = nullptr;
  Mode mode = Mode::read;
};

/// A stream on a lease, for the length of a block or of a task's body.
struct PyStream {
  cudaStream_t stream = nullptr;  ///< Null after that time.
  SmSet sms{};
  int gpu = 0;
  std::shared_ptr<Runtime> runtime{};
  std::shared_ptr<HeldStream> held{};  ///< Only in a block.

  [[nodiscard]] cudaStream_t get() const;
};

/// Something that `Context.submit` takes besides Python functions.
class Operation {
 public:
  Operation() = default;
  Operation(const Operation&) = default;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  [[nodiscard]] virtual Task submit(const Context& context, const nb::args& arguments,
                                    const TaskOptions& options) const = 0;
};

/// Python functions for a core, for a GPU, or both, with their arguments.
struct PythonCall {
  struct Argument {
    nb::object value{};
    std::optional<ArrayKind> array{};
    bool writable = false;
  };

  /// `what` is a function or a `Codelet`.
  PythonCall(nb::handle what, std::shared_ptr<Runtime> owner);

  /// Each takes the GIL.
  void run(CpuTask& task) const;
  void run(CudaTask& task) const;

  std::string name;
  nb::object cpu;
  nb::object cuda;
  std::vector<Argument> arguments;
  std::shared_ptr<Runtime> runtime;
  std::optional<nb::list> results;  ///< Gets what the function returns.
};

/// `decide` is given the situation, and returns the units of each context.
[[nodiscard]] std::unique_ptr<Hypervisor> python_hypervisor(std::shared_ptr<nb::object> decide);

void bind_leases(nb::module_& module);
void bind_handles(nb::module_& module, nb::class_<PyRuntime>& runtime);
void bind_parts(nb::module_& module);
void bind_tasks(nb::module_& module, nb::class_<PyContext>& context);
void bind_streams(nb::module_& module, nb::class_<PyContext>& context);
void bind_kernels(nb::module_& module);
void bind_experiments(nb::module_& module);

}  // namespace smlease::python
