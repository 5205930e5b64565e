#include <smlease/kernels/support/text.hpp>

#include <smlease/common/error.hpp>

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <memory>
#include <numeric>
#include <system_error>
#include <utility>

namespace smlease::text {
namespace {

std::string from_utf16(std::string bytes, std::string_view name) {
  const std::unique_ptr<void, int (*)(iconv_t)> converter(iconv_open("UTF-8", "UTF-16"), iconv_close);
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  iconv(converter.get(), &in, &in_left, &out, &out_left);
  if (in_left > 0) throw UsageError(fmt::format("{}: starts as UTF-16 but is not; save it as UTF-8", name));
  text.resize(text.size() - out_left);
  return text;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
      diagonal = std::exchange(row[j], best);
    }
  }
  return row.back();
}

constexpr std::size_t kQuotedLength = 60;

}  // namespace

std::string read_file(const std::string& path, std::size_t most_bytes) {
  const auto unreadable = [&] {
    return UsageError(fmt::format("{}: cannot read it: {}", path, std::generic_category().message(errno)));
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) throw unreadable();
  std::string bytes;
  std::array<char, 1U << 16U> block{};
  while (std::feof(file.get()) == 0) {
    bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (std::ferror(file.get()) != 0) throw unreadable();
    if (bytes.size() > most_bytes) {
      throw UsageError(fmt::format("{}: is larger than the limit of {} MiB", path, most_bytes >> 20U));
    }
  }
  return normalise(std::move(bytes), path);
}

std::string normalise(std::string bytes, std::string_view name) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) bytes = from_utf16(std::move(bytes), name);
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  if (bytes.find('\0') != std::string::npos) {
    throw UsageError(fmt::format("{}: is not text; if it is compressed, unpack it first", name));
  }
  std::size_t kept = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (bytes[i] == '\r' && bytes[i + 1] == '\n') continue;
    bytes[kept++] = bytes[i] == '\r' ? '\n' : bytes[i];
  }
  bytes.resize(kept);
  return bytes;
}

std::optional<std::string_view> Lines::next() {
  while (!rest_.empty()) {
    const std::size_t end = std::min(rest_.find('\n'), rest_.size());
    const std::string_view line = rest_.substr(0, end);
    rest_.remove_prefix(std::min(end + 1, rest_.size()));
    ++number_;
    if (!trim(line).empty()) return line;
  }
  return std::nullopt;
}

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\n");
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(" \t\n") + 1 - first);
}

std::string lower(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lowered;
}

std::vector<std::string_view> words(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> found;
  for (std::size_t first = text.find_first_not_of(separators); first != std::string_view::npos;) {
    const std::size_t last = text.find_first_of(separators, first);
    found.push_back(text.substr(first, last - first));
    first = text.find_first_not_of(separators, last);
  }
  return found;
}

std::optional<double> to_number(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), value);
  if (error != std::errc() || end != std::to_address(text.end())) return std::nullopt;
  return value;
}

std::string quote(std::string_view text) {
  std::string shown(text.substr(0, kQuotedLength));
  std::ranges::replace_if(shown, [](unsigned char letter) { return std::iscntrl(letter) != 0; }, ' ');
  return fmt::format("'{}{}'", shown, text.size() > kQuotedLength ? "..." : "");
}

std::string unknown(std::string_view what, std::string_view name, const std::vector<std::string>& known) {
  const std::string start = fmt::format("unknown {} {}", what, quote(name));
  if (known.empty()) return start + "; there are none to choose from";
  const std::string typed = lower(name.substr(0, kQuotedLength));
  const auto distance = [&](const std::string& candidate) { return edit_distance(typed, lower(candidate)); };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  const bool close = distance(nearest) <= std::max<std::size_t>(2, std::max(typed.size(), nearest.size()) / 2);
  return fmt::format("{}{} Known: {}", start, close ? fmt::format("; did you mean '{}'?", nearest) : ".",
                     fmt::join(known, ", "));
}

}  // namespace smlease::text
