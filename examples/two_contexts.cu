// Two contexts, of 6 and 7 SMs, share 100 axpy tasks.
#include <smlease/partition/cuda/kernel.cuh>
#include <smlease/smlease.hpp>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <vector>

namespace sl = smlease;

namespace {

__global__ void saxpy(SMLEASE_KERNEL_ARGS, std::size_t n, float a, const float* x, float* y) {
  SMLEASE_BEGIN
  const std::size_t i = blockIdx.x * std::size_t{blockDim.x} + threadIdx.x;
  if (i >= n) return;
  y[i] = a * x[i] + y[i];
  SMLEASE_END
}

bool run(const sl::Runtime& runtime) {
  constexpr int kTasks = 100;
  constexpr std::size_t kLength = 262'144;
  const std::array contexts{runtime.context({.name = "six", .sms = 6}), runtime.context({.name = "seven", .sms = 7})};
  for (const sl::Context& context : contexts) {
    std::printf("%s has SMs %s\n", context.name().c_str(), context.lease().sms.to_string().c_str());
  }

  std::atomic<int> on_their_sms = 0;
  const sl::Codelet axpy{"axpy", sl::on_cuda([&](sl::CudaTask& t, const sl::SmSet& expected, float a,
                                                 sl::VectorView<const float> x, sl::VectorView<float> y) {
                           on_their_sms += t.sms() == expected ? 1 : 0;
                           t.launch(saxpy, {.grid = (x.size() + 255) / 256, .block = 256}, x.size(), a, x.data(),
                                    y.data());
                         })};

  std::vector xs(kTasks, std::vector(kLength, 0.0F));
  std::vector ys(kTasks, std::vector(kLength, 1.0F));
  {
    std::vector<sl::Handle> handles;
    for (int task = 0; task < kTasks; ++task) {
      for (std::size_t i = 0; i < kLength; ++i) xs[task][i] = static_cast<float>(i + task);
      const sl::Vector<float> x = runtime.vector(std::span{xs[task]});
      const sl::Vector<float> y = runtime.vector(std::span{ys[task]});
      const sl::Context& context = contexts[task % 2];
      context.submit(axpy, context.lease().sms, 3.0F, sl::read(x), sl::read_write(y));
      handles.insert(handles.end(), {x, y});
    }
    runtime.wait();
  }  // The results come home as the handles go.

  int right = 0;
  for (int task = 0; task < kTasks; ++task) {
    right += std::ranges::equal(xs[task], ys[task], [](float x, float y) { return y == 3 * x + 1; }) ? 1 : 0;
  }
  std::printf("%d of %d tasks are right, and %d were told their context's SMs\n", right, kTasks, on_their_sms.load());
  return right == kTasks && on_their_sms == kTasks;
}

}  // namespace

int main() try {
  const sl::Runtime runtime;
  if (runtime.machine().gpus.empty()) {
    std::puts("This example needs a GPU.");
    return 77;
  }
  return run(runtime) ? 0 : 1;
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
