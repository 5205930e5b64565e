#include <smlease/experiments/input/date_time.hpp>

#include <smlease/common/text.hpp>

#include <algorithm>
#include <ctime>
#include <string>

namespace smlease::experiments {

std::optional<DateTime> parse_date_time(std::string_view text) {
  constexpr std::size_t kShortest = std::string_view("2024-1-1 0:00:00").size();
  if (text.size() < kShortest || (text[4] != '-' && text[4] != '/')) return std::nullopt;
  std::string spelled(text);
  std::ranges::replace(spelled, '/', '-');
  if (spelled[10] == 'T') spelled[10] = ' ';
  std::tm fields{};
  const char* end = strptime(spelled.c_str(), "%Y-%m-%d %H:%M:%S", &fields);
  if (end == nullptr) return std::nullopt;

  std::string_view rest = end;
  DateTime time;
  if (rest.starts_with('.') || rest.starts_with(',')) {
    const std::string_view digits = rest.substr(1, rest.find_first_not_of("0123456789", 1) - 1);
    time.fraction = text::to_number("0." + std::string(digits)).value_or(0);
    rest.remove_prefix(1 + digits.size());
  }
  std::tm zone{};
  time.zoned = !rest.empty();
  if (time.zoned && rest != " UTC") {
    end = strptime(std::to_address(rest.begin()), "%z", &zone);
    if (end == nullptr || *end != '\0') return std::nullopt;
  }
  const int day = fields.tm_mday;
  time.seconds = timegm(&fields) - zone.tm_gmtoff;
  return fields.tm_mday == day ? std::optional(time) : std::nullopt;  // timegm makes 30 February a day of March.
}

}  // namespace smlease::experiments
