#include <smlease/drivers/opencl/signals.hpp>

#include <dlfcn.h>
#include <sys/prctl.h>

#include <atomic>
#include <mutex>
#include <string_view>

namespace smlease::detail {
namespace {

using SignalHandler = void (*)(int, siginfo_t*, void*);

// A thread inherits its name, which a signal handler can read safely.
constexpr std::string_view kDriverThreadName = "smlease-opencl";

// Signal handlers belong to the process, and so do these.
std::atomic<SignalHandler> drivers_sigfpe_handler = nullptr;
struct sigaction programs_sigfpe_action;

// Another thread may install a handler of the program's at any time, and that one must stay.
bool is_handled_in(std::string_view library, const struct sigaction& action) {
  Dl_info place{};
  if (dladdr(reinterpret_cast<void*>(action.sa_sigaction), &place) == 0) return false;
  const std::string_view path = place.dli_fname;
  return path.substr(path.rfind('/') + 1).starts_with(library);
}

void forward_sigfpe(int number, siginfo_t* info, void* context) {
  std::array<char, 16> thread_name{};
  prctl(PR_GET_NAME, thread_name.data());
  const bool is_trap = info->si_code > 0;
  const struct sigaction action = programs_sigfpe_action;
  if (is_trap && thread_name.data() == kDriverThreadName) {
    drivers_sigfpe_handler.load()(number, info, context);
  } else if (action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) {
    if ((action.sa_flags & SA_RESETHAND) != 0) programs_sigfpe_action.sa_handler = SIG_DFL;
    (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(number, info, context) : action.sa_handler(number);
  } else if (is_trap || action.sa_handler == SIG_DFL) {
    std::signal(number, SIG_DFL);
    std::raise(number);
  }
}

}  // namespace

SignalGuard::SignalGuard() {
  for (int number = 1; number < NSIG; ++number) sigaction(number, nullptr, &actions_[number]);
  sigaltstack(nullptr, &stack_);
  prctl(PR_GET_NAME, thread_name_.data());
  prctl(PR_SET_NAME, kDriverThreadName.data());  // NOLINT(bugprone-suspicious-stringview-data-usage): a literal.
}

SignalGuard::~SignalGuard() {
  prctl(PR_SET_NAME, thread_name_.data());
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction now{};
    if (sigaction(number, nullptr, &now) != 0 || now.sa_handler == actions_[number].sa_handler) continue;
    const bool is_pocls = is_handled_in("libpocl", now);
    if (is_pocls && number == SIGFPE) drivers_sigfpe_handler = now.sa_sigaction;
    if (is_pocls || is_handled_in("libLLVM", now)) sigaction(number, &actions_[number], nullptr);
  }
  sigaltstack(&stack_, nullptr);
}

void forward_kernel_traps() {
  if (drivers_sigfpe_handler == nullptr) return;
  static std::once_flag installed;
  std::call_once(installed, [] {
    sigaction(SIGFPE, nullptr, &programs_sigfpe_action);
    struct sigaction action = programs_sigfpe_action;
    action.sa_sigaction = forward_sigfpe;
    action.sa_flags = (action.sa_flags & (SA_ONSTACK | SA_NODEFER | SA_RESTART)) | SA_SIGINFO;
    sigaction(SIGFPE, &action, nullptr);
  });
}

}  // namespace smlease::detail
