#include <smlease/drivers/tenants/mps.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/process.hpp>
#include <smlease/common/threading/waiting.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>
#include <system_error>

namespace smlease::detail {
namespace {

// Bytes of the lock file. Clients share the first. The second is held while a daemon is started, and the third by the
// *keeper*, a process that waits for the first to be free, and then tells the daemon to quit.
constexpr int kClientsByte = 0;
constexpr int kStartingByte = 1;
constexpr int kKeeperByte = 2;

// Says whether the control program has succeeded.
bool control_mps(const std::filesystem::path& folder, std::vector<std::string> options, std::string_view command) {
  const FileDescriptor input(memfd_create("command", MFD_CLOEXEC));
  const FileDescriptor nowhere(open("/dev/null", O_WRONLY | O_CLOEXEC));
  if (pwrite(input.get(), command.data(), command.size(), 0) < 0)
    throw std::system_error(errno, std::generic_category());
  options.insert(options.begin(), "nvidia-cuda-mps-control");
  // The daemon serves every GPU, so that its clients number them as they would without it.
  Environment environment = mps_environment(folder);
  environment["CUDA_VISIBLE_DEVICES"] = std::nullopt;
  environment["CUDA_DEVICE_MAX_CONNECTIONS"] = std::nullopt;  // Each client asks for its own.
  environment["CUDA_DEVICE_MAX_COPY_CONNECTIONS"] = std::nullopt;
  return run_process({.arguments = std::move(options),
                      .environment = std::move(environment),
                      .descriptors = {{STDIN_FILENO, input.get()},
                                      {STDOUT_FILENO, nowhere.get()},
                                      {STDERR_FILENO, nowhere.get()}},
                      .own_session = true})
             .code == 0;
}

void await_lock(const LockFile& file, LockFile::Mode mode, int byte) {
  if (poll_until(Clock::now() + std::chrono::seconds(30), [&] { return file.try_lock(mode, byte); })) return;
  throw ResourceError(
      "the MPS daemon is being started by a process that is stopped, or waits for its last clients to end");
}

// The keeper is no child of the program's, and keeps none of its pipes or locks open.
void start_keeper(const std::filesystem::path& folder, const LockFile& file) {
  const pid_t child = fork();
  if (child < 0)
    throw std::system_error(errno, std::generic_category(), "cannot start a process to end the MPS daemon");
  if (child > 0) return static_cast<void>(TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0)));
  if (daemon(0, 0) == 0) {
    const auto kept = static_cast<unsigned>(file.descriptor());
    close_range(STDERR_FILENO + 1, kept - 1, 0);
    close_range(kept + 1, ~0U, 0);
    try {
      file.lock(LockFile::Mode::exclusive, kClientsByte);
      control_mps(folder, {}, "quit\n");
    } catch (const std::exception&) {
      // Nobody is left to tell. The next client finds the daemon running, and gives it a new keeper.
    }
  }
  _exit(0);
}

}  // namespace

Environment mps_environment(const std::filesystem::path& folder, bool low_priority) {
  Environment environment{{"CUDA_MPS_PIPE_DIRECTORY", folder}, {"CUDA_MPS_LOG_DIRECTORY", folder}};
  if (low_priority) environment["CUDA_MPS_CLIENT_PRIORITY"] = "1";
  return environment;
}

LockFile join_mps(const std::filesystem::path& folder) {
  std::filesystem::create_directory(folder);
  LockFile client(folder / "lock");
  await_lock(client, LockFile::Mode::shared, kClientsByte);

  const LockFile starting = client.reopen();
  await_lock(starting, LockFile::Mode::exclusive, kStartingByte);
  if (!control_mps(folder, {}, "get_server_list\n") && !control_mps(folder, {"-d"}, "")) {
    throw ResourceError(fmt::format("the MPS daemon did not start; see {}", (folder / "control.log").string()));
  }
  if (const LockFile keeper = client.reopen(); keeper.try_lock(LockFile::Mode::exclusive, kKeeperByte))
    start_keeper(folder, keeper);
  return client;
}

}  // namespace smlease::detail
