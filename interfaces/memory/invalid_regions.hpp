#pragma once

#include <smlease/interfaces/layout.hpp>
#include <smlease/interfaces/order/failure.hpp>

#include <memory>
#include <vector>

namespace smlease::detail {

/// A range along each axis of the handle that was first split. No ranges at all mean the whole of that handle.
using Box = std::vector<Range>;

/// The places where a handle has no valid contents: nothing has written them, or a task that was to has failed.
class InvalidRegions {
 public:
  InvalidRegions() = default;

  /// All of `box`.
  InvalidRegions(Box box, std::shared_ptr<const Failure> failure)
      : regions_{{std::move(box), std::move(failure)}}, total_(true) {}

  [[nodiscard]] bool none() const { return regions_.empty(); }
  [[nodiscard]] bool total() const { return total_; }

  /// Null unless a failure made one of them.
  [[nodiscard]] std::shared_ptr<const Failure> failure() const;

  /// Those of a part.
  [[nodiscard]] InvalidRegions within(const Box& box) const;

  /// Adds those of one part after another. `total` says whether that makes them cover everything.
  void add(const InvalidRegions& part, bool total);

 private:
  struct Region {
    Box box;
    std::shared_ptr<const Failure> failure;
  };

  std::vector<Region> regions_;  // Disjoint.
  bool total_ = false;
};

}  // namespace smlease::detail
