// Handles over Eigen's dense objects, and Eigen's maps over views. Only those who include this need Eigen.
#pragma once

#include <smlease/interfaces/registry.hpp>

#include <Eigen/Core>
#include <Eigen/SparseCore>

#include <cstddef>
#include <string>
#include <type_traits>
#include <utility>

#pragma GCC visibility push(default)

namespace smlease {

namespace detail {

template <class T, class Plain>
using ConstLike = std::conditional_t<std::is_const_v<T>, const Plain, Plain>;

template <class T>
using EigenMatrix = ConstLike<T, Eigen::MatrixX<std::remove_const_t<T>>>;

}  // namespace detail

/// Over a matrix, map or block, which must not be resized meanwhile. A vector gives a `Vector`, anything else a
/// `Matrix` if it is column-major and an `Array` if not. A stride between neighbours also makes it an `Array`.
template <class Dense>
[[nodiscard]] auto eigen_handle(const Registry& registry, Dense&& dense, std::string name = {}) {
  using Type = std::remove_cvref_t<Dense>;
  static_assert(std::is_lvalue_reference_v<Dense> || !std::is_base_of_v<Eigen::PlainObjectBase<Type>, Type>,
                "a temporary matrix would be gone before its handle");
  const auto size = [](Eigen::Index index) { return static_cast<std::size_t>(index); };
  if constexpr (Type::InnerStrideAtCompileTime == 1 && Type::IsVectorAtCompileTime) {
    return registry.vector(std::span(dense.data(), size(dense.size())), std::move(name));
  } else if constexpr (Type::InnerStrideAtCompileTime == 1 && !Type::IsRowMajor) {
    return registry.matrix(dense.data(), size(dense.rows()), size(dense.cols()), size(dense.outerStride()),
                           std::move(name));
  } else {
    return registry.array(dense.data(), {size(dense.rows()), size(dense.cols())},
                          {size(dense.rowStride()), size(dense.colStride())}, std::move(name));
  }
}

template <class T>
[[nodiscard]] auto as_eigen(const VectorView<T>& view) {
  return Eigen::Map<detail::ConstLike<T, Eigen::VectorX<std::remove_const_t<T>>>>(view.data(), view.size());
}

template <class T>
[[nodiscard]] auto as_eigen(const MatrixView<T>& view) {
  using Stride = Eigen::OuterStride<>;
  return Eigen::Map<detail::EigenMatrix<T>, 0, Stride>(view.data(), view.rows(), view.cols(), Stride(view.ld()));
}

/// Throws `UsageError` unless it has two axes.
template <class T>
[[nodiscard]] auto as_eigen(const ArrayView<T>& view) {
  if (view.rank() != 2) throw UsageError("an array of " + std::to_string(view.rank()) + " axes is not a matrix");
  using Stride = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;
  return Eigen::Map<detail::EigenMatrix<T>, 0, Stride>(view.data(), view.extent(0), view.extent(1),
                                                       Stride(view.stride(1), view.stride(0)));
}

/// For reading.
template <class T, class I>
[[nodiscard]] auto as_eigen(const CsrView<T, I>& view) {
  using Sparse = Eigen::SparseMatrix<std::remove_const_t<T>, Eigen::RowMajor, std::remove_const_t<I>>;
  return Eigen::Map<const Sparse>(view.rows(), view.cols(), view.values().size(), view.offsets().data(),
                                  view.columns().data(), view.values().data());
}

/// Eigen has no such type.
template <class T, class I>
void as_eigen(const BcsrView<T, I>& view) = delete;

}  // namespace smlease

#pragma GCC visibility pop
