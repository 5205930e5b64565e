// The steps of the conjugate gradient method on one block of rows.
#pragma once

#include <smlease/smlease.hpp>

#include <cstddef>

namespace smlease::cg {

using In = VectorView<const double>;
using Out = VectorView<double>;
using Indices = VectorView<const int>;

/// A dot product stays on the device as one term for each block. A step writes its block's term, and reads them all.
using Terms = In;
using Term = Out;

/// The quotient of two dot products, or 0 once the solution is exact.
SMLEASE_HOST_DEVICE inline double quotient(Terms dividend, Terms divisor) {
  double above = 0;
  double below = 0;
  for (std::size_t i = 0; i < dividend.size(); ++i) above += dividend[i], below += divisor[i];
  return below == 0 ? 0 : above / below;
}

/// The bodies for one kind of worker.
template <class TaskKind>
struct Steps {
  /// x = 0, r = p = b, rr = r . r
  void (*start)(TaskKind&, In b, Out x, Out r, Out p, Term rr);

  /// q = A p, pq = p . q. The block's compressed rows begin at row `first`, and `p` is the whole vector.
  void (*multiply)(TaskKind&, Indices offsets, Indices columns, In values, std::size_t first, In p, Out q, Term pq);

  /// With alpha = rr / pq: x += alpha p, r -= alpha q, next_rr = r . r
  void (*advance)(TaskKind&, Terms rr, Terms pq, In p, In q, Out x, Out r, Term next_rr);

  /// p = r + (next_rr / rr) p
  void (*redirect)(TaskKind&, Terms next_rr, Terms rr, In r, Out p);
};

extern const Steps<CpuTask> kCpuSteps;
extern const Steps<OpenClTask> kOpenClSteps;  ///< The device must have fp64.
extern const Steps<CudaTask> kCudaSteps;      ///< Null in a build without CUDA.

}  // namespace smlease::cg
