// Built-in kernels as tasks on the application's own data. Each runs on cores, on OpenCL, and marked on CUDA, where its
// data must start at a multiple of 16 bytes.
#pragma once

#include <smlease/kernels/formulas.hpp>
#include <smlease/smlease.hpp>

#pragma GCC visibility push(default)

namespace smlease::kernels {

/// y += a x
Task axpy(const Context& context, float a, const Vector<float>& x, const Vector<float>& y,
          const TaskOptions& options = {});

/// C += alpha A transpose(B)
Task gemm(const Context& context, GemmShape shape, float alpha, const Vector<float>& a, const Vector<float>& b,
          const Vector<float>& c, const TaskOptions& options = {});

}  // namespace smlease::kernels

#pragma GCC visibility pop
