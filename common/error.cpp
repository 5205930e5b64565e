#include <smlease/common/error.hpp>

#include <fmt/core.h>

#include <utility>

namespace smlease {

TaskError::TaskError(const std::string& task, std::exception_ptr cause)
    : Error(fmt::format("task '{}' failed: {}", task, describe(cause))), cause_(std::move(cause)) {}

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
