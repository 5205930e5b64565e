#pragma once

#include <smlease/contexts/lease.hpp>
#include <smlease/drivers/machine.hpp>
#include <smlease/partition/ledger.hpp>

#include <cstddef>
#include <utility>
#include <vector>

namespace smlease::detail {

// A machine has one pool of cores, one of OpenCL devices, and one of SMs for each GPU.
inline constexpr std::size_t kCorePool = 0;
inline constexpr std::size_t kOpenClPool = 1;
inline constexpr std::size_t kFirstGpuPool = 2;

[[nodiscard]] constexpr DeviceKind kind_of(std::size_t pool) {
  return pool == kCorePool ? DeviceKind::cpu : pool == kOpenClPool ? DeviceKind::opencl : DeviceKind::cuda;
}

[[nodiscard]] std::vector<Ledger> make_ledgers(const Machine& machine);

/// The amounts that a request names, by pool. Throws `ResourceError` for a core or a GPU that the machine lacks.
[[nodiscard]] std::vector<std::pair<std::size_t, Amount<Units>>> by_pool(const LeaseRequest& request, int own_gpu,
                                                                         const Machine& machine);

/// The operating system's numbers of units of the pool of cores.
[[nodiscard]] CpuSet to_cpus(const Units& units, const Machine& machine);

}  // namespace smlease::detail
