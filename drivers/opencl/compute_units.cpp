#include <smlease/drivers/opencl/compute_units.hpp>

#include <smlease/drivers/cpu/affinity.hpp>

#include <unistd.h>

#include <algorithm>
#include <span>
#include <utility>

namespace smlease::detail {

bool ComputeUnits::can_hold(const cl::Device& device) {
  const auto partitions = device.getInfo<CL_DEVICE_PARTITION_PROPERTIES>();
  return (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0 &&
         cl::Platform(device.getInfo<CL_DEVICE_PLATFORM>()).getInfo<CL_PLATFORM_NAME>() ==
             "Portable Computing Language" &&
         std::ranges::count(partitions, CL_DEVICE_PARTITION_BY_COUNTS) > 0;
}

ComputeUnits& ComputeUnits::of(const cl::Device& device, const cl::Context& context) {
  static auto& units = *new ComputeUnits(device, context);  // Static contexts may end after it would.
  return units;
}

// A native kernel on a sub-device of one unit runs on that unit's thread.
ComputeUnits::ComputeUnits(const cl::Device& device, const cl::Context& context)
    : context_(context), threads_(device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>()) {
  const auto identify = [](void* argument) {
    const CpuSet cores = thread_affinity();
    **static_cast<UnitThread**>(argument) = {gettid(), cores, cores};
  };
  for (int unit = 0; unit < size(); ++unit) {
    cl_int status = CL_SUCCESS;
    const cl::CommandQueue queue(context, range(device, unit, 1), cl::QueueProperties::None, &status);
    check_opencl(status, "create a queue on a sub-device");
    UnitThread* thread = &threads_[unit];
    check_opencl(clEnqueueNativeKernel(queue(), identify, static_cast<void*>(&thread), sizeof(void*), 0, nullptr,
                                       nullptr, 0, nullptr, nullptr),
                 "queue a native kernel");
    check_opencl(queue.finish(), "run a native kernel");
  }
}

void ComputeUnits::assign(const CoreLease& lease, int first, std::vector<int> cores) {
  const std::scoped_lock lock(mutex_);
  assignments_[&lease] = {first, std::move(cores)};
  pin_threads();
}

void ComputeUnits::release(const CoreLease& lease) noexcept try {
  const std::scoped_lock lock(mutex_);
  assignments_.erase(&lease);
  pin_threads();
} catch (const ResourceError&) {
  // The process has lost those cores, and Linux has moved the threads off them.
}

cl::Device ComputeUnits::sub_device(const cl::Device& device, const CoreLease& lease) {
  const std::scoped_lock lock(mutex_);
  const auto& [first, cores] = assignments_[&lease];
  return cores.empty() ? cl::Device(nullptr) : range(device, first, static_cast<int>(cores.size()));
}

cl::Device ComputeUnits::range(cl::Device device, int first, int count) {
  if (count == size()) return device;
  if (const auto found = ranges_.find({device(), first, count}); found != ranges_.end()) return found->second;
  std::vector<cl_device_partition_property> counts{CL_DEVICE_PARTITION_BY_COUNTS};
  if (first > 0) counts.push_back(first);
  counts.insert(counts.end(), {count, CL_DEVICE_PARTITION_BY_COUNTS_LIST_END, 0});
  std::vector<cl::Device> parts;
  check_opencl(device.createSubDevices(counts.data(), &parts), "create a sub-device");
  return ranges_.emplace(std::tuple(device(), first, count), parts.back()).first->second;
}

void ComputeUnits::pin_threads() {
  std::vector<CpuSet> wanted(threads_.size());
  CpuSet leased;
  for (const auto& [lease, assignment] : assignments_) {
    for (int unit = assignment.first; const int core : assignment.cores) wanted[unit++] = CpuSet::of({core});
    leased = std::move(leased) | CpuSet(assignment.cores);
  }
  for (int unit = 0; unit < size(); ++unit) {
    UnitThread& thread = threads_[unit];
    const CpuSet& cores = !wanted[unit].empty() ? wanted[unit] : !leased.empty() ? leased : thread.original;
    if (cores == thread.present) continue;
    set_thread_affinity(cores, thread.id);
    thread.present = cores;
  }
}

SubDeviceLease::SubDeviceLease(ComputeUnits& units, std::vector<int> cores) : units_(units), cores_(std::move(cores)) {
  cores_.resize(std::min<std::size_t>(cores_.size(), units.size()));
}

void SubDeviceLease::resize(const CpuSet& cpus) {
  std::span<const int> longest = std::span(cores_).first(0);
  for (std::size_t unit = 0, length = 0; unit < cores_.size(); ++unit) {
    length = cpus.contains(cores_[unit]) ? length + 1 : 0;
    if (length > longest.size()) longest = std::span(cores_).subspan(unit + 1 - length, length);
  }
  units_.assign(*this, static_cast<int>(longest.data() - cores_.data()), {longest.begin(), longest.end()});
}

cl::Device SubDeviceLease::sub_device(const cl::Device& device) const {
  cl::Device part = units_.sub_device(device, *this);
  if (part() != nullptr) return part;
  throw ResourceError(fmt::format(
      "the OpenCL device computes on the host's cores {}, and the context has none of them: give it one with 'cpus', "
      "or leave one unleased",
      CpuSet(cores_).to_string()));
}

}  // namespace smlease::detail
