#pragma once

#include <smlease/partition/kernel_call.hpp>

#include <cstddef>

namespace lending {

constexpr int kThreads = 256;

/// Arithmetic on registers. Each block ends by adding one to its place in `runs`.
struct Arithmetic {
  int blocks = 0;
  int rounds = 0;  ///< About 2 µs each on a full SM.
  bool yields = false;
  unsigned* runs = nullptr;
};

/// y += x, four elements a thread.
struct Add {
  std::size_t size = 0;
  const unsigned* x = nullptr;
  unsigned* y = nullptr;
};

namespace marked {
smlease::KernelCall call(const Arithmetic& work);
smlease::KernelCall call(const Add& work);
}  // namespace marked

namespace untransformed {
smlease::KernelCall call(const Arithmetic& work);
smlease::KernelCall call(const Add& work);

/// Fills bf16 numbers with noise that keeps the size of a vector under matrices of that width.
smlease::KernelCall randomise(void* numbers, std::size_t count, int width);
}  // namespace untransformed

}  // namespace lending
