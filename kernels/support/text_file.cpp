#include <smlease/kernels/support/text_file.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

namespace smlease::text {

std::string read_file(const std::string& path, std::size_t most_bytes) {
  const auto refuse = [&](std::string_view cause) { throw UsageError(fmt::format("{}: {}", printable(path), cause)); };
  const auto require_read = [&](bool succeeded) {
    if (!succeeded) refuse("cannot read it: " + std::generic_category().message(errno));
  };
  const auto require_room = [&](std::size_t size) {
    if (size > most_bytes) refuse(fmt::format("is larger than the limit of {} MiB", most_bytes >> 20U));
  };
  if (path.find('\0') != std::string::npos) refuse("is not the name of a file");
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  struct stat status{};
  require_read(file && fstat(fileno(file.get()), &status) == 0);
  require_room(status.st_size);
  std::string bytes;
  bytes.reserve(status.st_size);
  std::array<char, 1U << 16U> block{};
  while (std::feof(file.get()) == 0) {
    const std::size_t count = std::fread(block.data(), 1, block.size(), file.get());
    require_read(std::ferror(file.get()) == 0);
    require_room(bytes.size() + count);  // A pipe has no size.
    bytes.append(block.data(), count);
  }
  return bytes;
}

Lines::Lines(std::string_view text, std::string_view name) : rest_(text), name_(name) {
  if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
  if (rest_.find('\0') != std::string_view::npos) {
    fail("this is not UTF-8 text; save UTF-16 or a workbook as UTF-8, and unpack what is compressed");
  }
}

std::optional<std::string_view> Lines::next() {
  while (!rest_.empty()) {
    const auto ends_line = [](char letter) { return letter == '\n' || letter == '\r'; };
    const std::string_view line(rest_.begin(), std::ranges::find_if(rest_, ends_line));
    rest_.remove_prefix(line.size());
    if (!rest_.empty()) rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
    ++number_;
    if (line.size() > kLongest) fail(fmt::format("the line is longer than the limit of {} MiB", kLongest >> 20U));
    if (!trim(line).empty()) return line;
  }
  return std::nullopt;
}

void Lines::fail(std::string_view cause, std::optional<std::size_t> line) const {
  throw UsageError(fmt::format("{}:{}: {}", printable(name_), std::max<std::size_t>(1, line.value_or(number_)), cause));
}

}  // namespace smlease::text
