#include "contexts/gpu_kernels.hpp"
#include "faults/soak.hpp"
#include "partition/gpu_fixture.hpp"

#include <smlease/contexts/held_stream.hpp>

#include <cublas_v2.h>

namespace smlease::testing {
namespace {

gpu_kernels::Update update_of(unsigned* values, std::size_t size, unsigned number) {
  return {.values = values,
          .blocks = static_cast<int>(size / gpu_kernels::kThreads),
          .number = number,
          .cycles = number % 3 * 4000,
          .yields = number % 2 == 0};
}

void update_marked(CudaTask& t, unsigned number, VectorView<unsigned> x) {
  t.cuda().launch(gpu_kernels::marked::call(update_of(x.data(), x.size(), number)));
}

// cuBLAS copies the values to scratch memory and back, and a kernel that is not marked updates them there.
void update_with_libraries(CudaTask& t, unsigned number, VectorView<unsigned> x) {
  if (t.library_sms().empty()) return update_marked(t, number, x);
  const auto copy = [&](const void* from, void* to) {
    const auto size = static_cast<int>(x.size());
    EXPECT_EQ(cublasScopy(t.cublas(), size, static_cast<const float*>(from), 1, static_cast<float*>(to), 1),
              CUBLAS_STATUS_SUCCESS);
  };
  auto* const room = static_cast<unsigned*>(t.scratch(x.size() * sizeof(unsigned)));
  copy(x.data(), room);
  t.cuda().launch(gpu_kernels::untransformed::call(update_of(room, x.size(), number)));
  copy(room, x.data());
}

std::int64_t gpu_bytes_in_use() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  return static_cast<std::int64_t>(total - free);
}

TEST(Soak, OnAGpuEndsWithRightResultsAndFlatMemory) {
  const Runtime runtime{{.opencl = 0, .models = ""}};
  if (runtime.machine().gpus.empty()) GTEST_SKIP() << "no GPU";
  const Values cell(1);
  unsigned char last = 0;
  const auto use_stream = [&](const HeldStream& stream) {
    check(cudaMemsetAsync(cell.data(), ++last, 1, stream.get()));
    stream.wait();
    EXPECT_EQ(cell.read()[0], last);
  };
  soak(runtime, {.length = std::chrono::seconds(5),
                 .unit = 1 << 18,
                 .marked = SoakUpdate{"marked", on_cuda(update_marked)},
                 .library = SoakUpdate{"library", on_cuda(update_with_libraries)},
                 .use_stream = use_stream,
                 .device_bytes = gpu_bytes_in_use,
                 .resident_slack = 48 << 20,
                 .heap_slack = 8 << 20,
                 .device_slack = 128 << 20});
}

}  // namespace
}  // namespace smlease::testing
