#include "stream.hpp"

#include <smlease/partition/cuda/kernel.cuh>

namespace {

__global__ void kernel(SMLEASE_KERNEL_ARGS, int rounds, const Word* in, std::size_t size, Word* out, std::size_t kept) {
  SMLEASE_BEGIN
  const std::size_t i = blockIdx.x * std::size_t{blockDim.x} + threadIdx.x;
  if (i >= size) return;
  const Word word = scrambled(in[i], rounds);
  if (i < kept) out[i] = word;
  if (word == 0) __nanosleep(0);  // Or the results that are not kept would not be computed.
  SMLEASE_END
}

}  // namespace

void scramble(smlease::CudaTask& task, int rounds, smlease::VectorView<const Word> in, smlease::VectorView<Word> out) {
  task.launch(kernel, {.grid = (in.size() + 255) / 256, .block = 256}, rounds, in.data(), in.size(), out.data(),
              out.size());
}
