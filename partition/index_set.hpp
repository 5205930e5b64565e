#pragma once

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

namespace smlease {

namespace detail {
[[nodiscard]] std::string format_ranges(const std::vector<int>& ascending);
}

/// An ascending set of the numbers of one kind of resource.
template <class Kind>
class IndexSet {
 public:
  IndexSet() = default;
  explicit IndexSet(std::vector<int> members) : members_(std::move(members)) {
    std::sort(members_.begin(), members_.end());
    members_.erase(std::unique(members_.begin(), members_.end()), members_.end());
  }

  [[nodiscard]] static IndexSet of(std::initializer_list<int> members) { return IndexSet(std::vector<int>(members)); }

  /// The half-open range [first, last).
  [[nodiscard]] static IndexSet range(int first, int last) {
    IndexSet set;
    set.members_.resize(std::max(0, last - first));
    std::iota(set.members_.begin(), set.members_.end(), first);
    return set;
  }

  [[nodiscard]] int size() const { return static_cast<int>(members_.size()); }
  [[nodiscard]] bool empty() const { return members_.empty(); }
  [[nodiscard]] auto begin() const { return members_.begin(); }
  [[nodiscard]] auto end() const { return members_.end(); }
  [[nodiscard]] int front() const { return members_.front(); }
  [[nodiscard]] int back() const { return members_.back(); }
  [[nodiscard]] const std::vector<int>& members() const { return members_; }

  [[nodiscard]] bool contains(int index) const { return std::binary_search(begin(), end(), index); }
  [[nodiscard]] bool contains(const IndexSet& other) const {
    return std::includes(begin(), end(), other.begin(), other.end());
  }

  /// Such as "0-7,12", with both ends of a run included, or "none".
  [[nodiscard]] std::string to_string() const { return detail::format_ranges(members_); }

  friend bool operator==(const IndexSet&, const IndexSet&) = default;
  friend IndexSet operator|(const IndexSet& a, const IndexSet& b) {
    return combine(a, b, [](auto... arguments) { std::set_union(arguments...); });
  }
  friend IndexSet operator&(const IndexSet& a, const IndexSet& b) {
    return combine(a, b, [](auto... arguments) { std::set_intersection(arguments...); });
  }
  friend IndexSet operator-(const IndexSet& a, const IndexSet& b) {
    return combine(a, b, [](auto... arguments) { std::set_difference(arguments...); });
  }

 private:
  template <class Operation>
  static IndexSet combine(const IndexSet& a, const IndexSet& b, Operation operation) {
    IndexSet set;
    set.members_.reserve(a.members_.size() + b.members_.size());
    operation(a.begin(), a.end(), b.begin(), b.end(), std::back_inserter(set.members_));
    return set;
  }

  std::vector<int> members_;
};

/// Logical SM numbers on one GPU.
using SmSet = IndexSet<struct SmKind>;

/// The operating system's numbers of CPU cores.
using CpuSet = IndexSet<struct CpuKind>;

}  // namespace smlease
