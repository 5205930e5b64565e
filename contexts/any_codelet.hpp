#pragma once

#include <smlease/contexts/running_task.hpp>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

#pragma GCC visibility push(default)

namespace smlease {

/// A codelet's bodies in untyped form: each finds its arguments through the task. Any may be missing.
struct Bodies {
  std::function<void(CpuTask&)> cpu{};        ///< Runs on a core.
  std::function<void(CudaTask&)> cuda{};      ///< Queues work on a CUDA GPU.
  std::function<void(OpenClTask&)> opencl{};  ///< Queues work on an OpenCL device.
};

namespace detail {

/// How to keep the arguments of a task that are not handles. Without functions they are plain bytes.
struct ValueType {
  std::size_t alignment = alignof(std::max_align_t);
  void (*move)(void* to, void* from) = nullptr;
  void (*destroy)(void* values) = nullptr;
  bool move_runs_code = false;  ///< Constructors of the user's, which may submit or wait.
};

struct CodeletState {
  std::string name;
  std::size_t name_hash = 0;
  Bodies bodies;
  Kinds kinds = 0;
  ValueType values;
  bool inert = false;  ///< Its bodies own nothing, so nobody can tell if it outlives its last use.
  /// Nothing needs its tasks, so they are dropped rather than parked, and their failures are not reported.
  bool optional = false;
};

}  // namespace detail

/// A codelet that takes any number of handles of any layout. It is cheap to copy, and its tasks keep it alive.
class AnyCodelet {
 public:
  /// Timings are kept by name, so different codelets should have different names.
  AnyCodelet(std::string name, Bodies bodies) : AnyCodelet(std::move(name), std::move(bodies), {}, false) {}

  /// Its name in error messages, traces and performance models.
  [[nodiscard]] const std::string& name() const { return state_->name; }

  /// Whether it has a body for that kind of worker.
  [[nodiscard]] bool runs_on(DeviceKind kind) const { return (state_->kinds & bit(kind)) != 0; }

  /// For the runtime: what all copies share.
  [[nodiscard]] const std::shared_ptr<const detail::CodeletState>& state() const { return state_; }

 protected:
  AnyCodelet(std::string name, Bodies bodies, const detail::ValueType& values, bool inert);

 private:
  std::shared_ptr<const detail::CodeletState> state_;
};

}  // namespace smlease

#pragma GCC visibility pop
