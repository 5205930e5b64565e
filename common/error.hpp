#pragma once

#include <exception>
#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)

namespace smlease {

/// The base of everything that smlease throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The call or its input was wrong. Nothing has changed.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// More cores, SMs, devices or memory were asked for than can be had. Nothing has changed.
class ResourceError : public Error {
 public:
  using Error::Error;
};

/// A device or its driver failed.
class DeviceError : public Error {
 public:
  using Error::Error;
};

/// A task failed, was cancelled, or was skipped because a task that it depends on failed.
class TaskError : public Error {
 public:
  TaskError(const std::string& task, std::exception_ptr cause);

  /// The error of a task that did not run because of `earlier`, another task's error.
  [[nodiscard]] static TaskError skipped(const std::string& task, const std::exception_ptr& earlier);

  /// What the task's body or its device threw, or the error of the task that it was skipped for.
  [[nodiscard]] const std::exception_ptr& cause() const noexcept { return cause_; }

 private:
  TaskError(const std::string& task, const char* outcome, std::exception_ptr cause);

  std::exception_ptr cause_;
};

/// The message of `error`, which must not be null.
[[nodiscard]] std::string describe(const std::exception_ptr& error);

}  // namespace smlease

#pragma GCC visibility pop
