#pragma once

#include <smlease/interfaces/layout.hpp>
#include <smlease/interfaces/order/failure.hpp>

#include <memory>
#include <vector>

namespace smlease::detail {

/// A range along each axis of the handle that was first split. No ranges at all mean the whole of that handle.
using Box = std::vector<Range>;

/// Makes `box` the smallest that also covers `other`.
void enlarge(Box& box, const Box& other);

/// The places where a handle has no valid contents: nothing has written them, or a task that was to has failed.
class InvalidRegions {
 public:
  InvalidRegions() = default;

  /// All of `box`, of which no replica holds anything.
  InvalidRegions(Box box, Outcome failure)
      : regions_{{std::move(box), std::move(failure)}}, everywhere_(true), total_(true) {}

  /// All of `box`, whose replicas still hold what was there before the failure.
  [[nodiscard]] static InvalidRegions over_old_contents(Box box, Outcome failure);

  [[nodiscard]] bool none() const { return regions_.empty(); }
  [[nodiscard]] std::size_t count() const { return regions_.size(); }
  [[nodiscard]] bool everywhere() const { return everywhere_; }

  /// Whether they are everywhere and there are no old contents either, so that nothing is worth copying.
  [[nodiscard]] bool total() const { return total_; }

  /// Null unless a failure made one of them.
  [[nodiscard]] Outcome failure() const;

  /// Those of a part.
  [[nodiscard]] InvalidRegions within(const Box& box) const;

  /// Adds those of one part after another. `total` says whether no part has anything worth copying.
  void add(const InvalidRegions& part, bool total);

 private:
  struct Region {
    Box box;
    Outcome failure;
    bool has_old_contents = false;
  };

  std::vector<Region> regions_;  // Disjoint.
  bool everywhere_ = false;
  bool total_ = false;
};

}  // namespace smlease::detail
