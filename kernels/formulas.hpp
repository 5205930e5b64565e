// What the host and the GPU must compute alike.
#pragma once

#include <smlease/interfaces/host_device.hpp>

#include <cstddef>
#include <cstdint>

#pragma GCC visibility push(default)

namespace smlease::kernels {

SMLEASE_HOST_DEVICE inline std::uint32_t scramble(std::uint64_t value) {
  value = (value ^ (value >> 31U)) * 0x9E3779B97F4A7C15ULL;
  return static_cast<std::uint32_t>(((value ^ (value >> 29U)) * 0xD6E8FEB86659FD93ULL) >> 32U);
}

inline constexpr std::uint32_t kNoiseLevels = 256;

/// Random data that can be made anywhere and in any order, so that a check need not keep a copy. The values lie evenly
/// in (-1, 1) and have 8 significant bits, so bf16 holds them and their sums in fp32 are exact.
struct Noise {
  std::uint64_t seed = 0;
  std::uint64_t period = 0;  ///< After which the values repeat, if not 0.

  SMLEASE_HOST_DEVICE float operator()(std::uint64_t index) const {
    if (period != 0) index %= period;
    const auto level = static_cast<float>(scramble(index + ((seed + 1) << 44U)) % kNoiseLevels);
    return (2 * level + 1) / kNoiseLevels - 1;
  }
};

SMLEASE_HOST_DEVICE inline std::uint32_t noise_level(float value) {
  return static_cast<std::uint32_t>((value + 1) * (kNoiseLevels / 2.0F));
}

/// The upper half of a float.
struct Bf16 {
  std::uint16_t bits = 0;
};

/// C (m by n) gains a multiple of A (m by k) times the transpose of B (n by k). All are column-major, without padding.
struct GemmShape {
  std::size_t m = 0;
  std::size_t n = 0;
  std::size_t k = 0;
};

/// The five-point Laplacian of an n by n grid with zeros around it. `grid(i)` reads a cell.
template <class Grid>
SMLEASE_HOST_DEVICE float laplacian(const Grid& grid, std::size_t n, std::size_t row, std::size_t column) {
  const std::size_t i = row * n + column;
  return (column > 0 ? grid(i - 1) : 0) + (column + 1 < n ? grid(i + 1) : 0) + (row > 0 ? grid(i - n) : 0) +
         (row + 1 < n ? grid(i + n) : 0) - 4 * grid(i);
}

/// The sum of `reads` elements spread evenly over `n`, from `first` on and around the end.
template <class Source>
SMLEASE_HOST_DEVICE float gather(const Source& source, std::size_t n, std::uint32_t reads, std::size_t first) {
  const std::size_t stride = n / reads;
  float sum = 0;
  for (std::uint32_t read = 0; read < reads; ++read) {
    const std::size_t i = first + read * stride;
    sum += source(i < n ? i : i - n);
  }
  return sum;
}

/// Independent chains of multiply-adds in registers. Chain c starts at c, and each round makes v into v * kDecay + x.
struct Chains {
  static constexpr int kCount = 40;
  static constexpr float kDecay = 1 - 0x1p-10F;

  SMLEASE_HOST_DEVICE Chains() {
    for (int c = 0; c < kCount; ++c) values[c] = static_cast<float>(c);
  }
  SMLEASE_HOST_DEVICE void advance(float x) {
    for (float& value : values) value = value * kDecay + x;
  }
  [[nodiscard]] SMLEASE_HOST_DEVICE float sum() const {
    float total = 0;
    for (const float value : values) total += value;
    return total;
  }

  float values[kCount]{};  // NOLINT(modernize-avoid-c-arrays): std::array is not for device code
};

inline constexpr std::size_t kThreads = 256;  ///< Of every built-in kernel's blocks.

}  // namespace smlease::kernels

#pragma GCC visibility pop
