#pragma once

#include <smlease/drivers/opencl/context.hpp>
#include <smlease/drivers/opencl/queue.hpp>

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace smlease::detail {

/// A kernel of a built program. It holds arguments, so each queue has its own. Misuse throws `UsageError`.
class OpenClKernel {
 public:
  OpenClKernel(OpenClContext& context, const OpenClProgram& program, std::string name);

  void set_arguments(std::span<const OpenClArgument> arguments);

  [[nodiscard]] cl::Event enqueue(const cl::CommandQueue& queue, const OpenClLaunch& shape) const;

 private:
  struct Parameter {
    OpenClArgument::Kind kind;
    std::optional<OpenClArgument::Type> type;  ///< That of a value, or what a pointer points to, once it is needed.
  };

  [[nodiscard]] bool accepts(cl_uint index, OpenClArgument::Type given);
  void set_argument(cl_uint index, const OpenClArgument& argument);
  void check_local_memory(std::span<const OpenClArgument> arguments) const;
  [[noreturn]] void refuse(cl_uint index, std::string_view cause) const;

  OpenClContext* context_;
  OpenClProgram program_;
  std::string name_;
  cl::Kernel kernel_;
  std::vector<Parameter> parameters_;
  cl_ulong own_local_bytes_ = 0;  // Without arguments, which not every driver would count.
  cl_ulong most_local_bytes_;
};

}  // namespace smlease::detail
