#pragma once

#include <smlease/interfaces/layouts/matrix.hpp>
#include <smlease/interfaces/layouts/variable.hpp>
#include <smlease/interfaces/layouts/vector.hpp>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>

namespace smlease {

/// Makes handles, over the application's memory or without any. One without has no contents until it is written, and
/// takes memory only where it is used. The name is for error messages.
class Registry {
 public:
  template <class H>
  [[nodiscard]] H handle(Layout layout, std::string name = {}) const {
    return H(store_, std::move(layout), std::move(name));
  }

  template <class T>
  [[nodiscard]] Variable<T> variable(T& value, std::string name = {}) const {
    return handle<Variable<T>>(Variable<T>::layout(&value), std::move(name));
  }
  template <class T>
  [[nodiscard]] Variable<T> variable() const {
    return handle<Variable<T>>(Variable<T>::layout(nullptr));
  }

  template <class T, std::size_t Extent>
  [[nodiscard]] Vector<T> vector(std::span<T, Extent> elements, std::string name = {}) const {
    return handle<Vector<T>>(Vector<T>::layout(elements.data(), elements.size()), std::move(name));
  }
  template <class T>
  [[nodiscard]] Vector<T> vector(std::size_t size, std::string name = {}) const {
    return handle<Vector<T>>(Vector<T>::layout(nullptr, size), std::move(name));
  }

  /// Column-major, with columns that start `ld` elements apart. What lies between them is never touched.
  template <class T>
  [[nodiscard]] Matrix<T> matrix(T* elements, std::size_t rows, std::size_t cols, std::size_t ld,
                                 std::string name = {}) const {
    return handle<Matrix<T>>(Matrix<T>::layout(elements, rows, cols, ld), std::move(name));
  }
  template <class T>
  [[nodiscard]] Matrix<T> matrix(std::size_t rows, std::size_t cols, std::string name = {}) const {
    return matrix<T>(nullptr, rows, cols, rows, std::move(name));
  }

 protected:
  explicit Registry(std::shared_ptr<detail::Store> store) : store_(std::move(store)) {}

 private:
  std::shared_ptr<detail::Store> store_;
};

}  // namespace smlease
