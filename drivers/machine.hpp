#pragma once

#include <smlease/partition/index_set.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease {

enum class DeviceKind : std::uint8_t { cpu, cuda, opencl };
inline constexpr std::size_t kDeviceKinds = 3;

[[nodiscard]] constexpr std::string_view to_string(DeviceKind kind) {
  return kind == DeviceKind::cpu ? "cpu" : kind == DeviceKind::cuda ? "cuda" : "opencl";
}

/// One hardware thread that the process may use.
struct Core {
  int id = 0;  ///< The operating system's number.
  int numa_node = 0;
  int cache = 0;  ///< Equal for cores that share their last-level cache.
};

struct DeviceInfo {
  DeviceKind kind = DeviceKind::cpu;
  std::string name{};
  std::string driver{};  ///< The driver's or platform's name and version.
  std::size_t memory_bytes = 0;
  int sm_count = 0;             ///< Zero unless the kind is `cuda`.
  std::string uuid{};           ///< Of a GPU, as nvidia-smi spells it.
  std::vector<SmSet> groups{};  ///< The driver's green-context groups: consecutive ranges that cover all SMs.
  std::string pci_bus_id{};     ///< Of a CUDA GPU.
  bool uses_cores = false;      ///< An OpenCL device that contexts share, each on its own cores of the host.
};

/// A machine as data.
struct Machine {
  std::string cpu_name{};
  std::size_t memory_bytes = 0;
  std::vector<Core> cores{};  ///< Neighbours in this list are neighbours in the hardware.
  std::vector<DeviceInfo> gpus{};
  std::vector<DeviceInfo> opencl{};
  std::string gpu_problem{};  ///< Why the GPUs after those in `gpus` cannot be used, if there are any.
};

}  // namespace smlease

#pragma GCC visibility pop
