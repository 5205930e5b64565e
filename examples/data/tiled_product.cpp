// C = A B in uneven tiles of column-major matrices with padding, shared out among all the machine's workers.
#include "tiled_product.hpp"

#include <smlease/interfaces/views/eigen.hpp>

#include <cstdio>

namespace sl = smlease;

namespace {

void multiply_on_cpu(sl::CpuTask& /*t*/, Input a, Input b, Output c) {
  sl::as_eigen(c) = sl::as_eigen(a).lazyProduct(sl::as_eigen(b));
}

void multiply_on_opencl(sl::OpenClTask& t, Input a, Input b, Output c) {
  static const sl::OpenClProgram program{R"(
__kernel void multiply(ulong inner, __global const float* a, ulong lda, __global const float* b, ulong ldb,
                       __global float* c, ulong ldc) {
  const size_t row = get_global_id(0), col = get_global_id(1);
  float sum = 0;
  for (ulong k = 0; k < inner; ++k) sum += a[row + k * lda] * b[k + col * ldb];
  c[row + col * ldc] = sum;
})"};
  t.launch(program, "multiply", {.global = {c.rows(), c.cols()}}, a.cols(), a, a.ld(), b, b.ld(), c, c.ld());
}

}  // namespace

int main() {
  const sl::Codelet multiply{"multiply", sl::on_cpu(multiply_on_cpu), sl::on_cuda(multiply_on_cuda),
                             sl::on_opencl(multiply_on_opencl)};
  const sl::Runtime runtime{{.opencl_on_cuda_gpus = true}};
  sl::ContextOptions options{.cpus = sl::all, .opencl = sl::all};
  if (!runtime.machine().gpus.empty()) options.sms = sl::all;
  const sl::Context context = runtime.context(options);
  const std::vector<sl::Worker> workers = context.workers();

  constexpr int kRows = 301;
  constexpr int kInner = 130;
  constexpr int kCols = 203;
  constexpr int kPadding = 5;
  const Eigen::MatrixXf a = Eigen::MatrixXf::Random(kRows + kPadding, kInner);
  const Eigen::MatrixXf b = Eigen::MatrixXf::Random(kInner + kPadding, kCols);
  Eigen::MatrixXf c = Eigen::MatrixXf::Ones(kRows + kPadding, kCols);
  Eigen::MatrixXf expected = c;
  expected.topRows(kRows) = a.topRows(kRows).lazyProduct(b.topRows(kInner));
  {
    const sl::Cut cut = sl::tiles(40);
    const auto rows = sl::split(sl::eigen_handle(runtime, a.topRows(kRows)), cut);
    const auto columns = sl::split(sl::eigen_handle(runtime, b.topRows(kInner)), sl::Cut(), cut);
    const auto tiles = sl::split(sl::eigen_handle(runtime, c.topRows(kRows)), cut, cut);
    std::size_t turn = 0;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      for (std::size_t j = 0; j < columns.size(); ++j) {
        context.submit({.worker = workers[turn++ % workers.size()].id}, multiply, sl::read(rows[i]),
                       sl::read(columns[j]), sl::write(tiles(i, j)));
      }
    }
    context.wait();
  }
  const float error = (c - expected).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
  std::printf("on %s: the largest error is %g\n", context.lease().to_string().c_str(), error);
  return error < 1e-4F ? 0 : 1;
}
