// Prints the microseconds that it takes to submit a built-in kernel. overheads.py does the same from Python.
#include <smlease/common/quantile.hpp>
#include <smlease/kernels/operations.hpp>

#include <chrono>
#include <iostream>
#include <vector>

namespace sl = smlease;

int main() try {
  constexpr int kTasks = 500;
  const sl::Runtime runtime({.opencl = 0, .models = ""});
  const bool has_gpu = !runtime.machine().gpus.empty();
  const sl::Context context = has_gpu ? runtime.context({.sms = sl::all}) : runtime.context({.cpus = 1});
  std::vector<float> xs(256, 1);
  std::vector<float> ys(256, 1);
  const sl::Vector<float> x = runtime.vector(std::span{xs});
  const sl::Vector<float> y = runtime.vector(std::span{ys});

  std::vector<double> microseconds(21);
  for (double& time : microseconds) {
    const auto start = std::chrono::steady_clock::now();
    for (int task = 0; task < kTasks; ++task) sl::kernels::axpy(context, 2, x, y);
    time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / kTasks;
    context.wait();
  }
  std::cout << sl::median(microseconds) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
