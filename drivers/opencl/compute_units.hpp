#pragma once

#include <smlease/drivers/device.hpp>
#include <smlease/drivers/opencl/bindings.hpp>

#include <sys/types.h>

#include <map>
#include <mutex>
#include <tuple>
#include <vector>

namespace smlease::detail {

/// The threads that PoCL's CPU devices share, and the cores that they are held to. Thread-safe.
///
/// Each compute unit is one thread, and a sub-device is a range of consecutive units. Unit `i` stands for the process's
/// core `i`, so disjoint leases get disjoint sub-devices. Every command wakes all threads, and any of them may do a
/// copy, so those of no sub-device are held to the cores of the others.
class ComputeUnits {
 public:
  /// Whether `device` works in that way. OpenCL itself does not say which thread runs what.
  [[nodiscard]] static bool can_hold(const cl::Device& device);

  /// The threads belong to the process, so all devices and runtimes get the same object. The first call waits for
  /// running kernels.
  [[nodiscard]] static ComputeUnits& of(const cl::Device& device, const cl::Context& context);

  ComputeUnits(const cl::Device& device, const cl::Context& context);

  /// Gives `lease` the units from `first` on, one for each of `cores`.
  void assign(const CoreLease& lease, int first, std::vector<int> cores);
  void release(const CoreLease& lease) noexcept;

  /// Null if `lease` has no units.
  [[nodiscard]] cl::Device sub_device(const cl::Device& device, const CoreLease& lease);

  [[nodiscard]] int size() const { return static_cast<int>(threads_.size()); }

 private:
  struct UnitThread {
    pid_t id = 0;
    CpuSet original;
    CpuSet present;
  };
  struct Assignment {
    int first = 0;
    std::vector<int> cores;
  };

  [[nodiscard]] cl::Device range(cl::Device device, int first, int count);
  void pin_threads();

  cl::Context context_;  // PoCL may end its threads with its last context.
  std::mutex mutex_;
  std::vector<UnitThread> threads_;
  std::map<const CoreLease*, Assignment> assignments_;
  // Kept for good, since PoCL's queues do not retain their devices.
  std::map<std::tuple<cl_device_id, int, int>, cl::Device> ranges_;
};

/// Runs kernels on the longest run of neighbouring cores among those that it is given.
class SubDeviceLease final : public CoreLease {
 public:
  /// `cores` are all of the process's, with neighbours together.
  SubDeviceLease(ComputeUnits& units, std::vector<int> cores);
  ~SubDeviceLease() override { units_.release(*this); }

  void resize(const CpuSet& cpus) override;

  /// Throws `ResourceError` if there is no core to run on.
  [[nodiscard]] cl::Device sub_device(const cl::Device& device) const;

 private:
  ComputeUnits& units_;
  std::vector<int> cores_;  // By unit.
};

}  // namespace smlease::detail
