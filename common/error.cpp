#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <utility>

namespace smlease {

TaskError::TaskError(const std::string& task, const char* outcome, std::exception_ptr cause)
    : Error(fmt::format("task '{}' {} {}", task, outcome, describe(cause))), cause_(std::move(cause)) {}

TaskError::TaskError(const std::string& task, std::exception_ptr cause)
    : TaskError(task, "failed:", std::move(cause)) {}

TaskError TaskError::skipped(const std::string& task, const std::exception_ptr& earlier) {
  return {task, "was skipped because", earlier};
}

std::string describe(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& exception) {
    return exception.what();
  } catch (...) {
    return "an exception that is not a std::exception";
  }
}

}  // namespace smlease
