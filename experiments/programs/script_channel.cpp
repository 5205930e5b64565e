#include <smlease/experiments/programs/script_channel.hpp>

#include <smlease/common/text.hpp>
#include <smlease/experiments/programs/program.hpp>

#include <fcntl.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace smlease::experiments {

ScriptChannel::Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
  out = detail::FileDescriptor(ends[0]);
  in = detail::FileDescriptor(ends[1]);
}

ScriptChannel::ScriptChannel() { fcntl(requests_.in.get(), F_SETFL, O_NONBLOCK); }

ProcessOptions ScriptChannel::process(const std::string& python, const char* script, int log) const {
  const int out = requests_.out.get();
  const int in = replies_.in.get();
  return {.arguments = {python, "-u", "-B", "-c", script, std::to_string(out), std::to_string(in)},
          .descriptors = {{out, out}, {in, in}, {STDOUT_FILENO, log}, {STDERR_FILENO, log}}};
}

void ScriptChannel::send(std::string_view line) {
  unsent_.append(line) += '\n';
  flush();
}

void ScriptChannel::flush() {
  if (unsent_.empty()) return;
  if (const ssize_t written = ::write(requests_.in.get(), unsent_.data(), unsent_.size()); written > 0) {
    unsent_.erase(0, written);
  }
}

std::optional<std::string> ScriptChannel::receive(double seconds) {
  if (auto line = take_line()) return line;
  flush();
  if (!readable_within(replies_.out.get(), seconds)) return std::nullopt;
  std::array<char, 4096> block;
  if (const ssize_t count = ::read(replies_.out.get(), block.data(), block.size()); count > 0) {
    unread_.append(block.data(), count);
  }
  return take_line();
}

std::optional<std::string> ScriptChannel::take_line() {
  const std::size_t end = unread_.find('\n');
  if (end == std::string::npos) return std::nullopt;
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return line;
}

std::vector<std::chrono::steady_clock::time_point> read_times(std::string_view line) {
  std::vector<std::chrono::steady_clock::time_point> times;
  for (const std::string_view word : text::words(line, " ")) {
    times.emplace_back(std::chrono::nanoseconds(std::stoll(std::string(word))));
  }
  return times;
}

}  // namespace smlease::experiments
