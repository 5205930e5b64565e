#pragma once

#include <smlease/drivers/opencl/bindings.hpp>
#include <smlease/drivers/opencl/program.hpp>

#include <mutex>
#include <string>
#include <unordered_map>

namespace smlease::detail {

/// The OpenCL context of one device and the programs built in it. Any thread may call any member.
class OpenClContext {
 public:
  explicit OpenClContext(cl::Device device);

  [[nodiscard]] const cl::Device& device() const { return device_; }
  [[nodiscard]] const cl::Context& native() const { return context_; }

  /// Builds `program` the first time. A failure is kept too, and thrown each time as `UsageError`.
  [[nodiscard]] const cl::Program& built(const OpenClProgram& program);

 private:
  struct Build {
    std::mutex mutex;
    cl::Program program;
    std::string failure;
  };

  void compile(const OpenClProgram& program, Build& build) const;

  cl::Device device_;
  cl::Context context_;
  std::mutex mutex_;
  std::unordered_map<OpenClProgram, Build, OpenClProgram::Hash> builds_;
};

}  // namespace smlease::detail
