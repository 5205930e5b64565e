#include <smlease/experiments/command/listings.hpp>

#include <smlease/experiments/input/program_reader.hpp>
#include <smlease/experiments/results/table.hpp>
#include <smlease/experiments/run/placement.hpp>
#include <smlease/experiments/studies/study.hpp>

#include <fmt/format.h>

#include <map>
#include <vector>

namespace smlease::experiments {
namespace {

std::string gibibytes(std::size_t bytes) { return fmt::format("{:.1f} GiB", static_cast<double>(bytes) / 0x1p30); }

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string describe_groups(const DeviceInfo& gpu) {
  std::vector<std::string> groups;
  std::vector<int> sizes;
  for (const SmSet& group : gpu.groups) {
    groups.push_back(group.to_string());
    sizes.push_back(group.back() + 1);
  }
  return fmt::format(
      "  SM groups: {}\n  leases for marked kernels: any size from 1 to {}\n  leases for library kernels: {}\n",
      fmt::join(groups, " "), gpu.sm_count, fmt::join(sizes, " "));
}

std::string describe_parameters(const std::vector<Parameter>& parameters) {
  std::string text;
  for (const Parameter& parameter : parameters) {
    const std::string setting = parameter.name + ": " + smlease::to_string(parameter.fallback);
    text += fmt::format("      {:<20} {}", setting, parameter.help);
    if (!parameter.choices.empty()) text += fmt::format(" ({})", fmt::join(parameter.choices, ", "));
    if (parameter.fallback_without_gpu) text += fmt::format(" (without a GPU: {})", *parameter.fallback_without_gpu);
    text += "\n";
  }
  return text;
}

template <class Type>
std::string describe_entries(const Catalog::Entries<Type>& entries) {
  std::string text;
  for (const auto& entry : entries) {
    text += "  " + entry->name;
    if constexpr (requires { entry->devices; }) text += fmt::format(" [{}]", entry->devices.to_string());
    text += fmt::format(": {}\n{}", entry->help, describe_parameters(entry->parameters));
  }
  return text;
}

std::string describe_traces(const Scenario& scenario) {
  std::string text;
  for (const Tenant* tenant : traced_tenants(scenario)) {
    const ArrivalTrace& trace = *tenant->arrivals.trace;
    text += fmt::format("\nThe trace of {} has {} over {:.6g} s{}.\n  Read: {}.\n", tenant->name,
                        counted(trace.times.size(), "arrival"), trace.times.back(),
                        tenant->arrivals.load > 0 ? ", before it is scaled to its load" : "", trace.reading);
    if (!trace.omission.empty()) text += fmt::format("  {}.\n", trace.omission);
  }
  return text;
}

}  // namespace

std::string machine_line(const Machine& machine) {
  std::string line;
  for (const DeviceInfo& gpu : machine.gpus) line += fmt::format("{} ({} SMs), ", gpu.name, gpu.sm_count);
  return line + counted(machine.cores.size(), "core") + (machine.gpus.empty() ? ", no CUDA GPU" : "");
}

std::string describe_machine(const Machine& machine) {
  std::string text = fmt::format("CPU: {}, {}, {}\n", machine.cpu_name, counted(machine.cores.size(), "core"),
                                 gibibytes(machine.memory_bytes));
  std::map<int, CpuSet> nodes;
  for (const Core& core : machine.cores) nodes[core.numa_node].insert(core.id);
  for (const auto& [node, cores] : nodes) text += fmt::format("  NUMA node {}: cores {}\n", node, cores.to_string());
  for (std::size_t i = 0; i < machine.gpus.size(); ++i) {
    const DeviceInfo& gpu = machine.gpus[i];
    text += fmt::format("GPU {}: {}, {} SMs, {}, {}\n{}", i, gpu.name, gpu.sm_count, gibibytes(gpu.memory_bytes),
                        gpu.driver, describe_groups(gpu));
  }
  if (machine.gpus.empty()) {
    const std::string advice = "if you have one, check nvidia-smi and CUDA_VISIBLE_DEVICES";
    text += fmt::format("GPU: none; {}\n", machine.gpu_problem.empty() ? advice : machine.gpu_problem);
  }
  for (std::size_t i = 0; i < machine.opencl.size(); ++i) {
    const DeviceInfo& device = machine.opencl[i];
    text += fmt::format("OpenCL {}: {}, {}, {}\n", i, device.name, gibibytes(device.memory_bytes), device.driver);
  }
  if (machine.opencl.empty()) text += "OpenCL: no devices\n";
  return text;
}

std::string describe_catalog(const Catalog& catalog) {
  return "Workloads\n" + describe_entries(catalog.workloads()) + describe_entries(program_types()) + "\nPolicies\n" +
         describe_entries(catalog.policies()) + "\nHypervisors\n" + describe_entries(catalog.hypervisors()) +
         (catalog.sharing_policies().empty() ? ""
                                             : "\nSharing policies\n" + describe_entries(catalog.sharing_policies()));
}

std::string describe_plan(const Scenario& scenario, const Machine& machine) {
  const Point& first = scenario.points.at(0);
  std::vector<Cells> cells{{"sharing", "tenant", "devices", "cores", "SMs", "note"}};
  for (const Trial& trial : first.trials) {
    const TrialPlacement plan = place_here(trial, machine);
    if (plan.not_run) cells.push_back({trial.label, "", "", "", "", "not run: " + *plan.not_run});
    for (std::size_t i = 0; i < trial.tenants.size() && !plan.not_run; ++i) {
      const Placement& placement = plan.tenants[i];
      cells.push_back({i == 0 ? trial.label : "", trial.tenants[i].name, placement.devices.to_string(),
                       placement.cpus.to_string(), placement.devices.cuda ? placement.sms.to_string() : "",
                       trial.sharing == Sharing::policy
                           ? "as the policy decides"
                           : std::string(placement.lends ? "lends " : "") + (placement.borrows ? "borrows" : "")});
    }
  }
  return fmt::format("{} is valid: {}, {}, on {}\n\n{}{}{}", scenario.name, counted(scenario.points.size(), "point"),
                     counted(count_runs(scenario.points, machine), "run"), machine_line(machine),
                     first.values.empty() ? "" : "At " + first.to_string() + ":\n",
                     format_table(cells, cells[0].size()), describe_traces(scenario));
}

}  // namespace smlease::experiments
