#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/gpu.hpp>
#include <smlease/partition/cuda/host/gpu_state.hpp>
#include <smlease/partition/gpu_support.hpp>
#include <smlease/partition/hardware_queues.hpp>
#include <smlease/partition/protocol.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

namespace smlease {
namespace {

using detail::GpuFacts;

/// CUDA starts once in a process.
struct Driver {
  Driver() {
    if (detail::find_driver_symbol("cuInit") == nullptr) return;
    detail::ask_for_hardware_queues();
    const CUresult result = SMLEASE_CU_ENTRY(cuInit)(0);
    if (result == CUDA_ERROR_NO_DEVICE || result == CUDA_ERROR_STUB_LIBRARY) return;
    try {
      check_cuda(result, "starting the NVIDIA driver");
      int version = 0;
      SMLEASE_CU(cuDriverGetVersion, &version);
      problem = detail::problem_with_driver(version, CUDA_VERSION);
      if (problem.empty()) SMLEASE_CU(cuDeviceGetCount, &gpus);
    } catch (const Error& error) {
      problem = error.what();
    }
  }

  [[nodiscard]] static const Driver& get() {
    static const auto& driver = *new Driver;  // Destructors of other statics may still ask.
    return driver;
  }

  int gpus = 0;
  std::string problem;
};

GpuFacts facts_of(CUdevice device) {
  const auto value = [&](CUdevice_attribute attribute) { return device_attribute(device, attribute); };
  const char* percentage = std::getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");  // NOLINT(concurrency-mt-unsafe)
  return {.major = value(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
          .minor = value(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
          .sm_count = value(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          .prohibited = value(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) == CU_COMPUTEMODE_PROHIBITED,
          .maps_host_memory =
              value(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING) != 0 && value(CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY) != 0,
          .writes_from_streams = value(CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS) != 0,
          .under_mps = value(CU_DEVICE_ATTRIBUTE_MPS_ENABLED) != 0,
          .mps_percentage = percentage != nullptr ? std::strtod(percentage, nullptr) : 100};
}

std::shared_ptr<CUctx_st> retain_primary_context(CUdevice device) {
  CUcontext context = nullptr;
  const CUresult result = SMLEASE_CU_ENTRY(cuDevicePrimaryCtxRetain)(&context, device);
  if (result != CUDA_SUCCESS && !is_fault(result) &&
      device_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) == CU_COMPUTEMODE_EXCLUSIVE_PROCESS) {
    check_cuda(result, "its compute mode admits one process at a time, and taking it");
  }
  check_cuda(result, "opening it");
  return {context, [device](CUcontext) { SMLEASE_CU_ENTRY(cuDevicePrimaryCtxRelease)(device); }};
}

}  // namespace

detail::GpuState::GpuState(CUdevice cuda_device, CUcontext primary_context, const GpuOptions& gpu_options)
    : context(primary_context),
      options(gpu_options),
      name(device_name(cuda_device)),
      green(cuda_device, options.green_budget_bytes, options.finest_groups),
      control_stream(green.make_stream(0, true)),
      controls(control_stream.get()),
      kernels(cuda_device, context) {
  SMLEASE_CU(cuDeviceTotalMem, &memory_bytes, cuda_device);
  cycles_per_second = 1e3 * device_attribute(cuda_device, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  overlaps_launches = device_attribute(cuda_device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 9;

  const SharedControl scratch = controls.acquire(0);
  const SmGroups::Probe probe = [&](const SmSet& sms) {
    return green.on_new_context(sms,
                                [&](CUstream stream) { return utilities.probe(stream, sms.size(), scratch->control); });
  };
  const std::optional<std::vector<int>> ids = green.groups().hardware_ids(probe);
  has_fixed_ids = ids.has_value();
  if (!ids && !facts_of(cuda_device).under_mps) throw DeviceError("its green contexts do not keep to fixed SMs");
  hardware_ids = ids.value_or(SmSet::range(0, green.sm_count()).members());
}

int Gpu::count() { return Driver::get().gpus; }
const std::string& Gpu::driver_problem() { return Driver::get().problem; }

Gpu::Gpu(int ordinal, const GpuOptions& options) : ordinal_(ordinal) {
  if (!driver_problem().empty()) throw DeviceError(driver_problem());
  if (ordinal < 0 || ordinal >= count()) {
    throw ResourceError(fmt::format("there is no GPU {}: CUDA finds {} on this machine", ordinal, count()));
  }
  if (options.patience.count() <= 0) throw UsageError("the patience of checking mode must be positive");
  CUdevice device = 0;
  SMLEASE_CU(cuDeviceGet, &device, ordinal);
  try {
    if (const std::string objection = problem_with_gpu(facts_of(device)); !objection.empty()) {
      throw DeviceError(objection);
    }
    primary_ = retain_primary_context(device);
    const ContextScope scope(context());
    state_ = std::make_unique<detail::GpuState>(device, context(), options);
  } catch (const Error& error) {
    throw DeviceError(fmt::format("GPU {} ({}) cannot be used: {}", ordinal, device_name(device), error.what()));
  }
}

Gpu::~Gpu() {
  if (state_->is_stuck) {  // Freeing anything would wait for the kernel, which only the end of the process ends.
    state_.release()->kept_context = primary_;
    return;
  }
  const ContextScope scope(context());
  state_.reset();
}

const std::string& Gpu::name() const { return state_->name; }
std::size_t Gpu::memory_bytes() const { return state_->memory_bytes; }
int Gpu::sm_count() const { return state_->green.sm_count(); }
const std::vector<SmSet>& Gpu::groups() const { return state_->green.groups().list(); }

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
  for (const SmSet& run : state_->green.groups().runs()) sizes.insert(run.size());
  sizes.insert(sm_count());
  return sizes.members();
}

SmSet Gpu::library_sms(const SmSet& sms) const {
  return state_->green.sms_of(state_->green.largest_within(sms).number);
}

GpuStream Gpu::make_stream(const SmSet& sms, bool urgent) const {
  const int partition = state_->green.largest_within(sms).number;
  if (partition < 0) {
    throw UsageError(fmt::format(
        "kernels that are not marked cannot be confined to SMs {}: they need a lease that holds a whole group, such as "
        "SMs {}, and a green context for it within the memory budget. Whole groups give leases of {} SMs",
        sms.to_string(), groups().front().to_string(), fmt::join(library_sizes(), ", ")));
  }
  const ContextScope scope(context());
  return state_->green.make_stream(partition, urgent);
}

CUgreenCtx Gpu::green_context(const SmSet& library_sms) const { return state_->green.context_of(library_sms); }

int Gpu::cublas_sm_target(const SmSet& sms) const {
  if (state_->options.finest_groups) return 0;
  const SmSet granted = library_sms(sms);
  return granted.size() == sm_count() || state_->green.groups().is_remainder(granted) ? 0 : granted.size();
}

void Gpu::launch(const KernelCall& call, CUstream stream) const {
  if (call.kernel().kind == KernelKind::marked)
    throw UsageError("a marked kernel must be launched on a lane, not on a stream");
  const detail::LoadedKernel& kernel = state_->kernels.find(call);
  if (call.shape().grid.volume() == 0) return;
  const ContextScope scope(context());
  detail::Untransformed tag;
  detail::launch_kernel(kernel.native.handle, call, {.first = &tag}, {.grid = call.shape().grid, .stream = stream});
}

void Gpu::launch_to_its_end(const KernelCall& call, CUstream stream, int sms) const {
  constexpr std::int64_t kMostWaves = 8;
  const detail::LoadedKernel& kernel = state_->kernels.find(call);
  const Extent& grid = call.shape().grid;
  const bool is_marked = call.kernel().kind == KernelKind::marked;
  if (kernel.blocks_wait || kernel.has_grid_group || (is_marked && state_->options.checking)) {
    throw UsageError(fmt::format("kernel {} has to be watched while it runs", kernel.name));
  }
  const bool is_elastic = is_marked || kernel.direct.handle != nullptr;
  if (is_elastic && grid.volume() > kMostWaves * kernel.direct.blocks_per_sm * sms) {
    throw UsageError(fmt::format("kernel {} has to be able to resize while it runs", kernel.name));
  }
  if (!is_marked) return launch(call, stream);
  if (grid.volume() == 0) return;
  const ContextScope scope(context());
  detail::Attempt unused{};
  detail::DirectAttempt attempt{};  // No block is gated.
  detail::launch_kernel(kernel.direct.handle, call, {&unused, &attempt}, {.grid = grid, .stream = stream});
}

}  // namespace smlease
