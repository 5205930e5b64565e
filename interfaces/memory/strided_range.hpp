#pragma once

#include <smlease/interfaces/memory/geometry.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace smlease::detail {

/// The bytes that a piece takes up at its home, without the gaps between them.
class StridedRange {
 public:
  /// The piece must not be empty. Throws `UsageError` if it is larger than any memory.
  StridedRange(const void* home, const Geometry& geometry);

  [[nodiscard]] std::intptr_t first() const { return first_; }
  [[nodiscard]] std::intptr_t end() const { return first_ + reach(); }
  [[nodiscard]] std::intptr_t reach() const { return levels_[top_].reach; }

  /// Its bytes lie in stretches of `width` that start a `pitch` apart. The pitch is zero if there is only one.
  [[nodiscard]] std::intptr_t pitch() const { return levels_[top_].pitch; }
  [[nodiscard]] std::intptr_t width() const { return levels_[top_ == 0 ? 0 : top_ - 1].reach; }

  /// Whether the two have a byte in common. It takes constant time if their pitches are the same.
  [[nodiscard]] bool meets(const StridedRange& other) const {
    return meet(&levels_[top_], &other.levels_[other.top_], other.first_ - first_);
  }

 private:
  /// `count` times the level below, a pitch apart. The lowest is one run of bytes, and has no pitch.
  struct Level {
    std::intptr_t reach = 0;
    std::intptr_t pitch = 0;
    std::intptr_t count = 1;
  };

  [[nodiscard]] static bool meet(const Level* a, const Level* b, std::intptr_t b_after_a);

  std::intptr_t first_;
  std::size_t top_ = 0;
  std::array<Level, kMaxAxes + 1> levels_{};
};

}  // namespace smlease::detail
