#pragma once

#include <thread>

#pragma GCC visibility push(default)

namespace smlease::detail {

/// The thread in whose name the caller holds things and waits: itself, unless it is `ActingFor` another.
[[nodiscard]] std::thread::id acting_thread();

/// For a thread that makes a call in the place of another, which waits for it meanwhile.
class ActingFor {
 public:
  explicit ActingFor(std::thread::id thread);
  ActingFor(const ActingFor&) = delete;
  ActingFor& operator=(const ActingFor&) = delete;
  ~ActingFor();

 private:
  std::thread::id thread_;
  std::thread::id* outer_;
};

}  // namespace smlease::detail

#pragma GCC visibility pop
