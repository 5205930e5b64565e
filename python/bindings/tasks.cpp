// Submission, and Python functions as the bodies of tasks.
#include "bindings.hpp"

#include <fmt/core.h>

#include <cstring>
#include <span>

namespace smlease::python {
namespace {

using namespace nb::literals;

/// `view` gives the object for a handle.
template <class View>
nb::list arguments_for(const PythonCall& call, const RunningTask& task, View view) {
  nb::list values;
  std::size_t operand = 0;
  for (const auto& [value, array, writable] : call.arguments) {
    values.append(array ? view(*array, task.operand(operand++), writable) : value);
  }
  return values;
}

template <class TaskKind>
void run_call(TaskKind& task) {
  (*static_cast<const PythonCall* const*>(task.values()))->run(task);
}

Task submit_function(const PyContext& context, nb::handle what, const nb::args& arguments, TaskOptions options) {
  const auto call = share(PythonCall(what, context.runtime));
  std::vector<std::shared_ptr<Handle>> handles;
  std::vector<Access> accesses;
  for (const nb::handle argument : arguments) {
    if (nb::isinstance<PyHandle>(argument))
      throw nb::type_error("pass read(handle), write(handle) or read_write(handle)");
    if (!nb::isinstance<PyAccess>(argument)) {
      call->arguments.push_back({.value = nb::borrow(argument)});
      continue;
    }
    const auto& access = nb::cast<const PyAccess&>(argument);
    accesses.push_back({handles.emplace_back(access.handle->open())->data().get(), access.mode});
    call->arguments.push_back({.array = access.handle->kind, .writable = writes(access.mode)});
  }
  Bodies bodies;
  if (!call->cpu.is_none()) bodies.cpu = run_call<CpuTask>;
  if (!call->cuda.is_none()) bodies.cuda = run_call<CudaTask>;
  const AnyCodelet codelet(call->name, std::move(bodies));
  options.on_done = [call](const std::exception_ptr&) {};  // The task's values are plain bytes, so this keeps the call.
  const std::array values{call.get()};
  const ReleaseGil released;
  return context.context->submit_any(codelet, accesses, std::as_bytes(std::span(values)), options);
}

Task submit(const PyContext& context, nb::handle what, const nb::args& arguments, int priority,
            std::optional<std::vector<Task>> after, bool whole_lease) {
  TaskOptions options{.priority = priority, .whole_lease = whole_lease};
  if (after) options.after = std::move(*after);
  if (nb::isinstance<Operation>(what)) {
    return nb::cast<const Operation&>(what).submit(*context.context, arguments, options);
  }
  return submit_function(context, what, arguments, std::move(options));
}

}  // namespace

PythonCall::PythonCall(nb::handle what, std::shared_ptr<Runtime> owner) : runtime(std::move(owner)) {
  const nb::object codelet = nb::module_::import_("smlease.codelet").attr("as_codelet")(what);
  name = nb::cast<std::string>(codelet.attr("name"));
  cpu = codelet.attr("cpu");
  cuda = codelet.attr("cuda");
}

void PythonCall::run(CpuTask& task) const {
  call_python([&] {
    std::vector<HostView> views;
    cpu(*arguments_for(*this, task, [&](const ArrayKind& kind, const Operand& operand, bool writable) {
      return views.emplace_back(kind, operand, writable).array();
    }));
    for (const HostView& view : views) view.write_back();
  });
}

void PythonCall::run(CudaTask& task) const {
  PyStream stream{.stream = task.stream(), .sms = task.library_sms(), .gpu = task.device(), .runtime = runtime};
  call_python([&] {
    const nb::object shown = nb::cast(std::move(stream));
    const std::unique_ptr<PyStream, void (*)(PyStream*)> expires(nb::inst_ptr<PyStream>(shown),
                                                                 [](PyStream* over) { over->stream = nullptr; });
    cuda(shown, *arguments_for(*this, task, [&](const ArrayKind& kind, const Operand& operand, bool writable) {
           return kind.view(operand, writable, task.device());
         }));
  });
}

void bind_tasks(nb::module_& module, nb::class_<PyContext>& context) {
  const nb::class_<Operation> operation(module, "Operation", "Compiled code that can be submitted.");
  nb::class_<Task>(module, "Task", "A task that has been submitted. It can be dropped.")
      .def("done", &Task::done)
      .def(
          "wait",
          [](const Task& task, std::optional<double> timeout) {
            return wait_interruptibly(timeout, [&](Seconds slice) { return task.wait_for(slice); });
          },
          "timeout"_a = nb::none(), "Waits, and raises its TaskError if it has one. False if the time is up first.");
  context.def("submit", submit, "what"_a, "arguments"_a, "priority"_a = 0, "after"_a = nb::none(),
              "whole_lease"_a = false,
              "Queues a function, a Codelet, a built-in kernel or a Launch. The result is that of running all "
              "tasks in the order of their submission.");
}

}  // namespace smlease::python
