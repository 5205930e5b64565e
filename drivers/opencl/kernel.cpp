#include <smlease/drivers/opencl/kernel.hpp>

#include <algorithm>
#include <array>
#include <utility>

namespace smlease::detail {
namespace {

using Kind = OpenClArgument::Kind;
using Type = OpenClArgument::Type;

Kind kind_of(cl_kernel_arg_address_qualifier space) {
  if (space == CL_KERNEL_ARG_ADDRESS_PRIVATE) return Kind::value;
  return space == CL_KERNEL_ARG_ADDRESS_LOCAL ? Kind::local : Kind::buffer;
}

std::string_view needs(Kind kind) {
  if (kind == Kind::value) return "needs a value";
  return kind == Kind::local ? "needs a LocalMemory" : "needs a view or an Address";
}

std::string_view to_string(Type type) {
  return type == Type::integer ? "an integer" : type == Type::float32 ? "a float" : "a double";
}

// OpenCL gives a typedef by its own name, so the compiler is asked what it stands for. The answer comes back as the
// work-group size of an added kernel. A compiler that is not Clang leaves it unknown.
Type type_behind(const std::string& name, OpenClContext& context, const OpenClProgram& program) try {
  constexpr std::string_view kProbe = R"(
    #define SMLEASE_IS(other) __builtin_types_compatible_p({0}, other)
    __attribute__((reqd_work_group_size(
        __builtin_classify_type(*({0}*)0) == 1 ? 2 : SMLEASE_IS(float) ? 3 : SMLEASE_IS(__typeof__(1.0)) ? 4 : 1, 1, 1)))
    __kernel void smlease_probe() {{}})";
  const OpenClProgram probe(program.source() + fmt::format(kProbe, name), program.options());
  const cl::Kernel kernel(context.built(probe), "smlease_probe");
  const std::size_t answer = kernel.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(context.device())[0];
  return answer == 2 ? Type::integer : answer == 3 ? Type::float32 : answer == 4 ? Type::float64 : Type::unknown;
} catch (const UsageError&) {
  return Type::unknown;
}

// `name` is such as "uint", "float4*" or "real".
Type type_named(std::string name, OpenClContext& context, const OpenClProgram& program) {
  constexpr std::array kIntegers{"char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"};
  if (name.ends_with('*')) name.pop_back();
  const std::string element = name.substr(0, name.find_last_not_of("0123456789") + 1);
  if (element == "float") return Type::float32;
  if (element == "double") return Type::float64;
  if (std::ranges::count(kIntegers, element) > 0) return Type::integer;
  return element == "half" || element == "void" ? Type::unknown : type_behind(name, context, program);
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

OpenClKernel::OpenClKernel(OpenClContext& context, const OpenClProgram& program, std::string name)
    : context_(&context),
      program_(program),
      name_(std::move(name)),
      most_local_bytes_(context.device().getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()) {
  const cl::Program& built = context.built(program);
  cl_int status = CL_SUCCESS;
  kernel_ = cl::Kernel(built, name_.c_str(), &status);
  if (status == CL_INVALID_KERNEL_NAME) {
    throw UsageError(fmt::format("the OpenCL program has no kernel '{}'; it has '{}'", name_,
                                 built.getInfo<CL_PROGRAM_KERNEL_NAMES>()));
  }
  check_opencl(status, "create a kernel");
  const cl_uint count = kernel_.getInfo<CL_KERNEL_NUM_ARGS>();
  for (cl_uint i = 0; i < count; ++i) {
    parameters_.push_back({kind_of(kernel_.getArgInfo<CL_KERNEL_ARG_ADDRESS_QUALIFIER>(i, &status)), std::nullopt});
    check_opencl(status, "describe a kernel's parameter");
  }
  own_local_bytes_ = kernel_.getWorkGroupInfo<CL_KERNEL_LOCAL_MEM_SIZE>(context.device());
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
  if (argument.kind != parameters_[index].kind) refuse(index, needs(parameters_[index].kind));
  const bool is_buffer = argument.kind == Kind::buffer;
  if (is_buffer && argument.bytes != 0) {
    refuse(index, "was given an address inside a buffer; pass the buffer and the offset as two arguments");
  }
  const cl_int status = is_buffer ? kernel_.setArg(index, sizeof(cl_mem), static_cast<const void*>(&argument.data))
                                  : kernel_.setArg(index, argument.bytes, argument.data);
  if (status == CL_INVALID_ARG_SIZE) refuse(index, fmt::format("cannot take {} bytes", argument.bytes));
  check_opencl(status, "set a kernel's argument");
  if (!accepts(index, argument.type)) {
    refuse(index,
           fmt::format("was given {}{}", is_buffer ? "a view whose elements are each " : "", to_string(argument.type)));
  }
}

// Kernels reach floating-point data through pointers to integers, for atomic operations, so those take any view.
bool OpenClKernel::accepts(cl_uint index, Type given) {
  if (given == Type::unknown) return true;
  auto& [kind, type] = parameters_[index];
  if (!type) type = type_named(kernel_.getArgInfo<CL_KERNEL_ARG_TYPE_NAME>(index), *context_, program_);
  return type == given || type == Type::unknown || (type == Type::integer && kind == Kind::buffer);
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
