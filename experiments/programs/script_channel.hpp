#pragma once

#include <smlease/common/file_descriptor.hpp>
#include <smlease/common/process.hpp>

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace smlease::experiments {

/// Exchanges lines with a Python script, over two pipes. Sending never waits.
class ScriptChannel {
 public:
  /// Throws `std::system_error`.
  ScriptChannel();

  /// The script's arguments are the descriptors that it reads and writes. It prints to `log`.
  [[nodiscard]] ProcessOptions process(const std::string& python, const char* script, int log) const;

  void send(std::string_view line);

  /// The next line, if it comes within `seconds`. It may give up early.
  [[nodiscard]] std::optional<std::string> receive(double seconds);

 private:
  struct Pipe {
    Pipe();
    detail::FileDescriptor out;
    detail::FileDescriptor in;
  };

  void flush();
  [[nodiscard]] std::optional<std::string> take_line();

  // The script's ends stay open here too, so that writing raises no SIGPIPE once it has died.
  Pipe requests_;
  Pipe replies_;
  std::string unsent_;
  std::string unread_;
};

/// Reads what Python's `time.monotonic_ns` gave, set apart by spaces. That is the steady clock.
[[nodiscard]] std::vector<std::chrono::steady_clock::time_point> read_times(std::string_view line);

}  // namespace smlease::experiments
