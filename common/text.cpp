#include <smlease/common/text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <numeric>
#include <utility>

namespace smlease::text {
namespace {

constexpr std::size_t kQuotedLength = 60;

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

std::size_t leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

/// The length of the mark at the start of `text`, if exactly three digits follow it.
std::size_t thousands_mark(std::string_view text, char decimal_mark) {
  for (const std::string_view mark : {decimal_mark == '.' ? "," : ".", " ", "'", "\u2019", "\u00A0", "\u202F"}) {
    if (text.starts_with(mark) && leading_digits(text.substr(mark.size())) == 3) return mark.size();
  }
  return 0;
}

}  // namespace

std::string_view trim(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\n");
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(" \t\n") + 1 - first);
}

std::string lower(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lowered;
}

std::vector<std::string_view> words(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> found;
  found.reserve(4);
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

std::optional<double> to_number(std::string_view text, char mark) {
  text = trim(text);
  const std::size_t sign = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  const std::size_t digits = leading_digits(text.substr(sign));
  std::string plain(text.substr(0, sign + digits));
  text.remove_prefix(plain.size());
  if (digits >= 1 && digits <= 3 && plain[sign] != '0') {
    while (const std::size_t length = thousands_mark(text, mark)) {
      plain += text.substr(length, 3);
      text.remove_prefix(length + 3);
    }
    if (plain.size() > sign + digits && text.find_first_of("eE") != std::string_view::npos) return std::nullopt;
  }
  if (mark != '.' && text.find('.') != std::string_view::npos) return std::nullopt;
  plain += text;
  std::ranges::replace(plain, mark, '.');
  return to_number(plain);
}

std::string printable(std::string_view text) {
  const std::string literal = fmt::format("{:?}", text);
  std::string shown;
  for (std::size_t i = 1; i + 1 < literal.size(); ++i) {
    if (literal[i] == '\\' && (literal[i + 1] == '\\' || literal[i + 1] == '"')) ++i;
    shown += literal[i];
  }
  return shown;
}

std::string quote(std::string_view text) {
  return fmt::format("'{}{}'", printable(text.substr(0, kQuotedLength)), text.size() > kQuotedLength ? "..." : "");
}

std::string file_name(std::string text) {
  constexpr std::string_view kPunctuation = R"( !"#$%&'()*+,./:;<=>?@[\]^`{|}~)";
  std::ranges::replace_if(text, [&](char letter) { return kPunctuation.find(letter) != std::string_view::npos; }, '-');
  return text;
}

std::string unknown(std::string_view what, std::string_view name, const std::vector<std::string>& known) {
  const std::string start = fmt::format("unknown {} {}", what, quote(name));
  if (known.empty()) return start + "; there are none to choose from";
  const std::string typed = lower(name.substr(0, kQuotedLength));
  const auto distance = [&](const std::string& candidate) { return edit_distance(typed, lower(candidate)); };
  const std::string& nearest = *std::ranges::min_element(known, {}, distance);
  const bool close = distance(nearest) <= std::max<std::size_t>(2, std::max(typed.size(), nearest.size()) / 2);
  return fmt::format("{}{} Known: {}", start, close ? fmt::format("; did you mean {}?", quote(nearest)) : ".",
                     printable(fmt::format("{}", fmt::join(known, ", "))));
}

bool nested_too_deep(std::string_view json) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < json.size() && depth >= 0 && depth <= kDeepestJson; ++i) {
    if (json[i] == '"') in_string = !in_string;
    if (json[i] == '\\') {
      ++i;
    } else if (!in_string) {
      depth += int{json[i] == '[' || json[i] == '{'} - int{json[i] == ']' || json[i] == '}'};
    }
  }
  return depth > kDeepestJson;
}

}  // namespace smlease::text
