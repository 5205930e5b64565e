#include <smlease/interfaces/views/eigen.hpp>

#include "interfaces/rig.hpp"

namespace smlease::testing {
namespace {

using EigenViews = Rig;

TEST_F(EigenViews, ABlockAndARowOfAMatrixAreUpdatedInPlace) {
  Eigen::MatrixXi matrix = Eigen::MatrixXi::Random(5, 4) / 4;
  Eigen::MatrixXi expected = matrix;
  expected.block(1, 1, 3, 2) *= 2;
  expected.row(4) *= -1;
  run(gpu_, [](MatrixView<int> m) { as_eigen(m) *= 2; }, read_write(eigen_handle(runtime_, matrix.block(1, 1, 3, 2))));
  run(gpu_, [](ArrayView<int> m) { as_eigen(m) *= -1; }, read_write(eigen_handle(runtime_, matrix.row(4))));
  EXPECT_TRUE(matrix == expected);
}

TEST_F(EigenViews, ARowMajorMatrixKeepsItsIndices) {
  const Eigen::Matrix<int, 2, 3, Eigen::RowMajor> matrix{{1, 2, 3}, {4, 5, 6}};
  run(
      gpu_, [](ArrayView<const int> m) { EXPECT_EQ(as_eigen(m)(1, 0), 4); }, read(eigen_handle(runtime_, matrix)))
      .wait();
}

TEST_F(EigenViews, RowsOfASparseMatrixMultiplyAVector) {
  const std::vector values{2, 3, 4};
  const std::vector columns{1, 0, 1};
  const std::vector offsets{0, 1, 3};
  const Eigen::Vector2i x(10, 1);
  const auto rows = split(runtime_.csr(2, 2, std::span{values}, std::span{columns}, std::span{offsets}), blocks(2));
  const auto y = runtime_.vector<int>(2);
  const auto multiply = [](CsrView<const int> a, VectorView<const int> from, VectorView<int> to) {
    as_eigen(to).noalias() = as_eigen(a) * as_eigen(from);
  };
  for (int i = 0; i < 2; ++i)
    run(gpu_, multiply, read(rows[i]), read(eigen_handle(runtime_, x)), write(split(y, blocks(2))[i]));
  EXPECT_EQ(contents(y), (std::vector{2, 34}));
}

}  // namespace
}  // namespace smlease::testing
