#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/driver_api.hpp>
#include <smlease/partition/cuda/gpu.hpp>
#include <smlease/partition/guard/ptx_scan.hpp>
#include <smlease/partition/nvrtc/compiler.hpp>

#include <cxxabi.h>
#include <fmt/format.h>
#include <nvrtc.h>

#include <cstdlib>
#include <string_view>

namespace smlease::nvrtc {
namespace {

constexpr int kArchitectureWithoutGpu = 80;

// The lowered name of an instance of the last template spells out a kernel's parameters, even if it is extern "C".
constexpr std::string_view kFrame = R"(#include <smlease/partition/cuda/kernel.cuh>
#line 1 "kernel.cu"
{}
template <class> __global__ void smlease_signature() {{}}
)";

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) throw Error(fmt::format("NVRTC failed: {}", nvrtcGetErrorString(result)));
}

int architecture_of(int gpu) {
  CUdevice device = 0;
  int major = 0;
  int minor = 0;
  SMLEASE_CU(cuDeviceGet, &device, gpu);
  SMLEASE_CU(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  SMLEASE_CU(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  return 10 * major + minor;
}

/// A source that has compiled and passed the scan.
class Program {
 public:
  Program(const Source& source, const std::string& target)
      : kernel_(source.kernel), signature_(fmt::format("smlease_signature<decltype(&{})>", source.kernel)) {
    nvrtcProgram made = nullptr;
    check(nvrtcCreateProgram(&made, fmt::format(kFrame, source.text).c_str(), "kernel.cu", 0, nullptr, nullptr));
    program_ = {made, [](nvrtcProgram program) { nvrtcDestroyProgram(&program); }};
    for (const std::string& name : {kernel_, signature_}) check(nvrtcAddNameExpression(made, name.c_str()));

    const std::string architecture = "--gpu-architecture=" + target;
    std::vector<const char*> options{"--std=c++20", "-DSMLEASE_GUARDED", architecture.c_str()};
    for (const std::string& option : source.options) options.push_back(option.c_str());
    options.insert(options.end(), {"-I" SMLEASE_CUDA_INCLUDE, "-I" SMLEASE_CUDA_INCLUDE "/cccl"});
    if (nvrtcCompileProgram(made, static_cast<int>(options.size()), options.data()) != NVRTC_SUCCESS) {
      throw UsageError(fmt::format("kernel '{}' does not compile:\n{}", kernel_,
                                   read(nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str()));
    }
    const std::string ptx = read(nvrtcGetPTXSize, nvrtcGetPTX);
    if (const auto faults = check_marked_kernels(ptx.c_str()); !faults.empty()) {
      throw UsageError(fmt::format("{}", fmt::join(faults, "\n")));
    }
  }

  [[nodiscard]] const char* entry() const { return lowered(kernel_); }
  [[nodiscard]] std::string machine_code() const { return read(nvrtcGetCUBINSize, nvrtcGetCUBIN); }

  /// Such as "void smlease_signature<void (*)(int, float*)>()".
  [[nodiscard]] std::string signature() const {
    const std::unique_ptr<char, void (*)(void*)> text(
        abi::__cxa_demangle(lowered(signature_), nullptr, nullptr, nullptr), std::free);
    if (!text) throw UsageError(fmt::format("the parameters of kernel '{}' cannot be read", kernel_));
    return text.get();
  }

 private:
  [[nodiscard]] const char* lowered(const std::string& expression) const {
    const char* name = nullptr;
    check(nvrtcGetLoweredName(program_.get(), expression.c_str(), &name));
    return name;
  }

  [[nodiscard]] std::string read(nvrtcResult (*get_size)(nvrtcProgram, std::size_t*),
                                 nvrtcResult (*get)(nvrtcProgram, char*)) const {
    std::size_t size = 0;
    check(get_size(program_.get(), &size));
    std::string bytes(size, '\0');
    check(get(program_.get(), bytes.data()));
    return bytes;
  }

  std::string kernel_;
  std::string signature_;
  std::shared_ptr<std::remove_pointer_t<nvrtcProgram>> program_;
};

std::vector<std::string> parameters_in(std::string_view signature) {
  constexpr std::string_view kStart = "(*)(";
  std::vector<std::string> types(1);
  int depth = 0;
  for (const char letter : signature.substr(signature.find(kStart) + kStart.size())) {
    depth += static_cast<int>(letter == '(' || letter == '<') - static_cast<int>(letter == ')' || letter == '>');
    if (depth < 0) break;
    if (depth == 0 && letter == ',') {
      types.emplace_back();
    } else if (letter != ' ' || !types.back().empty()) {
      types.back() += letter;
    }
  }
  return types;
}

}  // namespace

// Stopping at PTX lets the scan explain what the assembler would only reject.
std::vector<std::string> inspect(const Source& source) {
  const int architecture = Gpu::count() > 0 ? architecture_of(0) : kArchitectureWithoutGpu;
  return parameters_in(Program(source, fmt::format("compute_{}", architecture)).signature());
}

Kernel load(const Source& source, int gpu) {
  const Program program(source, fmt::format("sm_{}", architecture_of(gpu)));
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  SMLEASE_CU(cuLibraryLoadData, &library, program.machine_code().data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  SMLEASE_CU(cuLibraryGetKernel, &kernel, library, program.entry());
  return {.entry = kernel};
}

}  // namespace smlease::nvrtc
