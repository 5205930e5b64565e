// A typical first program. The suite times its compilation.
#include <smlease/smlease.hpp>

#include <cstdio>
#include <vector>

namespace sl = smlease;

namespace {

void axpy_cpu(sl::CpuTask& /*task*/, float a, sl::VectorView<const float> x, sl::VectorView<float> y) {
  for (std::size_t i = 0; i < x.size(); ++i) y[i] += a * x[i];
}

}  // namespace

int main() {
  const sl::Codelet axpy{"axpy", sl::on_cpu(axpy_cpu)};
  const sl::Runtime runtime;
  const sl::Context context = runtime.context({.name = "work", .cpus = 1});

  std::vector<float> xs(1000, 1);
  std::vector<float> ys(1000, 2);
  const sl::Vector<float> x = runtime.vector(std::span{xs});
  const sl::Vector<float> y = runtime.vector(std::span{ys});
  for (int i = 0; i < 10; ++i) context.submit(axpy, 3.0F, sl::read(x), sl::read_write(y));

  const auto result = sl::acquire(sl::read(y));
  std::printf("%g\n", result[0]);
}
