#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease {

/// Changes to this process's environment. A variable without a value is removed.
using Environment = std::map<std::string, std::optional<std::string>>;

struct ProcessOptions {
  /// The program and its arguments. No shell reads them, and a name without a slash is looked for on this process's
  /// `PATH`.
  std::vector<std::string> arguments{};

  Environment environment{};

  /// By the number that the child knows it by, a descriptor of this process. The child also has the standard streams
  /// that are not named here. None may be both a key and another key's value.
  std::map<int, int> descriptors{};

  std::string folder{};  ///< Where it starts. By default the current folder.

  /// It leads a new session and process group. The terminal's signals then miss it, and `Process::signal` reaches its
  /// children too.
  bool own_session = false;
};

/// How a process ended.
struct ExitStatus {
  int code = 0;    ///< As a shell reports it: 128 plus the signal for one that was killed.
  int signal = 0;  ///< What killed it, or 0.

  /// Such as "status 3" or "signal 9 (Killed)".
  [[nodiscard]] std::string to_string() const;
};

/// A child process. It starts with no signal blocked.
class Process {
 public:
  /// Throws `std::system_error` with the program's name if it cannot be started.
  explicit Process(const ProcessOptions& options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// Kills one that is still running and has not been detached, and waits for it.
  ~Process();

  [[nodiscard]] pid_t id() const { return id_; }

  /// Does nothing once a wait has seen its end.
  void signal(int number) const;

  ExitStatus wait();

  /// Empty if it is still running by then.
  [[nodiscard]] std::optional<ExitStatus> wait_for(std::chrono::duration<double> time);

  /// Lets it outlive this object.
  void detach() { detached_ = true; }

 private:
  void reap(int flags);

  pid_t id_ = 0;
  bool leads_group_ = false;
  bool detached_ = false;
  std::optional<ExitStatus> status_;
};

/// Starts a process and waits for it.
inline ExitStatus run_process(const ProcessOptions& options) { return Process(options).wait(); }

}  // namespace smlease

#pragma GCC visibility pop
