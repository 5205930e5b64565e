#include <smlease/experiments/programs/program.hpp>

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

namespace smlease::experiments {
namespace {

constexpr const char* kServeScript =
#include "serve_tenant.py.inc"
    ;

constexpr double kCheckSlice = 0.01;

struct Pipe {
  detail::FileDescriptor out;
  detail::FileDescriptor in;
};

/// A function in the user's file. serve_tenant.py is the other side, and describes the lines that they exchange.
class PythonProgram final : public Program {
 public:
  explicit PythonProgram(Options given) : Program(std::move(given)) {}

  void send(std::size_t index, std::string_view row) override { send_line(fmt::format("{} {}\n", index, row)); }

  std::optional<std::string> fault() override {
    send_line("check\n");
    while (!finish_oldest(kCheckSlice)) {
    }
    return reply_.empty() ? std::nullopt : std::optional(reply_);
  }

 private:
  bool await_oldest(double seconds) override {
    if (take_reply()) return true;
    flush();
    std::array<char, 4096> block;
    const bool readable = readable_within(replies_.get(), seconds);
    if (const ssize_t count = readable ? ::read(replies_.get(), block.data(), block.size()) : 0; count > 0) {
      unread_.append(block.data(), count);
    } else if (readable || seconds > 0) {
      if (const auto status = group().wait_for(readable ? seconds : 0)) fail("ended with " + status->to_string());
    }
    return take_reply();
  }

  [[nodiscard]] std::string awaited() const override { return "finish a request"; }

  [[nodiscard]] Pipe make_pipe() const {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: " + std::generic_category().message(errno));
    return {detail::FileDescriptor(ends[0]), detail::FileDescriptor(ends[1])};
  }

  [[nodiscard]] std::string interpreter() const {
    if (!options().settings.python.empty()) return options().settings.python;
    if (!options().defaults.python.empty()) return options().defaults.python;
    const char* chosen = secure_getenv("SMLEASE_PYTHON");
    return chosen != nullptr ? chosen : "python3";
  }

  void launch() {
    const ProgramSettings& settings = options().settings;
    requests_ = make_pipe();
    fcntl(requests_.in.get(), F_SETFL, O_NONBLOCK);
    Pipe replies = make_pipe();
    const int out = requests_.out.get();
    const int in = replies.in.get();
    start({.arguments = {interpreter(), "-u", "-B", "-c", kServeScript, std::to_string(out), std::to_string(in),
                         settings.file, settings.function},
           .descriptors = {
               {out, out}, {in, in}, {STDOUT_FILENO, log().descriptor()}, {STDERR_FILENO, log().descriptor()}}});
    replies_ = std::move(replies.out);
    unsent_ = settings.parameters + "\n";
    unread_.clear();
  }

  void send_line(const std::string& line) {
    if (!group().running()) launch();
    unsent_ += line;
    flush();
  }

  void flush() {
    if (unsent_.empty()) return;
    if (const ssize_t written = ::write(requests_.in.get(), unsent_.data(), unsent_.size()); written > 0) {
      unsent_.erase(0, written);
    }
  }

  bool take_reply() {
    const std::size_t end = unread_.find('\n');
    if (end == std::string::npos) return false;
    reply_.assign(unread_, 0, end);
    unread_.erase(0, end + 1);
    return true;
  }

  Pipe requests_;  // With the process's end kept open, so that writing raises no SIGPIPE once it has died.
  detail::FileDescriptor replies_;
  std::string unsent_;
  std::string unread_;
  std::string reply_;
};

}  // namespace

std::unique_ptr<Program> make_python_program(Program::Options options) {
  return std::make_unique<PythonProgram>(std::move(options));
}

}  // namespace smlease::experiments
