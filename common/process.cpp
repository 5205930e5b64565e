#include <smlease/common/process.hpp>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <string_view>
#include <system_error>
#include <thread>

namespace smlease {
namespace {

constexpr int kStatusOfSignals = 128;
constexpr std::chrono::microseconds kShortestPause(20);
constexpr std::chrono::microseconds kLongestPause(1000);

std::vector<std::string> environment_with(const Environment& changes) {
  std::vector<std::string> entries;
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string_view entry = *inherited;
    if (!changes.contains(std::string(entry.substr(0, entry.find('='))))) entries.emplace_back(entry);
  }
  for (const auto& [name, value] : changes) {
    if (value) entries.push_back(name + "=" + *value);
  }
  return entries;
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& string) { return string.data(); });
  return pointers;
}

struct SpawnSettings {
  explicit SpawnSettings(const ProcessOptions& options) {
    posix_spawn_file_actions_init(&actions);
    for (const auto& [theirs, ours] : options.descriptors) posix_spawn_file_actions_adddup2(&actions, ours, theirs);
    if (!options.folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, options.folder.c_str());
    posix_spawnattr_init(&attributes);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    sigset_t ignored_here = none;  // By the command, or by Python.
    sigaddset(&ignored_here, SIGPIPE);
    sigaddset(&ignored_here, SIGXFSZ);
    posix_spawnattr_setsigdefault(&attributes, &ignored_here);
    posix_spawnattr_setflags(
        &attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | (options.own_session ? POSIX_SPAWN_SETSID : 0));
  }
  SpawnSettings(const SpawnSettings&) = delete;
  SpawnSettings& operator=(const SpawnSettings&) = delete;
  ~SpawnSettings() {
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
  }

  posix_spawn_file_actions_t actions{};
  posix_spawnattr_t attributes{};
};

}  // namespace

std::string ExitStatus::to_string() const {
  if (signal == 0) return "status " + std::to_string(code);
  return "signal " + std::to_string(signal) + " (" + strsignal(signal) + ")";
}

Process::Process(const ProcessOptions& options) : leads_group_(options.own_session) {
  std::vector<std::string> arguments = options.arguments;
  std::vector<std::string> environment = environment_with(options.environment);
  const SpawnSettings settings(options);
  const int error = posix_spawnp(&id_, arguments.at(0).c_str(), &settings.actions, &settings.attributes,
                                 null_terminated(arguments).data(), null_terminated(environment).data());
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + arguments[0]);
}

Process::~Process() {
  if (status_ || detached_) return;
  signal(SIGKILL);
  while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void Process::signal(int number) const {
  if (!status_) kill(leads_group_ ? -id_ : id_, number);
}

ExitStatus Process::wait() {
  while (!status_) reap(0);
  return *status_;
}

std::optional<ExitStatus> Process::wait_for(std::chrono::duration<double> time) {
  const auto start = std::chrono::steady_clock::now();
  for (auto pause = kShortestPause; !status_; pause = std::min(2 * pause, kLongestPause)) {
    reap(WNOHANG);
    if (status_ || std::chrono::steady_clock::now() - start >= time) break;
    std::this_thread::sleep_for(pause);
  }
  return status_;
}

void Process::reap(int flags) {
  int status = 0;
  const pid_t ended = waitpid(id_, &status, flags);
  if (ended < 0 && errno != EINTR) {
    detach();  // It is no longer a child, and its id may be another's by now.
    throw std::system_error(errno, std::generic_category(), "cannot wait for process " + std::to_string(id_));
  }
  if (ended != id_) return;
  status_ = WIFSIGNALED(status) ? ExitStatus{kStatusOfSignals + WTERMSIG(status), WTERMSIG(status)}
                                : ExitStatus{WEXITSTATUS(status)};
}

}  // namespace smlease
