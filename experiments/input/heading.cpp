#include <smlease/experiments/input/heading.hpp>

#include <smlease/common/text.hpp>

#include <algorithm>
#include <array>
#include <utility>

namespace smlease::experiments {
namespace {

constexpr std::size_t kLongestHeading = 4;  // In words.

constexpr auto kUnits = std::to_array<std::pair<std::string_view, double>>({
    {"d day days", 86'400},
    {"h hr hrs hour hours", 3600},
    {"min mins minute minutes", 60},
    {"s sec secs second seconds", 1},
    {"ms msec msecs milli millis millisec millisecond milliseconds", 1e-3},
    {"us µs μs usec usecs µsec μsec micro micros microsec microsecond microseconds", 1e-6},
    {"ns nsec nsecs nano nanos nanosec nanosecond nanoseconds", 1e-9},
    {"ps picosecond picoseconds", 1e-12},
});

}  // namespace

std::optional<double> time_unit(std::string_view word) {
  for (const auto& [spellings, seconds] : kUnits) {
    if (std::ranges::count(text::words(spellings, " "), word) > 0) return seconds;
  }
  return std::nullopt;
}

Heading::Heading(std::string_view text) {
  std::string spaced;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool hump = i > 1 && text[i] >= 'A' && text[i] <= 'Z' && text[i - 1] >= 'a' && text[i - 2] >= 'A' &&
                      text[i - 2] != '_' && text[i - 2] != '[';  // Not in "mS".
    if (hump) spaced += ' ';
    spaced += text[i] == '\xB5' && (i == 0 || text[i - 1] != '\xC2') ? 'u' : text[i];  // Latin-1's micro sign
  }
  spaced = text::lower(spaced);
  for (const std::string_view word : text::words(spaced, " \t\r\n_-()[]{}<>/\",;:.=|*")) words_.emplace_back(word);
}

bool Heading::is_sentence() const { return words_.size() > kLongestHeading; }

bool Heading::mentions(std::initializer_list<std::string_view> names) const {
  return std::ranges::find_first_of(words_, names) != words_.end();
}

bool Heading::speaks_of_time() const {
  const auto telling = [](const std::string& word) {
    return word.find("time") != std::string::npos || word.find("arriv") != std::string::npos;
  };
  return std::ranges::any_of(words_, telling) || mentions({"t", "ts", "seconds"}) || speaks_of_gaps();
}

bool Heading::speaks_of_arrival() const {
  return speaks_of_time() && !speaks_of_gaps() &&
         !mentions({"service", "response", "latency", "duration", "runtime", "run", "exec", "execution", "wait",
                    "timeout", "end", "finish", "completion", "processing"});
}

bool Heading::speaks_of_gaps() const {
  return mentions({"interarrival", "interarrivals", "inter", "iat", "gap", "gaps", "delta", "dt", "interval"});
}

bool Heading::speaks_of_ticks() const { return mentions({"ticks", "cycles", "clocks", "frames", "steps"}); }

std::optional<double> Heading::unit() const {
  for (std::size_t i = words_.size(); i-- > 0;) {
    const auto seconds = time_unit(words_[i]);
    // Neither "5 min" nor "day 2" names a unit, and "milli seconds" is one.
    const bool counted = (i > 0 && text::to_number(words_[i - 1])) ||
                         (i + 1 < words_.size() && seconds > 1 && text::to_number(words_[i + 1]));
    if (!seconds || counted) continue;
    return i > 0 && seconds == 1 ? time_unit(words_[i - 1]).value_or(1) : seconds;
  }
  return std::nullopt;
}

}  // namespace smlease::experiments
