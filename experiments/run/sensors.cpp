#include <smlease/experiments/run/sensors.hpp>

#include <dlfcn.h>

#include <array>

namespace smlease::experiments {
namespace {

// NVML comes with the driver, and its header only with the full toolkit. These are its values.
constexpr int kClockSm = 1;
constexpr int kClockMemory = 2;
constexpr int kTemperatureGpu = 0;
constexpr unsigned kTextBytes = 96;

/// Whether an NVML function exists and succeeded.
template <class... Arguments>
bool call(void* library, const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<int (*)(Arguments...)>(library == nullptr ? nullptr : dlsym(library, name));
  return function != nullptr && function(arguments...) == 0;
}

template <class... Arguments>
double number(void* library, const char* name, Arguments... arguments) {
  unsigned value = 0;
  return call(library, name, arguments..., &value) ? value : kNone;
}

template <class... Arguments>
std::string text(void* library, const char* name, Arguments... arguments) {
  std::array<char, kTextBytes> buffer{};
  return call(library, name, arguments..., buffer.data(), kTextBytes) ? buffer.data() : "";
}

}  // namespace

Sensors::Sensors(const Machine& machine, const char* library) {
  void* nvml = dlopen(library, RTLD_NOW | RTLD_LOCAL);
  if (!call(nvml, "nvmlInit_v2")) return;
  library_.reset(nvml, [](void* opened) { call(opened, "nvmlShutdown"); });
  for (const DeviceInfo& gpu : machine.gpus) {
    void* handle = nullptr;
    gpus_.push_back(call(nvml, "nvmlDeviceGetHandleByPciBusId_v2", gpu.pci_bus_id.c_str(), &handle) ? handle : nullptr);
  }
}

std::vector<GpuReading> Sensors::read() const {
  std::vector<GpuReading> readings;
  for (void* gpu : gpus_) {
    void* nvml = gpu != nullptr ? library_.get() : nullptr;
    unsigned long long millijoules = 0;
    const bool has_energy = call(nvml, "nvmlDeviceGetTotalEnergyConsumption", gpu, &millijoules);
    readings.push_back({.name = text(nvml, "nvmlDeviceGetName", gpu),
                        .sm_mhz = number(nvml, "nvmlDeviceGetClockInfo", gpu, kClockSm),
                        .memory_mhz = number(nvml, "nvmlDeviceGetClockInfo", gpu, kClockMemory),
                        .watts = number(nvml, "nvmlDeviceGetPowerUsage", gpu) / 1000,
                        .watts_limit = number(nvml, "nvmlDeviceGetEnforcedPowerLimit", gpu) / 1000,
                        .celsius = number(nvml, "nvmlDeviceGetTemperature", gpu, kTemperatureGpu),
                        .joules = has_energy ? static_cast<double>(millijoules) / 1000 : kNone});
  }
  return readings;
}

std::string Sensors::driver_version() const { return text(library_.get(), "nvmlSystemGetDriverVersion"); }

}  // namespace smlease::experiments
