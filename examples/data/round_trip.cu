// Each layout goes from every memory to every other. Kernels check the values that arrive, and negate them.
#include "everywhere.hpp"

#include <smlease/partition/cuda/kernel.cuh>

#include <array>
#include <cstdio>

namespace sl = smlease;

namespace {

/// A table of ints, whose k-th is to be `first + k * step`. It is then multiplied by `sign`.
struct Check {
  int* data;
  sl::Address address;
  struct Numbers {
    int rows, cols, row_stride, col_stride, first, step, sign;
  } numbers;
};

SMLEASE_HOST_DEVICE void apply(int* data, Check::Numbers n, int k, int* mismatch) {
  int& element = data[k % n.rows * n.row_stride + k / n.rows * n.col_stride];
  if (element != n.first + k * n.step) *mismatch = 1;
  if (n.sign < 0) element = -element;
}

__global__ void check_kernel(SMLEASE_KERNEL_ARGS, int* data, Check::Numbers numbers, int* mismatch) {
  SMLEASE_BEGIN
  apply(data, numbers, static_cast<int>(blockIdx.x), mismatch);
  SMLEASE_END
}

const sl::OpenClProgram program{R"(
typedef struct { int rows, cols, row_stride, col_stride, first, step, sign; } Numbers;
__kernel void check(__global int* data, Numbers n, __global int* mismatch) {
  const int k = get_global_id(0);
  __global int* element = data + k % n.rows * n.row_stride + k / n.rows * n.col_stride;
  if (*element != n.first + k * n.step) *mismatch = 1;
  if (n.sign < 0) *element = -*element;
})"};

// What to check for each layout: values that are multiples of the factor, and the patterns of diagonal matrices.

Check values(const auto& view, std::size_t rows, std::size_t cols, std::size_t row_stride, std::size_t col_stride,
             int factor) {
  return {view.data(), view.address(), {int(rows), int(cols), int(row_stride), int(col_stride), factor, factor, -1}};
}
Check indices(sl::VectorView<const int> v) {
  return {const_cast<int*>(v.data()), v.address(), {int(v.size()), 1, 1, 0, 0, 1, 1}};
}

using Checks = std::vector<Check>;
Checks checks(sl::VariableView<int> v, int factor) { return {values(v, 1, 1, 0, 0, factor)}; }
Checks checks(sl::VectorView<int> v, int factor) { return {values(v, v.size(), 1, 1, 0, factor)}; }
Checks checks(sl::MatrixView<int> m, int factor) { return {values(m, m.rows(), m.cols(), 1, m.ld(), factor)}; }
Checks checks(sl::ArrayView<int> a, int factor) {
  return {values(a, a.extent(0), a.extent(1), a.stride(0), a.stride(1), factor)};
}
Checks checks(const sl::CsrView<int>& a, int factor) {
  return {checks(a.values(), factor)[0], indices(a.columns()), indices(a.offsets())};
}
Checks checks(sl::CooView<int> a, int factor) {
  return {checks(a.values(), factor)[0], indices(a.row_indices()), indices(a.columns())};
}
Checks checks(sl::TokenView /*token*/, int /*factor*/) { return {}; }

// Scratch memory ends with its task, so the task itself clears the flag and copies it out.
void with_flag(const sl::DeviceTask& t, sl::VariableView<int> flag, int* report, const auto& launch) {
  t.queue().copy({.direction = sl::Direction::to_device, .to = flag.address(), .from = {report}, .width = sizeof(int)});
  launch();
  t.queue().copy({.direction = sl::Direction::to_host, .to = {report}, .from = flag.address(), .width = sizeof(int)});
}

template <class View>
void on_cpu(sl::CpuTask& /*t*/, View view, int factor, sl::VariableView<int> flag, int* report) {
  *flag = *report;
  for (const Check& c : checks(view, factor)) {
    for (int k = 0; k < c.numbers.rows * c.numbers.cols; ++k) apply(c.data, c.numbers, k, flag.data());
  }
  *report = *flag;
}

template <class View>
void on_cuda(sl::CudaTask& t, View view, int factor, sl::VariableView<int> flag, int* report) {
  with_flag(t, flag, report, [&] {
    for (const Check& c : checks(view, factor)) {
      t.launch(check_kernel, {.grid = c.numbers.rows * c.numbers.cols, .block = 1}, c.data, c.numbers, flag.data());
    }
  });
}

template <class View>
void on_opencl(sl::OpenClTask& t, View view, int factor, sl::VariableView<int> flag, int* report) {
  with_flag(t, flag, report, [&] {
    for (const Check& c : checks(view, factor)) {
      t.launch(program, "check", {.global = c.numbers.rows * c.numbers.cols}, c.address, c.numbers, flag);
    }
  });
}

class Tour {
 public:
  explicit Tour(const sl::Runtime& runtime)
      : contexts_(one_context_for_each_memory(runtime)), flag_(runtime.variable<int>()) {}

  /// The values start as multiples of 42. At the end, each device must notice a wrong factor.
  template <class H>
  void take(const char* layout, const H& handle) {
    using View = typename H::View;
    const sl::Codelet negate{"negate", sl::on_cpu(on_cpu<View>), sl::on_cuda(on_cuda<View>),
                             sl::on_opencl(on_opencl<View>)};
    int sign = -1;
    const auto mismatches = [&](const sl::Context& context, int factor) {
      int report = 0;
      context.submit(negate, sl::read_write(handle), (sign = -sign) * factor, sl::scratch(flag_), &report).wait();
      return report != 0;
    };
    bool right = true;
    for (const sl::Context& from : contexts_) {
      for (const sl::Context& to : contexts_) right &= !mismatches(from, 42) && !mismatches(to, 42);
    }
    for (const sl::Context& context : contexts_) right &= mismatches(context, 41) == (handle.bytes() > 0);
    right &= !mismatches(contexts_.front(), 42);
    std::printf("%-8s through %zu memories: %s\n", layout, contexts_.size(), right ? "right" : "WRONG");
    right_ &= right;
  }

  [[nodiscard]] bool right() const { return right_; }

 private:
  std::vector<sl::Context> contexts_;
  sl::Variable<int> flag_;
  bool right_ = true;
};

}  // namespace

int main() {
  const sl::Runtime runtime{{.opencl_on_cuda_gpus = true}};
  Tour tour(runtime);
  int answer = 42;
  tour.take("variable", runtime.variable(answer));

  std::array<int, 64> memory{};
  const auto table = [&](int rows, int cols, int row_stride, int col_stride) {
    for (int k = 0; k < rows * cols; ++k) memory.at(k % rows * row_stride + k / rows * col_stride) = 42 * (k + 1);
    return memory.data();
  };
  const auto list = [&](int size) { return std::span(table(size, 1, 1, 0), size); };
  static constexpr std::array kCounting{0, 1, 2, 3, 4};
  const std::span<const int> offsets = kCounting;
  const auto diagonal = offsets.first(4);

  tour.take("vector", runtime.vector(list(9)));
  tour.take("matrix", runtime.matrix(table(3, 4, 1, 5), 3, 4, 5));
  tour.take("array", runtime.array(table(3, 4, 11, 2), {3, 4}, {11, 2}));
  tour.take("CSR", runtime.csr(4, 4, list(4), diagonal, offsets));
  tour.take("BCSR", runtime.bcsr(8, 12, 2, 3, list(24), diagonal, offsets));
  tour.take("COO", runtime.coo(4, 4, list(4), diagonal, diagonal));
  tour.take("token", runtime.token());
  return tour.right() ? 0 : 1;
}
