#include <smlease/interfaces/order/failure.hpp>

#include <smlease/common/error.hpp>

namespace smlease::detail {

Failure::Failure(const std::string& task, const std::exception_ptr& cause)
    : error(std::make_exception_ptr(TaskError(task, cause))) {}

Failure::Failure(const std::string& task, const std::shared_ptr<const Failure>& earlier)
    : root(earlier->root ? earlier->root : earlier) {
  error = std::make_exception_ptr(TaskError::skipped(task, root->error));
}

void Failure::rethrow() const {
  (root ? *root : *this).reported = true;
  reported = true;
  std::rethrow_exception(error);
}

}  // namespace smlease::detail
