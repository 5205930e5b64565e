#include <smlease/drivers/memory_pool.hpp>
#include <smlease/drivers/opencl/command_queue.hpp>
#include <smlease/drivers/opencl/compute_units.hpp>
#include <smlease/drivers/opencl/context.hpp>
#include <smlease/drivers/opencl/discovery.hpp>
#include <smlease/drivers/opencl/signals.hpp>

#include <unistd.h>

#include <mutex>
#include <optional>
#include <utility>

namespace smlease {
namespace {

constexpr cl_uint kNvidia = 0x10DE;

// The memory of a CPU device is the host's, so most of it must not lie idle in a pool.
constexpr std::size_t kIdleShare = 8;

class OpenClDevice final : public Device {
 public:
  OpenClDevice(const cl::Platform& platform, cl::Device device, std::vector<int> cores)
      : device_(std::move(device)),
        cores_(std::move(cores)),
        info_{.kind = DeviceKind::opencl,
              .name = device_.getInfo<CL_DEVICE_NAME>(),
              .driver = platform.getInfo<CL_PLATFORM_NAME>() + " " + device_.getInfo<CL_DRIVER_VERSION>(),
              .memory_bytes = device_.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>(),
              .uses_cores = detail::ComputeUnits::can_hold(device_)},
        pool_({.allocate = [this](std::size_t bytes) { return create_buffer(bytes); },
               .free = [](void* buffer) { clReleaseMemObject(static_cast<cl_mem>(buffer)); },
               .capacity = info_.memory_bytes,
               .idle_limit = info_.memory_bytes / kIdleShare}) {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }
  void* allocate(std::size_t bytes) override { return pool_.allocate(bytes); }
  void release(void* base, std::size_t bytes) noexcept override { pool_.release(base, bytes); }

  std::unique_ptr<Queue> make_queue(const QueueOptions& options) override {
    return detail::make_command_queue(*this, context(), options.cores);
  }

  std::unique_ptr<SmLease> make_lease(const SmSet& /*sms*/) override {
    throw UsageError("an OpenCL device cannot be held to SMs");
  }

  std::unique_ptr<CoreLease> make_core_lease() override {
    if (!info_.uses_cores) return nullptr;
    return std::make_unique<detail::SubDeviceLease>(detail::ComputeUnits::of(device_, context().native()), cores_);
  }

 private:
  detail::OpenClContext& context() {
    const std::scoped_lock lock(mutex_);
    return context_ ? *context_ : context_.emplace(device_);
  }

  void* create_buffer(std::size_t bytes) {
    cl_int status = CL_SUCCESS;
    cl_mem buffer = clCreateBuffer(context().native()(), CL_MEM_READ_WRITE, bytes, nullptr, &status);
    if (status == CL_INVALID_BUFFER_SIZE) {
      throw ResourceError(fmt::format("one buffer on {} holds at most {} bytes: split the handle", info_.name,
                                      device_.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>()));
    }
    const bool too_large =
        status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES || status == CL_OUT_OF_HOST_MEMORY;
    if (!too_large) detail::check_opencl(status, "create a buffer");
    return buffer;
  }

  cl::Device device_;
  std::vector<int> cores_;
  DeviceInfo info_;
  std::mutex mutex_;
  std::optional<detail::OpenClContext> context_;
  MemoryPool pool_;
};

// The loader calls an older device's functions of OpenCL 1.2 through null pointers.
bool is_usable(const cl::Device& device) {
  const std::string version = device.getInfo<CL_DEVICE_VERSION>();
  return !version.starts_with("OpenCL 1.0") && !version.starts_with("OpenCL 1.1") &&
         device.getInfo<CL_DEVICE_AVAILABLE>() != 0 && device.getInfo<CL_DEVICE_COMPILER_AVAILABLE>() != 0;
}

}  // namespace

std::vector<std::shared_ptr<Device>> open_opencl_devices(bool with_cuda_gpus, const std::vector<int>& cores) {
  // A child of fork lacks the drivers' threads, and would wait for them for ever.
  static const pid_t first_user = getpid();
  if (getpid() != first_user) return {};
  const detail::SignalGuard guard;
  // A missing or broken driver leaves these lists empty, which is all that needs to be known.
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  std::vector<std::shared_ptr<Device>> opened;
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
    for (const cl::Device& device : devices) {
      if (is_usable(device) && (with_cuda_gpus || device.getInfo<CL_DEVICE_VENDOR_ID>() != kNvidia)) {
        opened.push_back(std::make_shared<OpenClDevice>(platform, device, cores));
      }
    }
  }
  return opened;
}

}  // namespace smlease
