#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/gpu.hpp>
#include <smlease/partition/cuda/host/gpu_state.hpp>
#include <smlease/partition/protocol.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace smlease {
namespace {

CUdevice device_at(int ordinal) {
  CUdevice device = 0;
  SMLEASE_CU(cuDeviceGet, &device, ordinal);
  return device;
}

}  // namespace

detail::GpuState::GpuState(CUdevice cuda_device, CUcontext primary_context, const GpuOptions& gpu_options)
    : context(primary_context),
      options(gpu_options),
      green(cuda_device, options.green_budget_bytes),
      control(green.make_stream(0, true)),
      boards(control.get()),
      kernels(cuda_device, context) {
  std::array<char, 256> text{};
  SMLEASE_CU(cuDeviceGetName, text.data(), static_cast<int>(text.size()), cuda_device);
  name = text.data();
  SMLEASE_CU(cuDeviceTotalMem, &memory_bytes, cuda_device);
  cycles_per_second = 1e3 * device_attribute(cuda_device, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  overlaps_launches = device_attribute(cuda_device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 9;

  const SharedBoard scratch = boards.acquire(0);
  hardware_ids = green.hardware_ids(
      [&](CUstream stream, int sms) { return service.probe(stream, sms, static_cast<unsigned*>(scratch->mailbox)); });
}

int Gpu::count() {
  static const int count = [] {
    // Streams beyond CUDA's default of 8 would share hardware queues, and wait for each other's kernels.
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 0);  // NOLINT(concurrency-mt-unsafe)
    int found = 0;
    if (SMLEASE_CU_ENTRY(cuInit)(0) == CUDA_SUCCESS) SMLEASE_CU(cuDeviceGetCount, &found);
    return found;
  }();
  return count;
}

Gpu::Gpu(int ordinal, const GpuOptions& options) : ordinal_(ordinal) {
  if (ordinal < 0 || ordinal >= count()) {
    throw ResourceError(fmt::format("there is no GPU {}: CUDA finds {} on this machine", ordinal, count()));
  }
  if (options.patience.count() <= 0) throw UsageError("the patience of checking mode must be positive");
  if (detail::find_driver_symbol("cuGreenCtxStreamCreate") == nullptr) {
    throw DeviceError("the NVIDIA driver is too old: green contexts need one for CUDA 12.5 or later");
  }
  const CUdevice device = device_at(ordinal);
  CUcontext context = nullptr;
  SMLEASE_CU(cuDevicePrimaryCtxRetain, &context, device);
  primary_ = {context, [device](CUcontext) { SMLEASE_CU_ENTRY(cuDevicePrimaryCtxRelease)(device); }};
  const ContextScope scope(context);
  state_ = std::make_unique<detail::GpuState>(device, context, options);
}

Gpu::~Gpu() {
  const ContextScope scope(context());
  state_.reset();
}

const std::string& Gpu::name() const { return state_->name; }
std::size_t Gpu::memory_bytes() const { return state_->memory_bytes; }
int Gpu::sm_count() const { return state_->green.sm_count(); }
const std::vector<SmSet>& Gpu::groups() const { return state_->green.groups(); }

int Gpu::hardware_id(int sm) const {
  if (sm < 0 || sm >= sm_count()) throw UsageError(fmt::format("{} has no SM {}", name(), sm));
  return state_->hardware_ids[sm];
}

int Gpu::logical_sm(int hardware_id) const {
  const std::vector<int>& ids = state_->hardware_ids;
  const auto found = std::ranges::find(ids, hardware_id);
  if (found == ids.end()) throw UsageError(fmt::format("{} has no SM with the id {}", name(), hardware_id));
  return static_cast<int>(found - ids.begin());
}

std::vector<int> Gpu::library_sizes() const {
  SmSet sizes;
  for (const SmSet& first : groups()) {
    for (const SmSet& last : groups()) {
      if (first.front() <= last.front()) sizes.insert(last.back() + 1 - first.front());
    }
  }
  return sizes.members();
}

SmSet Gpu::library_sms(const SmSet& sms) const { return state_->green.sms_of(state_->green.largest_within(sms)); }

GpuStream Gpu::make_stream(const SmSet& sms, bool urgent) const {
  const int partition = state_->green.largest_within(sms);
  if (partition < 0) {
    throw UsageError(fmt::format(
        "kernels that are not marked cannot be confined to SMs {}: they need a lease that holds a whole group, such as "
        "SMs {}, and a green context for it within the memory budget. Whole groups give leases of {} SMs",
        sms.to_string(), groups().front().to_string(), fmt::join(library_sizes(), ", ")));
  }
  const ContextScope scope(context());
  return state_->green.make_stream(partition, urgent);
}

int Gpu::cublas_sm_target(const SmSet& sms) const {
  const SmSet granted = library_sms(sms);
  return granted.size() == sm_count() || state_->green.is_remainder(granted) ? 0 : granted.size();
}

void Gpu::launch(const KernelCall& call, CUstream stream) const {
  if (call.kernel().marked) throw UsageError("a marked kernel must be launched on a lane, not on a stream");
  const detail::LoadedKernel kernel = state_->kernels.find(call);
  if (call.shape().grid.volume() == 0) return;
  const ContextScope scope(context());
  detail::Untransformed tag;
  detail::launch_kernel(kernel.handle, call, &tag, {.grid = call.shape().grid, .stream = stream});
}

}  // namespace smlease
