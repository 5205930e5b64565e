#include "smallest_first.hpp"

#include <cstdio>
#include <vector>

namespace sl = smlease;

int main() {
  const sl::Runtime runtime({.gpus = 0, .opencl = 0});
  const auto make_policy = [](const std::vector<sl::Worker>&) { return std::make_unique<SmallestFirst>(); };
  const sl::Context context = runtime.context({.policy = make_policy});

  std::vector<std::size_t> order;
  const sl::Codelet fill{"fill", sl::on_cpu([&](sl::CpuTask&, sl::VectorView<float> x) {
                           std::fill_n(x.data(), x.size(), 1.0F);
                           order.push_back(x.size());
                         })};
  const std::vector vectors{runtime.vector<float>(3000), runtime.vector<float>(10), runtime.vector<float>(200)};
  for (const auto& x : vectors) context.submit(fill, sl::write(x));
  context.resize({.cpus = 1});  // The tasks have waited for a core.
  context.wait();
  for (const std::size_t size : order) std::printf("filled %zu elements\n", size);
  return std::ranges::is_sorted(order) ? 0 : 1;
}
