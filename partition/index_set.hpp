#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

namespace smlease {

namespace detail {
[[nodiscard]] std::string format_ranges(const std::vector<int>& ascending);
void check_index(int index);
}  // namespace detail

/// An ascending set of the numbers of one kind of resource.
template <class Kind>
class IndexSet {
 public:
  class Iterator {
   public:
    using iterator_category = std::forward_iterator_tag;
    using value_type = int;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = int;

    Iterator() = default;
    Iterator(const IndexSet* set, int from) : set_(set), index_(set->next(from)) {}
    int operator*() const { return index_; }
    Iterator& operator++() { return *this = Iterator(set_, index_ + 1); }
    Iterator operator++(int) { return std::exchange(*this, Iterator(set_, index_ + 1)); }
    bool operator==(const Iterator& other) const { return index_ == other.index_; }

   private:
    const IndexSet* set_ = nullptr;
    int index_ = 0;
  };

  IndexSet() = default;
  explicit IndexSet(const std::vector<int>& members) {
    for (const int index : members) insert(index);
  }

  /// The same numbers, counting something else.
  template <class Other>
  explicit IndexSet(const IndexSet<Other>& other) : words_(other.words_) {}

  [[nodiscard]] static IndexSet of(std::initializer_list<int> members) { return IndexSet(std::vector<int>(members)); }

  /// The half-open range [first, last).
  [[nodiscard]] static IndexSet range(int first, int last) {
    IndexSet set;
    if (first >= last) return set;
    detail::check_index(first);
    set.insert(last - 1);
    std::fill(set.words_.begin() + first / kBits, set.words_.end(), kFull);
    set.words_[first / kBits] &= kFull << (first % kBits);
    set.words_.back() &= kFull >> (kBits - 1 - (last - 1) % kBits);
    return set;
  }

  void insert(int index) {
    detail::check_index(index);
    if (index >= limit()) words_.resize(index / kBits + 1);
    words_[index / kBits] |= Word{1} << (index % kBits);
  }

  [[nodiscard]] int size() const {
    int count = 0;
    for (const Word word : words_) count += std::popcount(word);
    return count;
  }
  [[nodiscard]] bool empty() const { return words_.empty(); }
  [[nodiscard]] Iterator begin() const { return {this, 0}; }
  [[nodiscard]] Iterator end() const { return {this, limit()}; }
  [[nodiscard]] int front() const { return next(0); }
  [[nodiscard]] int back() const { return limit() - 1 - std::countl_zero(words_.back()); }
  [[nodiscard]] std::vector<int> members() const { return {begin(), end()}; }

  [[nodiscard]] bool contains(int index) const {
    return index >= 0 && index < limit() && (words_[index / kBits] >> (index % kBits) & 1U) != 0;
  }
  [[nodiscard]] bool contains(const IndexSet& other) const {
    return other.words_.size() <= words_.size() &&
           std::equal(other.words_.begin(), other.words_.end(), words_.begin(),
                      [](Word theirs, Word ours) { return (theirs & ~ours) == 0; });
  }

  /// The `count` smallest members, or all if there are fewer.
  [[nodiscard]] IndexSet lowest(int count) const {
    IndexSet set = *this;
    for (Word& word : set.words_) {
      while (word != 0 && std::popcount(word) > count) word = count > 0 ? word ^ std::bit_floor(word) : 0;
      count -= std::popcount(word);
    }
    set.trim();
    return set;
  }
  [[nodiscard]] IndexSet highest(int count) const { return *this - lowest(size() - count); }

  /// Such as "0-7,12", with both ends of a run included, or "none".
  [[nodiscard]] std::string to_string() const { return detail::format_ranges(members()); }

  friend bool operator==(const IndexSet&, const IndexSet&) = default;
  friend IndexSet operator|(IndexSet a, const IndexSet& b) {
    a.combine(b, [](Word x, Word y) { return x | y; });
    return a;
  }
  friend IndexSet operator&(IndexSet a, const IndexSet& b) {
    a.combine(b, [](Word x, Word y) { return x & y; });
    return a;
  }
  friend IndexSet operator-(IndexSet a, const IndexSet& b) {
    a.combine(b, [](Word x, Word y) { return x & ~y; });
    return a;
  }

 private:
  template <class>
  friend class IndexSet;

  using Word = std::uint64_t;
  static constexpr int kBits = 64;
  static constexpr Word kFull = ~Word{0};

  [[nodiscard]] int limit() const { return static_cast<int>(words_.size()) * kBits; }

  [[nodiscard]] int next(int from) const {
    for (; from < limit(); from += kBits - from % kBits) {
      if (const Word rest = words_[from / kBits] >> (from % kBits)) return from + std::countr_zero(rest);
    }
    return limit();
  }

  template <class Operation>
  void combine(const IndexSet& other, Operation operation) {
    if (words_.size() < other.words_.size()) words_.resize(other.words_.size());
    for (std::size_t i = 0; i < words_.size(); ++i) {
      words_[i] = operation(words_[i], i < other.words_.size() ? other.words_[i] : 0);
    }
    trim();
  }

  void trim() {
    while (!words_.empty() && words_.back() == 0) words_.pop_back();
  }

  std::vector<Word> words_;  // The last is never zero, so that equal sets have equal words.
};

/// Logical SM numbers on one GPU.
using SmSet = IndexSet<struct SmKind>;

/// The operating system's numbers of CPU cores.
using CpuSet = IndexSet<struct CpuKind>;

/// Positions in the machine's list of OpenCL devices.
using OpenClSet = IndexSet<struct OpenClKind>;

}  // namespace smlease
