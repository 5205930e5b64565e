#pragma once

#include <smlease/interfaces/access.hpp>
#include <smlease/interfaces/layout.hpp>

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <type_traits>

namespace smlease {

namespace detail {
class Store;
}

/// Data that tasks use, of any layout. Copies of a handle mean the same data.
///
/// While a handle exists, the memory that it was made over belongs to the runtime: reach it through `acquire`. When
/// the last copy goes, its tasks are awaited and the contents come home to that memory.
class Handle {
 public:
  using View = Operand;
  using ConstView = Operand;
  static constexpr bool kWritable = true;

  /// No data. Using it is an error.
  Handle() = default;
  Handle(const std::shared_ptr<detail::Store>& store, Layout layout, std::string name);

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] std::size_t bytes() const;
  [[nodiscard]] std::span<const std::size_t> shape() const;
  [[nodiscard]] const std::shared_ptr<detail::Data>& data() const { return data_; }
  explicit operator bool() const { return data_ != nullptr; }

 private:
  std::shared_ptr<detail::Data> data_;
};

/// A handle whose tasks are given a `ViewOf<T>`, or a `ViewOf<const T>` for reading.
template <template <class> class ViewOf, class T>
class TypedHandle : public Handle {
  static_assert(std::is_trivially_copyable_v<T>, "elements are copied between memories as bytes");

 public:
  using View = ViewOf<T>;
  using ConstView = ViewOf<const T>;
  static constexpr bool kWritable = !std::is_const_v<T>;

  using Handle::Handle;
};

namespace detail {

/// Throws `UsageError` for an empty handle.
[[nodiscard]] Data& require(Data* data);

/// The runtime never writes to the home of a handle over const elements.
template <class T>
[[nodiscard]] void* as_home(T* elements) {
  return const_cast<std::remove_const_t<T>*>(elements);
}

}  // namespace detail
}  // namespace smlease
