#include <smlease/drivers/opencl/kernel.hpp>

#include <utility>

namespace smlease::detail {
namespace {

using Kind = OpenClArgument::Kind;

Kind kind_of(cl_kernel_arg_address_qualifier space) {
  if (space == CL_KERNEL_ARG_ADDRESS_PRIVATE) return Kind::value;
  return space == CL_KERNEL_ARG_ADDRESS_LOCAL ? Kind::local : Kind::buffer;
}

std::string_view needs(Kind kind) {
  if (kind == Kind::value) return "needs a value";
  return kind == Kind::local ? "needs a LocalMemory" : "needs a view or an Address";
}

std::string to_string(const WorkSize& size) {
  std::string text = size.dimensions == 0 ? "none" : std::to_string(size.sizes[0]);
  for (unsigned i = 1; i < size.dimensions; ++i) text += fmt::format(" x {}", size.sizes[i]);
  return text;
}

bool fits(const WorkSize& local, const WorkSize& global) {
  if (global.dimensions == 0 || (local.dimensions != 0 && local.dimensions != global.dimensions)) return false;
  for (unsigned i = 0; i < local.dimensions; ++i) {
    if (local.sizes[i] == 0 || global.sizes[i] % local.sizes[i] != 0) return false;
  }
  return true;
}

}  // namespace

OpenClKernel::OpenClKernel(const cl::Program& program, const cl::Device& device, std::string name)
    : name_(std::move(name)), most_local_bytes_(device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()) {
  cl_int status = CL_SUCCESS;
  kernel_ = cl::Kernel(program, name_.c_str(), &status);
  if (status == CL_INVALID_KERNEL_NAME) {
    throw UsageError(fmt::format("the OpenCL program has no kernel '{}'; it has '{}'", name_,
                                 program.getInfo<CL_PROGRAM_KERNEL_NAMES>()));
  }
  check_opencl(status, "create a kernel");
  const cl_uint count = kernel_.getInfo<CL_KERNEL_NUM_ARGS>();
  for (cl_uint i = 0; i < count; ++i) {
    parameters_.push_back(kind_of(kernel_.getArgInfo<CL_KERNEL_ARG_ADDRESS_QUALIFIER>(i, &status)));
    check_opencl(status, "describe a kernel's parameter");
  }
  own_local_bytes_ = kernel_.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(device);
}

void OpenClKernel::set_arguments(std::span<const OpenClArgument> arguments) {
  if (arguments.size() != parameters_.size()) {
    throw UsageError(fmt::format("the OpenCL kernel '{}' takes {} arguments, but was given {}", name_,
                                 parameters_.size(), arguments.size()));
  }
  for (cl_uint i = 0; i < arguments.size(); ++i) set_argument(i, arguments[i]);
  check_local_memory(arguments);
}

void OpenClKernel::set_argument(cl_uint index, const OpenClArgument& argument) {
  // A driver would take any eight bytes for a buffer, and crash.
  if (argument.kind != parameters_[index]) refuse(index, needs(parameters_[index]));
  const bool is_buffer = argument.kind == Kind::buffer;
  if (is_buffer && argument.bytes != 0) {
    refuse(index, "was given an address inside a buffer; pass the buffer and the offset as two arguments");
  }
  const cl_int status = is_buffer ? kernel_.setArg(index, sizeof(cl_mem), static_cast<const void*>(&argument.data))
                                  : kernel_.setArg(index, argument.bytes, argument.data);
  if (status == CL_INVALID_ARG_SIZE) refuse(index, fmt::format("cannot take {} bytes", argument.bytes));
  check_opencl(status, "set a kernel's argument");
}

// A driver need not refuse such a launch, and PoCL aborts.
void OpenClKernel::check_local_memory(std::span<const OpenClArgument> arguments) const {
  auto needed = static_cast<double>(own_local_bytes_);  // An integer sum could wrap.
  for (const OpenClArgument& argument : arguments) {
    if (argument.kind == Kind::local) needed += static_cast<double>(argument.bytes);
  }
  if (needed <= static_cast<double>(most_local_bytes_)) return;
  throw UsageError(fmt::format("the OpenCL kernel '{}' needs {:.0f} bytes of local memory, but the device has {}",
                               name_, needed, most_local_bytes_));
}

void OpenClKernel::refuse(cl_uint index, std::string_view cause) const {
  throw UsageError(fmt::format("the parameter '{} {}' of the OpenCL kernel '{}' {}",
                               kernel_.getArgInfo<CL_KERNEL_ARG_TYPE_NAME>(index),
                               kernel_.getArgInfo<CL_KERNEL_ARG_NAME>(index), name_, cause));
}

cl::Event OpenClKernel::enqueue(const cl::CommandQueue& queue, const OpenClLaunch& shape) const {
  const auto& [global, local] = shape;
  cl::Event event;
  const cl_int status =
      fits(local, global)
          ? clEnqueueNDRangeKernel(queue(), kernel_(), global.dimensions, nullptr, global.sizes.data(),
                                   local.dimensions == 0 ? nullptr : local.sizes.data(), 0, nullptr, &event())
          : CL_INVALID_WORK_GROUP_SIZE;
  if (status == CL_INVALID_WORK_GROUP_SIZE || status == CL_INVALID_WORK_ITEM_SIZE) {
    const auto limit = kernel_.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(queue.getInfo<CL_QUEUE_DEVICE>());
    throw UsageError(fmt::format(
        "the OpenCL kernel '{}' cannot run with the global size {} and the local size {}: a local size must "
        "divide the global one, hold at most {} work-items, and equal any reqd_work_group_size of the kernel",
        name_, to_string(global), to_string(local), limit));
  }
  check_opencl(status, "launch a kernel");
  return event;
}

}  // namespace smlease::detail
