#include <smlease/kernels/workloads/builtin.hpp>

namespace smlease::kernels {

std::optional<WorkloadType> kokkos_type() { return std::nullopt; }

}  // namespace smlease::kernels
