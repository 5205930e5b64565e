#include <smlease/kernels/cholesky/blas.hpp>

#include <Eigen/Cholesky>

namespace smlease::cholesky {
namespace {

using Eigen::Index;
using Stride = Eigen::OuterStride<>;

Eigen::Map<const Eigen::MatrixXd, 0, Stride> map(In a) {
  return {a.data(), Index(a.rows()), Index(a.cols()), Stride(a.ld())};
}
Eigen::Map<Eigen::MatrixXd, 0, Stride> map(Out a) {
  return {a.data(), Index(a.rows()), Index(a.cols()), Stride(a.ld())};
}

void factor(CpuTask& /*task*/, Out a, VariableView<int> status) {
  Eigen::Ref<Eigen::MatrixXd> tile = map(a);
  const Eigen::LLT<Eigen::Ref<Eigen::MatrixXd>> in_place(tile);
  *status = in_place.info() == Eigen::Success && !tile.diagonal().hasNaN() ? 0 : 1;
}

void solve(CpuTask& /*task*/, In l, Out b) {
  map(l).transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(map(b));
}

void invert(CpuTask& task, In l, Out u) {
  map(u).setIdentity();
  solve(task, l, u);
}

void solve_inverted(CpuTask& /*task*/, In u, Out b) { map(b) = map(b) * map(u).triangularView<Eigen::Upper>(); }

void add_square(CpuTask& /*task*/, Product product, In a, Out c) {
  map(c).selfadjointView<Eigen::Lower>().rankUpdate(map(a).middleRows(product.a_row, c.rows()), product.scale);
}

void add_product(CpuTask& /*task*/, Product product, In a, In b, Out c) {
  map(c).noalias() += product.scale * map(a).middleRows(product.a_row, c.rows()) *
                      map(b).middleRows(product.b_row, c.cols()).transpose();
}

void apply(CpuTask& /*task*/, Application application, In a, In x, Out y) {
  const auto in = [&](std::size_t size) { return map(x).col(0).segment(application.x_row, size); };
  const auto out = [&](std::size_t size) { return map(y).col(0).segment(application.y_row, size); };
  if (application.transposed) {
    out(a.cols()).noalias() += map(a).transpose() * in(a.rows());
  } else {
    out(a.rows()).noalias() += map(a) * in(a.cols());
  }
}

void reset(CpuTask& /*task*/, double diagonal, Out a) { map(a).setZero().diagonal().setConstant(diagonal); }

}  // namespace

constinit const Blas<CpuTask> kEigen{factor, solve, invert, solve_inverted, add_square, add_product, apply, reset};

}  // namespace smlease::cholesky
