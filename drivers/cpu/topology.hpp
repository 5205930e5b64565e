#pragma once

#include <smlease/drivers/machine.hpp>
#include <smlease/partition/index_set.hpp>

#include <memory>
#include <optional>
#include <string>

struct hwloc_topology;

namespace smlease {

/// The processors and memory of a host. Copies share their state, and any thread may call any member.
class Topology {
 public:
  /// This host, within the process's affinity mask as it was before OpenMP narrowed it.
  [[nodiscard]] static Topology local();

  /// A host in hwloc's synthetic notation, such as "package:2 l3:1 core:16 pu:2". Pinning to it does nothing.
  [[nodiscard]] static Topology synthetic(const std::string& description);

  /// The host with `count` of its cores: by default all, up to `quota`. Neighbours come together, and no physical core
  /// gives a second hardware thread until each has given one. Throws `ResourceError` if there are too few.
  [[nodiscard]] Machine machine(std::optional<int> count = {}, std::optional<int> quota = {}) const;

  /// Holds the calling thread to `cores`, or to the whole topology if that is empty. Throws `ResourceError` if the
  /// operating system refuses.
  void pin(const CpuSet& cores) const;

 private:
  Topology();

  std::shared_ptr<hwloc_topology> topology_;
};

}  // namespace smlease
