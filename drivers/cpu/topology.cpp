#include <smlease/drivers/cpu/topology.hpp>

#include <smlease/common/error.hpp>
#include <smlease/drivers/cpu/affinity.hpp>
#include <smlease/drivers/cpu/openmp.hpp>

#include <fmt/core.h>
#include <hwloc.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <string_view>
#include <system_error>
#include <vector>

namespace smlease {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap make_bitmap() { return {hwloc_bitmap_alloc(), hwloc_bitmap_free}; }

void check(int status, std::string_view action) {
  if (status == 0) return;
  throw ResourceError(fmt::format("cannot {}: {}", action, std::generic_category().message(errno)));
}

CpuSet to_set(hwloc_const_bitmap_t bitmap) {
  CpuSet cores;
  for (int core = hwloc_bitmap_first(bitmap); core >= 0; core = hwloc_bitmap_next(bitmap, core)) cores.insert(core);
  return cores;
}

Core describe_core(hwloc_obj_t thread) {
  Core core{.id = static_cast<int>(thread->os_index), .numa_node = std::max(0, hwloc_bitmap_first(thread->nodeset))};
  for (hwloc_obj_t above = thread->parent; above != nullptr; above = above->parent) {
    if (hwloc_obj_type_is_dcache(above->type) != 0) core.cache = static_cast<int>(above->logical_index);
  }
  return core;
}

std::vector<Core> ordered_cores(hwloc_topology_t topology) {
  std::multimap<int, Core> by_rank_in_core;
  hwloc_obj_t thread = nullptr;
  while ((thread = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, thread)) != nullptr) {
    const bool in_core = thread->parent->type == HWLOC_OBJ_CORE;
    by_rank_in_core.emplace(in_core ? static_cast<int>(thread->sibling_rank) : 0, describe_core(thread));
  }
  std::vector<Core> cores;
  cores.reserve(by_rank_in_core.size());
  for (const auto& [rank, core] : by_rank_in_core) cores.push_back(core);
  return cores;
}

std::string cpu_name(hwloc_topology_t topology) {
  for (hwloc_obj_t object = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, 0); object != nullptr;
       object = object->parent) {
    if (const char* model = hwloc_obj_get_info_by_name(object, "CPUModel")) return model;
  }
  return "CPU";
}

}  // namespace

Topology::Topology() {
  hwloc_topology_t topology = nullptr;
  check(hwloc_topology_init(&topology), "start hwloc");
  topology_.reset(topology, hwloc_topology_destroy);
}

Topology Topology::local() {
  Topology host;
  hwloc_topology_t topology = host.topology_.get();
  // That component moves the thread to each core in turn, to learn what Linux has already said.
  hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
  check(hwloc_topology_load(topology), "read the machine's topology");
  // Then every binding would succeed and do nothing.
  if (hwloc_topology_is_thissystem(topology) == 0) {
    throw ResourceError(
        "threads cannot be held to cores, as hwloc has been given another topology than this machine's: unset "
        "HWLOC_XMLFILE, HWLOC_SYNTHETIC and HWLOC_FSROOT, or set HWLOC_THISSYSTEM=1 if they do describe it");
  }
  const Bitmap mask = make_bitmap();
  check(hwloc_get_cpubind(topology, mask.get(), HWLOC_CPUBIND_PROCESS), "read the process's affinity mask");
  const CpuSet allowed = to_set(hwloc_topology_get_topology_cpuset(topology));
  for (const int core : detail::affinity_before_openmp(to_set(mask.get()), allowed)) hwloc_bitmap_set(mask.get(), core);
  check(hwloc_topology_restrict(topology, mask.get(), 0), "apply the process's affinity mask");
  return host;
}

Topology Topology::synthetic(const std::string& description) {
  Topology host;
  if (hwloc_topology_set_synthetic(host.topology_.get(), description.c_str()) != 0) {
    throw UsageError(fmt::format("'{}' is not a topology in hwloc's synthetic notation", description));
  }
  check(hwloc_topology_load(host.topology_.get()), "build a synthetic topology");
  return host;
}

Machine Topology::machine(std::optional<int> count, std::optional<int> quota) const {
  std::vector<Core> cores = ordered_cores(topology_.get());
  const int available = static_cast<int>(cores.size());
  const int wanted = count.value_or(std::min(available, quota.value_or(available)));
  if (wanted < 0) throw UsageError(fmt::format("the number of cores is {}, and cannot be negative", wanted));
  if (wanted > available) {
    throw ResourceError(fmt::format("{} cores were asked for, but this process may use {}", wanted, available));
  }
  cores.resize(wanted);
  return {.cpu_name = cpu_name(topology_.get()),
          .memory_bytes = hwloc_get_root_obj(topology_.get())->total_memory,
          .cores = std::move(cores)};
}

void Topology::pin(const CpuSet& cores) const {
  if (hwloc_topology_is_thissystem(topology_.get()) == 0) return;
  detail::set_thread_affinity(cores.empty() ? to_set(hwloc_topology_get_topology_cpuset(topology_.get())) : cores);
}

}  // namespace smlease
