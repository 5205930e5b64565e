#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// A value in shared memory with one writer at a time, which may be stopped or killed at any instruction without
/// holding up a reader or showing it half a value.
///
/// The writer fills the copy that `revision_` does not name, and then advances `revision_` with release order. So a
/// reader that finds the same revision before and after it has read a copy has read one that nobody was writing.
template <class Value>
class Published {
  static_assert(std::has_unique_object_representations_v<Value>, "padding would make the checksum vary");

 public:
  void store(const Value& value) {
    const Words words = std::bit_cast<Words>(value);
    const std::uint64_t next = revision_.load() + 1;
    Copy& copy = copies_[next % 2];
    // With release order, a reader that sees one of these words also sees that its own revision is past.
    for (std::size_t i = 0; i < words.size(); ++i) copy.words[i].store(words[i], std::memory_order_release);
    copy.checksum.store(checksum(words), std::memory_order_release);
    revision_.store(next, std::memory_order_release);
  }

  /// Empty if the memory has been damaged.
  [[nodiscard]] std::optional<Value> load() const {
    for (Words words;;) {
      const std::uint64_t revision = revision_.load(std::memory_order_acquire);
      const Copy& copy = copies_[revision % 2];
      for (std::size_t i = 0; i < words.size(); ++i) words[i] = copy.words[i].load(std::memory_order_acquire);
      const bool intact = copy.checksum.load(std::memory_order_acquire) == checksum(words);
      if (revision_.load(std::memory_order_relaxed) != revision) continue;
      return intact ? std::optional(std::bit_cast<Value>(words)) : std::nullopt;
    }
  }

 private:
  using Words = std::array<std::uint64_t, sizeof(Value) / sizeof(std::uint64_t)>;

  struct Copy {
    std::array<std::atomic<std::uint64_t>, std::tuple_size_v<Words>> words;
    std::atomic<std::uint64_t> checksum;
  };

  static std::uint64_t checksum(const Words& words) {
    std::uint64_t sum = 1;
    for (const std::uint64_t word : words) sum = std::rotl(sum, 5) + word;
    return sum;
  }

  std::atomic<std::uint64_t> revision_;
  std::array<Copy, 2> copies_;
};

}  // namespace smlease::detail

#pragma GCC visibility pop
