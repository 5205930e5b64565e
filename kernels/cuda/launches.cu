// Compiled twice: for the marked kernels, and for their untransformed forms.
#include <smlease/kernels/cuda/gemm.cuh>
#include <smlease/kernels/cuda/streaming.cuh>
#include <smlease/kernels/cuda/stressors.cuh>

namespace smlease::kernels::SMLEASE_VARIANT {
namespace {

constexpr int kProbeBlocksPerSm = 32;

std::size_t groups_of(std::size_t group, std::size_t count) { return (count + group - 1) / group; }

LaunchShape covering(std::size_t count, std::size_t per_block = kThreads) {
  return {.grid = groups_of(per_block, count), .block = kThreads};
}

template <class T>
KernelCall bind_fill(Noise noise, float scale, T* data, std::size_t size) {
  return bind(fill<T>, covering(size, kThreads * kFoldItems), noise, scale, data, size);
}

}  // namespace

extern const Launches kLaunches{
    .fill = bind_fill<float>,
    .fill_bf16 = bind_fill<Bf16>,
    .gemm =
        [](GemmShape s, float step, const float* a, const float* b, float* c) {
          return bind(s.m % 4 == 0 && s.n % 4 == 0 ? &gemm<4> : &gemm<1>,
                      {.grid = {groups_of(kTile, s.m), groups_of(kTile, s.n)}, .block = kThreads}, s.m, s.n, s.k, step,
                      a, b, c);
        },
    .axpy = [](const float* x, Sink y) { return bind(axpy, covering(y.size, kThreads * kAxpyItems), x, y); },
    .stencil =
        [](const float* grid, std::size_t n, Sink y) {
          const std::size_t rows = y.size / n;
          return bind(stencil, {.grid = groups_of(kThreads, n) * groups_of(kStencilRows, rows), .block = kThreads},
                      grid, n, y.first / n, rows, y.step, y.data);
        },
    .spmv = [](SparseRows matrix, const float* x,
               Sink y) { return bind(spmv, covering(y.size, kThreads / kRowThreads), matrix, x, y); },
    .reduce = [](const float* x, std::size_t size, float step,
                 float* sum) { return bind(reduce, covering(size, kThreads * kFoldItems), x, size, step, sum); },
    .histogram =
        [](const float* x, std::size_t size, float step, float* bins) {
          return bind(histogram, covering(size, kThreads * kFoldItems), x, size, step, bins);
        },
    .gather = [](const float* x, std::size_t size, std::uint32_t reads,
                 Sink y) { return bind(gather_sums, covering(y.size), x, size, reads, y); },
    .arithmetic =
        [](const float* x, std::uint32_t rounds, bool yields, Sink y) {
          return bind(yields ? &arithmetic<true> : &arithmetic<false>, covering(y.size), x, rounds, y);
        },
    .probe = [](int sm_count, float* seen,
                std::size_t size) { return bind(probe, covering(sm_count * kProbeBlocksPerSm, 1), seen, size); },
};

}  // namespace smlease::kernels::SMLEASE_VARIANT
