// Solves X * transpose(L) = B in place. Rows are independent, so each warp takes 16 and goes through them from left to
// right, a panel at a time: it subtracts the part of the columns that it has solved, and then substitutes.
#include <smlease/kernels/cholesky/cuda/substitution.hpp>

#include <smlease/kernels/cholesky/cuda/checks.hpp>
#include <smlease/kernels/cholesky/cuda/products.hpp>

#include <cuda_pipeline.h>

#include <cstddef>
#include <type_traits>

namespace smlease::cholesky {
namespace {

constexpr int kWarps = 4;
constexpr int kThreads = 32 * kWarps;
constexpr int kFragmentRows = 16;

// In columns.
constexpr int kFragment = 8;
constexpr int kStage = 32;
constexpr int kPanel = 64;
constexpr unsigned kWidest = 256;  // Beyond this, cuBLAS's products gain more than their launches cost.

/// A part of a tile.
template <class T>
struct Submatrix {
  T* data;
  unsigned rows;
  unsigned cols;
  unsigned ld;

  [[nodiscard]] Submatrix part(unsigned row, unsigned col, unsigned height, unsigned width) const {
    return {data + row + std::size_t{col} * ld, height, width, ld};
  }
  [[nodiscard]] Shape shape() const { return {rows, cols, ld}; }
};

template <class T>
Submatrix<T> whole(MatrixView<T> tile) {
  const auto narrow = [](std::size_t size) { return static_cast<unsigned>(size); };
  return {tile.data(), narrow(tile.rows()), narrow(tile.cols()), narrow(tile.ld())};
}

/// A thread's part of 16 x 8 elements, as tensor cores lay them out: two neighbours in each of two rows.
struct Fragment {
  double at[2][2];

  __device__ static int row(int i = 0) { return static_cast<int>(threadIdx.x % 32 / 4) + 8 * i; }
  __device__ static int column(int j = 0) { return static_cast<int>(threadIdx.x % 4 * 2) + j; }
};

/// A row of a submatrix. Beyond the edges it repeats them, so loads need no test: what they give there reaches only
/// elements that are not stored. An address takes two instructions, which matters beside the products.
template <class T>
class Row {
 public:
  __device__ Row(Submatrix<T> matrix, unsigned row)
      : first_(reinterpret_cast<Byte*>(matrix.data + min(row, matrix.rows - 1))),
        pitch_(matrix.ld * sizeof(T)),
        last_(matrix.cols - 1),
        length_(row < matrix.rows ? matrix.cols : 0) {}

  __device__ bool has(unsigned column) const { return column < length_; }
  __device__ T& operator[](unsigned column) const {
    return *reinterpret_cast<T*>(first_ + std::size_t{min(column, last_)} * pitch_);
  }

 private:
  using Byte = std::conditional_t<std::is_const_v<T>, const char, char>;

  Byte* first_;
  unsigned pitch_;
  unsigned last_;
  unsigned length_;
};

/// A warp's rows of B. Within B, a thread reads only elements that it writes itself.
class Rows {
 public:
  __device__ Rows(Submatrix<double> b, unsigned first)
      : rows_{{b, first + Fragment::row(0)}, {b, first + Fragment::row(1)}} {}

  __device__ Fragment load(int first) const {
    const auto at = [&](int i, int j) { return __ldcg(&rows_[i][first + Fragment::column(j)]); };
    return {{{at(0, 0), at(0, 1)}, {at(1, 0), at(1, 1)}}};
  }
  __device__ void store(const Fragment& x, int first) const {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int column = first + Fragment::column(i % 2);
      if (rows_[i / 2].has(column)) rows_[i / 2][column] = x.at[i / 2][i % 2];
    }
  }

 private:
  Row<double> rows_[2];
};

/// The part of L in a panel's rows and `kStage` columns, indexed by column first. The padding avoids bank conflicts.
using Stage = double[kStage][kPanel + 2];

/// Copies the stages of one panel after another into shared memory, one ahead of their use.
class Stages {
 public:
  __device__ Stages(Submatrix<const double> l, Stage* two) : l_(l), two_(two) { copy_next(); }
  __device__ ~Stages() { __pipeline_wait_prior(0); }

  /// For all threads of the block. The stage lasts until the next call.
  __device__ const Stage& take() {
    __pipeline_wait_prior(0);
    __syncthreads();
    filling_ ^= 1;
    copy_next();
    return two_[filling_ ^ 1];
  }

 private:
  __device__ void copy_next() {
    const unsigned place = threadIdx.x % kPanel;
    const Row<const double> row(l_, row_ + place);
#pragma unroll
    for (int i = 0; i < kStage; i += kThreads / kPanel) {
      const unsigned column = i + threadIdx.x / kPanel;
      __pipeline_memcpy_async(&two_[filling_][column][place], &row[column_ + column], sizeof(double));
    }
    __pipeline_commit();
    column_ += kStage;
    if (column_ == row_ + kPanel) column_ = 0, row_ += kPanel;
  }

  Submatrix<const double> l_;
  Stage* two_;
  int filling_ = 0;
  int row_ = 0;
  int column_ = 0;
};

// x -= solved * transpose(S), for the 8 x 8 square S at that place in `l`. The order of a sum is free, so the fragment
// serves as a factor without any shuffle: its even columns first, and then the odd ones.
__device__ void subtract(Fragment& x, const Fragment& solved, const Stage& l, int row, int column) {
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+d"(x.at[0][0]), "+d"(x.at[0][1]), "+d"(x.at[1][0]), "+d"(x.at[1][1])
      : "d"(-solved.at[0][0]), "d"(-solved.at[1][0]), "d"(-solved.at[0][1]), "d"(-solved.at[1][1]),
        "d"(l[column + Fragment::column(0)][row + Fragment::row()]),
        "d"(l[column + Fragment::column(1)][row + Fragment::row()]));
#endif
}

// x = x * inverse(transpose(S)), for the triangle S at that place in `l`. The four threads of a row take turns.
// Each thread of the warp brings the reciprocal of the diagonal in one of the stage's columns.
__device__ void substitute(Fragment& x, const Stage& l, int row, int column, double reciprocal) {
  const auto triangle = [&](int i, int j) { return l[column + j][row + i]; };
  const int left = Fragment::column(0);
  const int right = Fragment::column(1);
  const double left_scale = __shfl_sync(~0U, reciprocal, column + left);
  const double right_scale = __shfl_sync(~0U, reciprocal, column + right);
#pragma unroll
  for (int turn = 0; turn < kFragment; turn += 2) {
#pragma unroll
    for (double (&pair)[2] : x.at) {
      if (left == turn) pair[0] *= left_scale, pair[1] = (pair[1] - pair[0] * triangle(right, left)) * right_scale;
      const double first = __shfl_sync(~0U, pair[0], turn / 2, 4);
      const double second = __shfl_sync(~0U, pair[1], turn / 2, 4);
      if (left <= turn) continue;
      pair[0] = pair[0] - first * triangle(left, turn) - second * triangle(left, turn + 1);
      pair[1] = pair[1] - first * triangle(right, turn) - second * triangle(right, turn + 1);
    }
  }
}

__global__ void __launch_bounds__(kThreads) solve_rows(Submatrix<const double> l, Submatrix<double> b) {
  __shared__ Stage memory[2];
  Stages stages(l, memory);
  const Rows rows(b, (blockIdx.x * kWarps + threadIdx.x / 32) * kFragmentRows);
  for (int panel = 0; panel < static_cast<int>(b.cols); panel += kPanel) {
    Fragment x[kPanel / kFragment];
    Fragment next[kStage / kFragment];
#pragma unroll
    for (int k = 0; k < kStage; k += kFragment) next[k / kFragment] = rows.load(k);
#pragma unroll
    for (int j = 0; j < kPanel; j += kFragment) x[j / kFragment] = rows.load(panel + j);

    for (int first = 0; first < panel; first += kStage) {
      // Before the barrier, or the compiler would put the loads last, where nothing hides their latency.
      Fragment solved[kStage / kFragment];
#pragma unroll
      for (int k = 0; k < kStage; k += kFragment) {
        solved[k / kFragment] = next[k / kFragment];
        next[k / kFragment] = rows.load(first + kStage + k);
      }
      const Stage& stage = stages.take();
#pragma unroll
      for (int k = 0; k < kStage; k += kFragment) {
#pragma unroll
        for (int j = 0; j < kPanel; j += kFragment) subtract(x[j / kFragment], solved[k / kFragment], stage, j, k);
      }
    }

#pragma unroll
    for (int first = 0; first < kPanel; first += kStage) {
      const Stage& stage = stages.take();
      const double reciprocal = 1 / stage[threadIdx.x % kStage][first + threadIdx.x % kStage];
#pragma unroll
      for (int k = first; k < first + kStage; k += kFragment) {
        substitute(x[k / kFragment], stage, k, k - first, reciprocal);
        rows.store(x[k / kFragment], panel + k);
#pragma unroll
        for (int j = k + kFragment; j < kPanel; j += kFragment) {
          subtract(x[j / kFragment], x[k / kFragment], stage, j, k - first);
        }
      }
    }
  }
}

void solve_by_halves(CudaTask& task, Submatrix<const double> l, Submatrix<double> b) {
  if (b.cols <= kWidest) {
    constexpr unsigned kRows = kWarps * kFragmentRows;
    solve_rows<<<(b.rows + kRows - 1) / kRows, kThreads, 0, task.stream()>>>(l, b);
    return check(cudaGetLastError());
  }
  const unsigned half = (b.cols / 2 + kPanel - 1) / kPanel * kPanel;
  const unsigned rest = b.cols - half;
  const Submatrix left = b.part(0, 0, b.rows, half);
  const Submatrix right = b.part(0, half, b.rows, rest);
  const Submatrix corner = l.part(half, 0, rest, half);
  solve_by_halves(task, l.part(0, 0, half, half), left);
  multiply(task, {.a = left.shape(), .b = corner.shape(), .c = right.shape(), .transpose_b = true, .has_company = true},
           -1, left.data, corner.data, 1, right.data);
  solve_by_halves(task, l.part(half, half, rest, rest), right);
}

}  // namespace

bool can_substitute_on_gpu() {
  cudaFuncAttributes kernel{};
  check(cudaFuncGetAttributes(&kernel, solve_rows));
  return kernel.ptxVersion >= 90;
}

void substitute_on_gpu(CudaTask& task, In l, Out b) { solve_by_halves(task, whole(l), whole(b)); }

}  // namespace smlease::cholesky
