// Particles are an array of structs on the host and a struct of arrays on devices. They go from CUDA to OpenCL and
// back, and are converted only at the start and at the end. Without a GPU, another OpenCL device takes CUDA's place.
#include "everywhere.hpp"

#include <smlease/partition/cuda/kernel.cuh>

#include <algorithm>
#include <cstdio>

namespace sl = smlease;

namespace {

struct Particle {
  float position;
  float speed;
};

// On devices, the positions are one column of a matrix and the speeds the other.
using Particles = sl::Multiformat<sl::Vector<Particle>, sl::Matrix<float>>;

void to_columns(sl::VectorView<const Particle> from, sl::MatrixView<float> to) {
  for (std::size_t i = 0; i < from.size(); ++i) {
    to(i, 0) = from[i].position;
    to(i, 1) = from[i].speed;
  }
}

void to_structs(sl::MatrixView<const float> from, sl::VectorView<Particle> to) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] = {from(i, 0), from(i, 1)};
}

__global__ void advance(SMLEASE_KERNEL_ARGS, sl::MatrixView<float> particles) {
  SMLEASE_BEGIN
  const std::size_t i = blockIdx.x * std::size_t{blockDim.x} + threadIdx.x;
  if (i < particles.rows()) particles(i, 0) += particles(i, 1);
  SMLEASE_END
}

const sl::OpenClProgram program{R"(
__kernel void advance(__global float* particles, ulong ld) {
  particles[get_global_id(0)] += particles[get_global_id(0) + ld];
})"};

bool run(const sl::Runtime& runtime, const sl::Context& outer, const sl::Context& middle) {
  int cuda_kernels = 0;
  int opencl_kernels = 0;
  const sl::Codelet step{"step", sl::on_cuda([&](sl::CudaTask& t, Particles::View p) {
                           t.launch(advance, {.grid = (p.device().rows() + 255) / 256, .block = 256}, p.device());
                           ++cuda_kernels;
                         }),
                         sl::on_opencl([&](sl::OpenClTask& t, Particles::View p) {
                           t.launch(program, "advance", {.global = p.device().rows()}, p.device(), p.device().ld());
                           ++opencl_kernels;
                         })};

  constexpr std::size_t kCount = 1000;
  std::vector<Particle> particles(kCount);
  for (std::size_t i = 0; i < kCount; ++i) particles[i] = {1, static_cast<float>(i)};
  const sl::DataCounters before = runtime.data_counters();
  {
    const Particles handle = runtime.multiformat<sl::Vector<Particle>, sl::Matrix<float>>(
        {.host = sl::Vector<Particle>::layout(particles.data(), kCount),
         .device = sl::Matrix<float>::layout(nullptr, kCount, 2, kCount),
         .to_device = to_columns,
         .to_host = to_structs});
    for (const sl::Context& context : {outer, middle, outer}) context.submit(step, sl::read_write(handle));
  }
  const sl::DataCounters after = runtime.data_counters();
  const auto there = static_cast<int>(after.conversions_to_device - before.conversions_to_device);
  const auto back = static_cast<int>(after.conversions_to_host - before.conversions_to_host);
  std::printf("%s, %s and back: %d CUDA and %d OpenCL kernels, %d conversion there and %d back\n", outer.name().c_str(),
              middle.name().c_str(), cuda_kernels, opencl_kernels, there, back);
  return cuda_kernels == (runtime.machine().gpus.empty() ? 0 : 2) && cuda_kernels + opencl_kernels == 3 && there == 1 &&
         back == 1 && std::ranges::all_of(particles, [](const Particle& p) { return p.position == 1 + 3 * p.speed; });
}

}  // namespace

int main() {
  const sl::Runtime runtime{{.opencl_on_cuda_gpus = true}};
  const std::vector<sl::Context> contexts = one_context_for_each_memory(runtime);
  const std::size_t first_middle = 1 + std::max<std::size_t>(runtime.machine().gpus.size(), 1);
  if (first_middle >= contexts.size()) {
    std::puts("this needs an OpenCL device and one more device");
    return 77;
  }
  const auto right = [&](const sl::Context& middle) { return run(runtime, contexts[1], middle); };
  return std::all_of(contexts.begin() + static_cast<std::ptrdiff_t>(first_middle), contexts.end(), right) ? 0 : 1;
}
