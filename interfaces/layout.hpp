#pragma once

#include <smlease/drivers/device.hpp>

#include <concepts>
#include <cstddef>
#include <span>
#include <vector>

namespace smlease {

/// One buffer of a handle: `rows` runs of `width` bytes. The runtime packs the runs in the memory that it allocates.
struct Piece {
  std::size_t width = 0;
  std::size_t rows = 1;
  void* home = nullptr;        ///< The application's memory, or null to have the runtime allocate it.
  std::size_t home_pitch = 0;  ///< Bytes between the starts of runs there.
};

/// All that the runtime knows about a handle's contents. Copying and coherence are written once, for this.
struct Layout {
  std::vector<std::size_t> shape{};  ///< Whatever the layout's views need, such as lengths.
  std::vector<Piece> pieces{};
};

/// Where a piece lies in one memory.
struct Buffer {
  Address address{};
  std::size_t pitch = 0;

  /// Meaningless in an OpenCL memory, where kernels are given `address`.
  template <class T>
  [[nodiscard]] T* as() const {
    return static_cast<T*>(static_cast<void*>(static_cast<std::byte*>(address.base) + address.offset));
  }
};

/// A handle's contents in one memory, untyped.
struct Operand {
  std::span<const std::size_t> shape{};
  std::span<const Buffer> buffers{};
};

/// What a task is given for a handle: a cheap type that gives meaning to an operand.
template <class V>
concept View = requires(const Operand& operand) {
  { V::of(operand) } -> std::same_as<V>;
};

/// `count * size`, or a `UsageError` if that is more than a machine can address.
[[nodiscard]] std::size_t checked_bytes(std::size_t count, std::size_t size);

}  // namespace smlease
