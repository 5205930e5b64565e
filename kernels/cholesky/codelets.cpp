#include <smlease/kernels/cholesky/codelets.hpp>

namespace smlease::cholesky {

Codelets::Codelets(Kinds kinds)
    : Codelets((kinds & bit(DeviceKind::cpu)) != 0 ? kEigen : Blas<CpuTask>{},
               (kinds & bit(DeviceKind::cuda)) != 0 ? kCuda : Blas<CudaTask>{}) {}

Codelets::Codelets(const Blas<CpuTask>& cpu, const Blas<CudaTask>& cuda)
    : factor("dpotrf", on_cpu(cpu.factor), on_cuda(cuda.factor)),
      solve("dtrsm", on_cpu(cpu.solve), on_cuda(cuda.solve)),
      invert("dtrtri", on_cpu(cpu.invert), on_cuda(cuda.invert)),
      solve_inverted("dtrmm", on_cpu(cpu.solve_inverted), on_cuda(cuda.solve_inverted)),
      add_square("dsyrk", on_cpu(cpu.add_square), on_cuda(cuda.add_square)),
      add_product("dgemm", on_cpu(cpu.add_product), on_cuda(cuda.add_product)),
      apply("dgemv", on_cpu(cpu.apply), on_cuda(cuda.apply)),
      reset("dlaset", on_cpu(cpu.reset), on_cuda(cuda.reset)) {}

}  // namespace smlease::cholesky
