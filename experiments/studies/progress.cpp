#include <smlease/experiments/studies/progress.hpp>

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <string>

namespace smlease::experiments {
namespace {

constexpr std::size_t kBarWidth = 20;
constexpr std::string_view kClearLine = "\r\033[K";

}  // namespace

Progress::Progress(std::FILE* stream, std::size_t runs)
    : stream_(stream), terminal_(stream != nullptr && isatty(fileno(stream)) != 0), runs_(runs) {}

void Progress::start(std::string_view run) {
  if (stream_ == nullptr) return;
  const auto now = std::chrono::steady_clock::now();
  const std::size_t done = started_ + skipped_;
  runs_ = std::max(runs_, done + 1);
  std::string left;
  if (started_ == 0) {
    first_start_ = now;
  } else {
    const double each = std::chrono::duration<double>(now - first_start_).count() / static_cast<double>(started_);
    const long seconds = std::lround(each * static_cast<double>(runs_ - done));
    left = fmt::format(", {}:{:02} left", seconds / 60, seconds % 60);
  }
  ++started_;
  if (terminal_) {
    fmt::print(stream_, "{}[{:.<{}}] {}/{}{}: {:.34}", kClearLine, std::string(kBarWidth * done / runs_, '#'),
               kBarWidth, done + 1, runs_, left, run);
  } else {
    fmt::print(stream_, "run {}/{}{}: {}\n", done + 1, runs_, left, run);
  }
  std::fflush(stream_);
}

void Progress::clear() {
  if (terminal_) std::fwrite(kClearLine.data(), 1, kClearLine.size(), stream_);
}

}  // namespace smlease::experiments
