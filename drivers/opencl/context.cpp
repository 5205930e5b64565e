#include <smlease/drivers/opencl/context.hpp>

#include <smlease/drivers/opencl/signals.hpp>

#include <utility>

namespace smlease::detail {

OpenClContext::OpenClContext(cl::Device device) : device_(std::move(device)) {
  forward_kernel_traps();
  const SignalGuard guard;
  cl_int status = CL_SUCCESS;
  context_ = cl::Context(device_, nullptr, nullptr, nullptr, &status);
  check_opencl(status, "create a context");
}

const cl::Program& OpenClContext::built(const OpenClProgram& program) {
  std::unique_lock lookup(mutex_);
  Build& build = builds_[program];
  lookup.unlock();
  const std::scoped_lock lock(build.mutex);
  if (build.program() == nullptr) compile(program, build);
  if (!build.failure.empty()) throw UsageError(build.failure);
  return build.program;
}

void OpenClContext::compile(const OpenClProgram& program, Build& build) const {
  if (program.source().empty()) throw UsageError("an OpenCL program's source is empty");
  const SignalGuard guard;
  cl_int status = CL_SUCCESS;
  const cl::Program compiled(context_, program.source(), false, &status);
  check_opencl(status, "create a program");
  status = compiled.build(device_, (program.options() + " -cl-kernel-arg-info").c_str());
  if (status == CL_BUILD_PROGRAM_FAILURE || status == CL_INVALID_BUILD_OPTIONS) {
    build.failure = fmt::format("an OpenCL program does not build for {} with the options '{}':\n{}",
                                device_.getInfo<CL_DEVICE_NAME>(), program.options(),
                                compiled.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device_));
  } else {
    check_opencl(status, "build a program");
  }
  build.program = compiled;
}

}  // namespace smlease::detail
