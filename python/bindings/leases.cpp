// The records that describe machines, leases, unfinished tasks and what hypervisors see.
#include "bindings.hpp"

#include <fmt/core.h>

namespace smlease::python {
namespace {

template <class Record, class Set>
auto members_of(Set Record::* field) {
  return [field](const Record& record) { return (record.*field).members(); };
}

template <class Items, class Convert>
auto each(const Items& items, Convert convert) {
  std::vector<std::decay_t<std::invoke_result_t<Convert, typename Items::value_type>>> converted;
  converted.reserve(items.size());
  for (const auto& item : items) converted.push_back(std::invoke(convert, item));
  return converted;
}

class PythonHypervisor final : public Hypervisor {
 public:
  explicit PythonHypervisor(std::shared_ptr<nb::object> decide) : decide_(std::move(decide)) {}

  std::vector<int> decide(const Situation& situation) override {
    std::vector<int> units;
    call_python([&] {
      const nb::object answer = (*decide_)(Situation(situation));
      if (nb::try_cast(answer, units)) return;
      throw UsageError(fmt::format("a hypervisor returns a list of whole numbers, not {}", nb::repr(answer).c_str()));
    });
    return units;
  }

 private:
  std::shared_ptr<nb::object> decide_;
};

void bind_machine(nb::module_& module) {
  nb::class_<DeviceInfo>(module, "Device")
      .def_ro("name", &DeviceInfo::name)
      .def_ro("driver", &DeviceInfo::driver)
      .def_ro("memory_bytes", &DeviceInfo::memory_bytes)
      .def_ro("sm_count", &DeviceInfo::sm_count)
      .def_prop_ro(
          "groups", [](const DeviceInfo& device) { return each(device.groups, &SmSet::members); },
          "The sets of SMs of which streams get whole ones.");
  nb::class_<Machine>(module, "Machine")
      .def_ro("cpu_name", &Machine::cpu_name)
      .def_ro("memory_bytes", &Machine::memory_bytes)
      .def_prop_ro("cpus", [](const Machine& machine) { return each(machine.cores, &Core::id); })
      .def_ro("gpus", &Machine::gpus)
      .def_ro("opencl", &Machine::opencl);
}

void bind_backlog(nb::module_& module) {
  nb::class_<UnfinishedTask>(module, "UnfinishedTask")
      .def_ro("name", &UnfinishedTask::name)
      .def_ro("context", &UnfinishedTask::context)
      .def_prop_ro("state", [](const UnfinishedTask& task) { return std::string(to_string(task.state)); })
      .def_ro("cause", &UnfinishedTask::cause)
      .def_ro("waits_for", &UnfinishedTask::waits_for, "The position in the list of a task that is in its way.")
      .def_ro("handle", &UnfinishedTask::handle, "The one through which it waits, if any.");
  nb::class_<Backlog>(module, "Backlog", "The tasks that had not finished when somebody asked. Print it.")
      .def_ro("unfinished", &Backlog::unfinished)
      .def_ro("tasks", &Backlog::tasks, "Some of them, root causes first.")
      .def("__repr__", &Backlog::to_string);
}

void bind_situation(nb::module_& module) {
  nb::class_<Observation>(module, "Observation", "One context during the last period. Times are in seconds.")
      .def_ro("name", &Observation::name)
      .def_ro("held", &Observation::held)
      .def_ro("min", &Observation::min)
      .def_ro("max", &Observation::max)
      .def_ro("weight", &Observation::weight)
      .def_ro("latency_target", &Observation::latency_target)
      .def_ro("unfinished", &Observation::unfinished)
      .def_ro("queued", &Observation::queued, "Requests that wait to be submitted.")
      .def_ro("waiting", &Observation::waiting, "It has work that more units would take on.")
      .def_ro("busy", &Observation::busy, "The share of its units' time that went into its tasks.")
      .def_ro("throughput", &Observation::throughput)
      .def_ro("latencies", &Observation::latencies)
      .def_ro("seconds", &Observation::seconds, "The time of a task by number of units, once that is known.");
  nb::class_<Situation>(module, "Situation", "What a hypervisor is given to divide one resource.")
      .def_prop_ro("resource", [](const Situation& s) { return s.resource == Resource::cpus ? "cpus" : "sms"; })
      .def_ro("period", &Situation::period)
      .def_ro("total", &Situation::total)
      .def_ro("step", &Situation::step)
      .def_ro("contexts", &Situation::contexts);
}

}  // namespace

std::unique_ptr<Hypervisor> python_hypervisor(std::shared_ptr<nb::object> decide) {
  return std::make_unique<PythonHypervisor>(std::move(decide));
}

void bind_leases(nb::module_& module) {
  bind_machine(module);
  bind_backlog(module);
  bind_situation(module);
  nb::class_<Lease>(module, "Lease", "What a context held when it was asked.")
      .def_prop_ro("cpus", members_of(&Lease::cpus))
      .def_prop_ro("opencl", members_of(&Lease::opencl))
      .def_ro("gpu", &Lease::gpu)
      .def_prop_ro("sms", members_of<Lease, SmSet>(&Lease::sms))
      .def_prop_ro("library_sms", members_of<Lease, SmSet>(&Lease::library_sms), "The part that a stream gets.")
      .def_prop_ro("loan", members_of<Lease, SmSet>(&Lease::loan), "The SMs that it has borrowed besides.")
      .def_ro("overlaps", &Lease::overlaps, "The other processes that hold some of its cores or SMs too.")
      .def("__repr__", [](const Lease& lease) { return fmt::format("<Lease of {}>", lease.to_string()); });
  nb::class_<ContextStats>(module, "Stats", "A context's figures since it was made.")
      .def_ro("submitted", &ContextStats::submitted)
      .def_ro("finished", &ContextStats::finished)
      .def_ro("ready", &ContextStats::ready)
      .def_ro("dropped_blocks", &ContextStats::dropped_blocks)
      .def_prop_ro(
          "reclaim_delays",
          [](const ContextStats& s) { return each(s.reclaims, [](const Reclaim& r) { return r.delay.count(); }); },
          "The seconds that it took to leave each loan that was called back.");
  nb::class_<Change>(module, "Change", "A resize that has been ordered. It may be dropped.")
      .def("done", &Change::done, WithoutGil())
      .def(
          "wait",
          [](const Change& change, std::optional<double> timeout) {
            return wait_interruptibly(timeout, [&](Seconds slice) { return change.wait_for(slice); });
          },
          nb::arg("timeout") = nb::none(), "Waits until the old holders have left. False if the time is up first.");
}

}  // namespace smlease::python
