#include <smlease/common/error.hpp>
#include <smlease/partition/cuda/driver_api.hpp>
#include <smlease/partition/cuda/gpu.hpp>
#include <smlease/partition/guard/ptx_scan.hpp>
#include <smlease/partition/nvrtc/compiler.hpp>

#include <cxxabi.h>
#include <fmt/format.h>
#include <nvJitLink.h>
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

/// A source that has compiled, with the direct forms of its kernels.
class Program {
 public:
  Program(const Source& source, int architecture)
      : kernel_(source.kernel), signature_(fmt::format("smlease_signature<decltype(&{})>", source.kernel)) {
    const std::string target = fmt::format("--gpu-architecture=compute_{}", architecture);
    std::vector<const char*> options{"--std=c++20", "-DSMLEASE_GUARDED", target.c_str()};
    for (const std::string& option : source.options) options.push_back(option.c_str());
    options.insert(options.end(), {"-I" SMLEASE_CUDA_INCLUDE, "-I" SMLEASE_CUDA_INCLUDE "/cccl"});
    compile(source, options);
    if (!ptx_.needs_direct_only) return;
    options.push_back("-DSMLEASE_DIRECT_ONLY");
    compile(source, options);
  }

  [[nodiscard]] const char* entry() const { return lowered(kernel_); }
  [[nodiscard]] const std::string& ptx() const { return ptx_.text; }

  /// Such as "void smlease_signature<void (*)(int, float*)>()".
  [[nodiscard]] std::string signature() const {
    const std::unique_ptr<char, void (*)(void*)> text(
        abi::__cxa_demangle(lowered(signature_), nullptr, nullptr, nullptr), std::free);
    if (!text) throw UsageError(fmt::format("the parameters of kernel '{}' cannot be read", kernel_));
    return text.get();
  }

 private:
  void compile(const Source& source, const std::vector<const char*>& options) {
    nvrtcProgram made = nullptr;
    check(nvrtcCreateProgram(&made, fmt::format(kFrame, source.text).c_str(), "kernel.cu", 0, nullptr, nullptr));
    program_ = {made, [](nvrtcProgram program) { nvrtcDestroyProgram(&program); }};
    for (const std::string& name : {kernel_, signature_}) check(nvrtcAddNameExpression(made, name.c_str()));
    if (nvrtcCompileProgram(made, static_cast<int>(options.size()), options.data()) != NVRTC_SUCCESS) {
      throw UsageError(fmt::format("kernel '{}' does not compile:\n{}", kernel_,
                                   read(nvrtcGetProgramLogSize, nvrtcGetProgramLog).c_str()));
    }
    ptx_ = make_elastic(read(nvrtcGetPTXSize, nvrtcGetPTX).c_str());
    if (!ptx_.errors.empty()) throw UsageError(fmt::format("{}", fmt::join(ptx_.errors, "\n")));
  }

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
  ElasticPtx ptx_;
};

/// The driver could do this too, but not for PTX that is newer than itself.
std::string assemble(const std::string& ptx, const Source& source, int architecture) {
  const bool is_specific = ptx.find(fmt::format(".target sm_{}a", architecture)) != std::string::npos;
  const std::string target = fmt::format("-arch=sm_{}{}", architecture, is_specific ? "a" : "");
  std::vector<const char*> options{target.c_str()};
  for (const std::string& option : source.options) {
    if (const std::size_t at = option.find("-maxrregcount="); at <= 1) options.push_back(option.c_str() + at);
  }
  nvJitLinkHandle made = nullptr;
  nvJitLinkResult result = nvJitLinkCreate(&made, options.size(), options.data());
  const std::shared_ptr<nvJitLink> linker(made, [](nvJitLinkHandle handle) { nvJitLinkDestroy(&handle); });
  const auto read = [&](auto get_size, auto get) {
    std::size_t size = 0;
    get_size(made, &size);
    std::string bytes(size, '\0');
    if (size > 0) get(made, bytes.data());
    return bytes;
  };
  if (result == NVJITLINK_SUCCESS)
    result = nvJitLinkAddData(made, NVJITLINK_INPUT_PTX, ptx.c_str(), ptx.size() + 1, "kernel.cu");
  if (result == NVJITLINK_SUCCESS) result = nvJitLinkComplete(made);
  if (result == NVJITLINK_SUCCESS) return read(nvJitLinkGetLinkedCubinSize, nvJitLinkGetLinkedCubin);
  throw UsageError(fmt::format("kernel '{}' does not assemble:\n{}", source.kernel,
                               read(nvJitLinkGetErrorLogSize, nvJitLinkGetErrorLog).c_str()));
}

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
  if (types.back().empty()) types.pop_back();
  return types;
}

}  // namespace

std::vector<std::string> inspect(const Source& source) {
  return parameters_in(Program(source, Gpu::count() > 0 ? architecture_of(0) : kArchitectureWithoutGpu).signature());
}

Kernel load(const Source& source, int gpu) {
  const int architecture = architecture_of(gpu);
  const Program program(source, architecture);
  const std::string code = assemble(program.ptx(), source, architecture);
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  SMLEASE_CU(cuLibraryLoadData, &library, code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  SMLEASE_CU(cuLibraryGetKernel, &kernel, library, program.entry());
  return {.entry = kernel,
          .kind = is_marked(parameters_in(program.signature())) ? KernelKind::marked : KernelKind::unmarked};
}

}  // namespace smlease::nvrtc
