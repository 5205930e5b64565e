#pragma once

#pragma GCC visibility push(default)

namespace smlease::detail {

/// The process that made an object. A child of `fork` has the object and none of the threads behind it, so it must
/// neither wait for them nor destroy what they were using.
class Origin {
 public:
  [[nodiscard]] bool is_inherited() const { return forks_ != forks_so_far(); }

 private:
  [[nodiscard]] static int forks_so_far();

  int forks_ = forks_so_far();
};

}  // namespace smlease::detail

#pragma GCC visibility pop
