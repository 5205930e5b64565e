// A layout of the application's own: complex numbers whose real and imaginary parts are in separate buffers.
#include "everywhere.hpp"

#include <cstdio>
#include <utility>

namespace sl = smlease;

namespace {

// What a task is given: any type that can be made of an operand.
template <class T>
struct ComplexView {
  static ComplexView of(const sl::Operand& operand) {
    return {{operand.buffers[0], operand.shape[0]}, {operand.buffers[1], operand.shape[0]}};
  }

  sl::VectorView<T> real;
  sl::VectorView<T> imaginary;
};

// The handle. Its layout lists the buffers, which is all that the runtime needs in order to copy them.
class Complex : public sl::TypedHandle<ComplexView, float> {
 public:
  using TypedHandle::TypedHandle;

  static sl::Layout layout(float* real, float* imaginary, std::size_t size) {
    return {.shape = {size}, .pieces = {sl::piece_of(real, size), sl::piece_of(imaginary, size)}};
  }

  // These two are needed only for `split`.
  [[nodiscard]] std::vector<std::size_t> lengths() const { return {shape()[0]}; }
  [[nodiscard]] static sl::PartLayout part(std::span<const sl::Range> ranges) {
    const sl::Extents origin{ranges[0].first * sizeof(float)};
    return {layout(nullptr, nullptr, ranges[0].count), {origin, origin}};
  }
};

void on_cpu(sl::CpuTask& /*t*/, ComplexView<float> z) {
  for (std::size_t k = 0; k < z.real.size(); ++k) z.imaginary[k] = std::exchange(z.real[k], -z.imaginary[k]);
}

void on_opencl(sl::OpenClTask& t, ComplexView<float> z) {
  static const sl::OpenClProgram program{R"(
__kernel void times_i(__global float* real, __global float* imaginary) {
  const size_t k = get_global_id(0);
  const float old = real[k];
  real[k] = -imaginary[k];
  imaginary[k] = old;
})"};
  t.launch(program, "times_i", {.global = z.real.size()}, z.real, z.imaginary);
}

}  // namespace

int main() {
  const sl::Codelet times_i{"times_i", sl::on_cpu(on_cpu), sl::on_opencl(on_opencl)};
  const sl::Runtime runtime{{.gpus = 0}};
  const std::vector<sl::Context> contexts = one_context_for_each_memory(runtime);
  std::vector<float> real{1, 2, 3};
  std::vector<float> imaginary{4, 5, 6};
  {
    const auto z = runtime.handle<Complex>(Complex::layout(real.data(), imaginary.data(), real.size()));
    const auto halves = sl::split(z, sl::blocks(2));
    contexts.back().submit(times_i, sl::read_write(z));
    contexts.back().submit(times_i, sl::read_write(halves[0]));
    contexts.front().submit(times_i, sl::read_write(halves[1]));
  }
  std::printf("(3 + 6i) i i = %g + %gi\n", real[2], imaginary[2]);
  return real == std::vector<float>{-1, -2, -3} && imaginary == std::vector<float>{-4, -5, -6} ? 0 : 1;
}
