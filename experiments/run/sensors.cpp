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

Sensors::Sensors() {
  void* library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (call(library, "nvmlInit_v2")) library_.reset(library, [](void* opened) { call(opened, "nvmlShutdown"); });
}

std::vector<GpuReading> Sensors::read() const {
  void* nvml = library_.get();
  std::vector<GpuReading> readings;
  void* gpu = nullptr;
  for (unsigned i = 0; call(nvml, "nvmlDeviceGetHandleByIndex_v2", i, &gpu); ++i) {
    readings.push_back({.name = text(nvml, "nvmlDeviceGetName", gpu),
                        .sm_mhz = number(nvml, "nvmlDeviceGetClockInfo", gpu, kClockSm),
                        .memory_mhz = number(nvml, "nvmlDeviceGetClockInfo", gpu, kClockMemory),
                        .watts = number(nvml, "nvmlDeviceGetPowerUsage", gpu) / 1000,
                        .watts_limit = number(nvml, "nvmlDeviceGetEnforcedPowerLimit", gpu) / 1000,
                        .celsius = number(nvml, "nvmlDeviceGetTemperature", gpu, kTemperatureGpu)});
  }
  return readings;
}

std::string Sensors::driver_version() const { return text(library_.get(), "nvmlSystemGetDriverVersion"); }

}  // namespace smlease::experiments
