#pragma once

#include <smlease/kernels/workload.hpp>

namespace smlease::kernels {

[[nodiscard]] WorkloadType axpy_type();
[[nodiscard]] WorkloadType gemm_type();
[[nodiscard]] WorkloadType chain_type();
[[nodiscard]] WorkloadType blas_gemm_type();
[[nodiscard]] WorkloadType mlp_type();
[[nodiscard]] WorkloadType cholesky_type();
[[nodiscard]] WorkloadType stencil_type();
[[nodiscard]] WorkloadType spmv_type();
[[nodiscard]] WorkloadType cg_type();
[[nodiscard]] WorkloadType reduction_type();
[[nodiscard]] WorkloadType histogram_type();
[[nodiscard]] WorkloadType arithmetic_type();
[[nodiscard]] WorkloadType bandwidth_type();
[[nodiscard]] WorkloadType l2_type();
/// None in a build without Kokkos.
[[nodiscard]] std::optional<WorkloadType> kokkos_type();

}  // namespace smlease::kernels
