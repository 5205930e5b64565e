#pragma once

#include <smlease/drivers/opencl/bindings.hpp>
#include <smlease/drivers/opencl/queue.hpp>

#include <span>
#include <string>
#include <vector>

namespace smlease::detail {

/// A kernel of a built program. It holds arguments, so each queue has its own. Misuse throws `UsageError`.
class OpenClKernel {
 public:
  OpenClKernel(const cl::Program& program, const cl::Device& device, std::string name);

  void set_arguments(std::span<const OpenClArgument> arguments);

  [[nodiscard]] cl::Event enqueue(const cl::CommandQueue& queue, const OpenClLaunch& shape) const;

 private:
  void set_argument(cl_uint index, const OpenClArgument& argument);
  void check_local_memory(std::span<const OpenClArgument> arguments) const;
  [[noreturn]] void refuse(cl_uint index, std::string_view cause) const;

  std::string name_;
  cl::Kernel kernel_;
  std::vector<OpenClArgument::Kind> parameters_;
  cl_ulong own_local_bytes_ = 0;  // Without arguments, which not every driver would count.
  cl_ulong most_local_bytes_;
};

}  // namespace smlease::detail
