#include <smlease/kernels/sm_probe.hpp>

#include <smlease/kernels/cuda/launches.hpp>

#include <algorithm>

namespace smlease::kernels {
namespace {

constexpr std::size_t kMostSmIds = 4096;

void probe_cuda(CudaTask& task, int sm_count, bool native, VectorView<float> seen) {
  task.cuda().launch(launches(native).probe(sm_count, seen.data(), seen.size()));
}

}  // namespace

SmProbe::SmProbe(const Runtime& runtime) : seen_(runtime.vector<float>(kMostSmIds, "SMs seen")) {
  const auto seen = acquire(write(seen_));
  std::fill(seen.begin(), seen.end(), 0.0F);
}

Task SmProbe::submit(Context& context, int sm_count, bool native) {
  return context.submit(Codelet{"SM probe", on_cuda(probe_cuda)}, sm_count, native, read_write(seen_));
}

int SmProbe::count() const {
  const auto seen = acquire(read(seen_));
  return static_cast<int>(std::count(seen.begin(), seen.end(), 1.0F));
}

}  // namespace smlease::kernels
