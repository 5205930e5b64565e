#pragma once

#include <cstdint>

namespace smlease {

namespace detail {
class Data;
}

enum class Mode : std::uint8_t { read = 1, write = 2, read_write = 3 };

[[nodiscard]] constexpr bool reads(Mode mode) { return mode != Mode::write; }
[[nodiscard]] constexpr bool writes(Mode mode) { return mode != Mode::read; }

/// A handle and how a task uses it. Like a reference, it does not keep the handle alive.
struct Access {
  detail::Data* data = nullptr;
  Mode mode = Mode::read;
};

/// An access whose type tells the compiler which views it can be passed as.
template <class H, Mode M>
struct TypedAccess {
  const H& handle;

  operator Access() const { return {handle.data().get(), M}; }
};

template <class H>
[[nodiscard]] TypedAccess<H, Mode::read> read(const H& handle) {
  return {handle};
}

/// The old contents are not fetched: the task must write all of the handle.
template <class H>
[[nodiscard]] TypedAccess<H, Mode::write> write(const H& handle) {
  static_assert(H::kWritable, "a handle over const elements can only be read");
  return {handle};
}

template <class H>
[[nodiscard]] TypedAccess<H, Mode::read_write> read_write(const H& handle) {
  static_assert(H::kWritable, "a handle over const elements can only be read");
  return {handle};
}

}  // namespace smlease
