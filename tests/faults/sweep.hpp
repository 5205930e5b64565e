#pragma once

#include "support/tasks.hpp"

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace smlease::testing {

/// One run of a program on a fake GPU and a fake OpenCL device, of which one call may fail.
class Trial {
 public:
  explicit Trial(const Hardware& hardware) : hardware_(hardware), runtime_(Runtime::on(hardware)) {}

  [[nodiscard]] const Runtime& runtime() const { return runtime_.value(); }
  [[nodiscard]] Device& gpu() const { return *hardware_.gpus[0]; }

  /// Whether `action` went through. If not, it must have thrown the device's error.
  bool succeeds(const std::function<void()>& action);

  /// Acquiring the handle gives these values, or the device's error.
  void expect(const Vector<int>& handle, const std::vector<int>& expected);

  /// For memory whose handle has gone: it has these values, or a wait on the runtime throws the device's error.
  void expect_at_home(const std::vector<int>& values, const std::vector<int>& expected);

  /// Checks that cores still do their work, and drops the trial's copy of the runtime.
  void let_go();

  /// After `let_go`: the memory has these values, or the standard error stream has the device's error.
  void expect_after_shutdown(const std::vector<int>& values, const std::vector<int>& expected);

  [[nodiscard]] bool saw_error() const { return saw_error_; }
  [[nodiscard]] bool owes_message() const { return owes_message_; }

 private:
  const Hardware& hardware_;
  std::optional<Runtime> runtime_;
  bool saw_error_ = false;
  bool owes_message_ = false;
};

/// It may let the device's error escape.
using SweptProgram = std::function<void(Trial&)>;

/// How often each operation is called, on both devices together, when nothing fails.
[[nodiscard]] std::array<int, kOperations> count_calls(const SweptProgram& program);

/// Runs the program twice for each driver call that it makes: that call alone fails, and then all from it on. Each run
/// must end, meet the program's expectations, and leave nothing on the devices. Stops at the first that does not.
void sweep_failures(const SweptProgram& program);

}  // namespace smlease::testing
