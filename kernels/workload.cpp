#include <smlease/kernels/workload.hpp>

#include <smlease/kernels/workloads/builtin.hpp>

namespace smlease {

std::string Devices::to_string() const {
  std::string text;
  for (const DeviceKind kind : {DeviceKind::cpu, DeviceKind::cuda, DeviceKind::opencl}) {
    if (has(kind)) text.append(text.empty() ? "" : ", ").append(smlease::to_string(kind));
  }
  return text;
}

std::vector<WorkloadType> builtin_workloads() {
  using namespace kernels;
  std::vector types{axpy_type(),      gemm_type(),       chain_type(),     blas_gemm_type(), mlp_type(),
                    cholesky_type(),  stencil_type(),    spmv_type(),      cg_type(),        reduction_type(),
                    histogram_type(), arithmetic_type(), bandwidth_type(), l2_type()};
  if (const auto kokkos = kokkos_type()) types.push_back(*kokkos);
  return types;
}

}  // namespace smlease
