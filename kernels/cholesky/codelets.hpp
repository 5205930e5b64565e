#pragma once

#include <smlease/contexts/codelet.hpp>
#include <smlease/kernels/cholesky/blas.hpp>

#pragma GCC visibility push(default)

namespace smlease::cholesky {

inline constexpr Kinds kAnyKind = bit(DeviceKind::cpu) | bit(DeviceKind::cuda);

/// The operations of `Blas`, with bodies only for some kinds of worker.
struct Codelets {
  explicit Codelets(Kinds kinds);

  Codelet<Out, VariableView<int>> factor;
  Codelet<In, Out> solve;
  Codelet<In, Out> invert;
  Codelet<In, Out> solve_inverted;
  Codelet<Product, In, Out> add_square;
  Codelet<Product, In, In, Out> add_product;
  Codelet<Application, In, In, Out> apply;
  Codelet<double, Out> reset;

 private:
  Codelets(const Blas<CpuTask>& cpu, const Blas<CudaTask>& cuda);
};

}  // namespace smlease::cholesky

#pragma GCC visibility pop
