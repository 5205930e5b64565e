#include <smlease/experiments/programs/program.hpp>

#include <fcntl.h>
#include <fmt/core.h>
#include <termios.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <regex>
#include <system_error>
#include <utility>

namespace smlease::experiments {
namespace {

constexpr std::size_t kLongestMatchedLine = 1024;  // std::regex recurses for each character.

/// Any program. It prints to a terminal, since most hold their lines back from a pipe.
class CommandProgram final : public Program {
 public:
  explicit CommandProgram(Options given) : Program(std::move(given)) {
    if (!options().settings.progress.empty()) progress_.emplace(options().settings.progress);
  }

  void send(std::size_t /*index*/, std::string_view /*row*/) override {
    if (!group().running()) launch();
  }

 private:
  bool await_oldest(double seconds) override {
    if (unclaimed_ == 0) {
      if (!group().running()) launch();
      if (!terminal_ || !read_output(seconds)) check_for_end(terminal_ ? 0 : seconds);
    }
    if (unclaimed_ == 0) return false;
    --unclaimed_;
    return true;
  }

  [[nodiscard]] std::string awaited() const override {
    return progress_ ? fmt::format("print a line that matches '{}'", options().settings.progress) : "end";
  }

  void launch() {
    terminal_ = detail::FileDescriptor(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    std::array<char, 64> name{};
    if (!terminal_ || unlockpt(terminal_.get()) != 0 || ptsname_r(terminal_.get(), name.data(), name.size()) != 0) {
      fail("cannot make a terminal: " + std::generic_category().message(errno));
    }
    const detail::FileDescriptor theirs(open(name.data(), O_RDWR | O_NOCTTY | O_CLOEXEC));
    termios raw{};
    tcgetattr(theirs.get(), &raw);
    cfmakeraw(&raw);
    tcsetattr(theirs.get(), TCSANOW, &raw);
    line_.clear();
    matched_ = false;
    // What a killed process had done must not pass for the end of this one's set-up.
    if (!std::exchange(ended_by_itself_, false)) unclaimed_ = 0;
    start({.arguments = options().settings.run,
           .environment = {{"TERM", "dumb"}, {"NO_COLOR", "1"}},
           .descriptors = {{STDOUT_FILENO, theirs.get()}, {STDERR_FILENO, theirs.get()}}});
  }

  /// Returns whether there was any. Lets go of the terminal once every process has.
  bool read_output(double seconds) {
    if (!readable_within(terminal_.get(), seconds)) return false;
    std::array<char, 4096> block{};
    const ssize_t count = ::read(terminal_.get(), block.data(), block.size());
    if (count <= 0) {
      terminal_ = detail::FileDescriptor();
      return false;
    }
    const std::string_view output(block.data(), count);
    log().append(output);
    for (const char letter : progress_ ? output : "") {
      if (letter == '\n' || letter == '\r') {
        count_matches();
      } else if (line_.size() < kLongestMatchedLine) {
        line_ += letter;
      }
    }
    return true;
  }

  void count_matches() {
    const auto matches = std::distance(std::sregex_iterator(line_.begin(), line_.end(), *progress_), {});
    unclaimed_ += matches;
    matched_ = matched_ || matches > 0;
    line_.clear();
  }

  void check_for_end(double seconds) {
    const auto status = group().wait_for(seconds);
    if (!status) return;
    ended_by_itself_ = true;
    while (terminal_ && read_output(0)) {
    }
    if (status->code != 0) fail("ended with " + status->to_string());
    if (!progress_) {
      ++unclaimed_;
      return;
    }
    count_matches();
    if (!matched_) fail("ended, and did not " + awaited());
  }

  std::optional<std::regex> progress_;
  detail::FileDescriptor terminal_;
  std::string line_;
  bool ended_by_itself_ = false;
  bool matched_ = false;          // Since the process started.
  std::ptrdiff_t unclaimed_ = 0;  // Units of work that are done, and that no request has been given yet.
};

}  // namespace

std::unique_ptr<Program> make_command_program(Program::Options options) {
  return std::make_unique<CommandProgram>(std::move(options));
}

}  // namespace smlease::experiments
