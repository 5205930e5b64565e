#pragma once

#include <smlease/interfaces/failure.hpp>
#include <smlease/interfaces/layout.hpp>

#include <memory>
#include <vector>

namespace smlease::detail {

/// A range along each axis of the handle that was first split. No ranges at all mean the whole of that handle.
using Box = std::vector<Range>;

/// The places where a handle has no valid contents: nothing has written them, or a task that was to has failed.
class Holes {
 public:
  Holes() = default;

  /// All of `box`.
  Holes(Box box, std::shared_ptr<const Failure> failure) : holes_{{std::move(box), std::move(failure)}}, total_(true) {}

  [[nodiscard]] bool none() const { return holes_.empty(); }
  [[nodiscard]] bool total() const { return total_; }

  /// Null unless a failure made one of them.
  [[nodiscard]] std::shared_ptr<const Failure> failure() const;

  /// Those of a part.
  [[nodiscard]] Holes within(const Box& box) const;

  /// Adds those of one part after another. `total` says whether that makes them cover everything.
  void add(const Holes& part, bool total);

 private:
  struct Hole {
    Box box;
    std::shared_ptr<const Failure> failure;
  };

  std::vector<Hole> holes_;  // Disjoint.
  bool total_ = false;
};

}  // namespace smlease::detail
