#pragma once

#include <smlease/drivers/cuda/queue.hpp>
#include <smlease/kernels/formulas.hpp>

#include <cstdint>

#pragma GCC visibility push(default)

namespace smlease::kernels {

/// Of a cuBLAS product. The data are `Bf16` for the first and `float` for the others; sums are fp32.
enum class Precision : std::uint8_t { bf16, tf32, fp32 };

/// C += step * A * transpose(B), as `GemmShape` describes them.
void blas_accumulate(cublasHandle_t handle, Precision precision, GemmShape shape, float step, const void* a,
                     const void* b, void* c);

/// Y = scale * transpose(W) * X, where W is `width` square and X and Y have `columns` columns.
void blas_layer(cublasHandle_t handle, Precision precision, std::size_t width, std::size_t columns, float scale,
                const void* w, const void* x, void* y);

}  // namespace smlease::kernels

#pragma GCC visibility pop
