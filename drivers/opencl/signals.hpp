// Keeps OpenCL drivers from changing how the program treats signals.
//
// PoCL's compiler, LLVM, takes over most signals when it first runs. PoCL itself handles SIGFPE by skipping the
// instruction, since a kernel's division by zero must not trap, and before version 5 it does so on every thread.
#pragma once

#include <array>
#include <csignal>

namespace smlease::detail {

/// Surrounds calls that start a driver or its compiler. At its end, the handlers that they have installed are replaced
/// by the earlier ones. Threads that start meanwhile from the calling one are known as the driver's.
class SignalGuard {
 public:
  SignalGuard();
  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;
  ~SignalGuard();

 private:
  std::array<struct sigaction, NSIG> actions_{};
  stack_t stack_{};
  std::array<char, 16> thread_name_{};
};

/// Before the first kernel runs: if a guard has removed a driver's handler of SIGFPE, it gets the signals of the
/// driver's own threads again. Those of other threads take the course that the program has set.
void forward_kernel_traps();

}  // namespace smlease::detail
