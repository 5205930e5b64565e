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

constexpr std::string_view kWordsOfCounts =
    "count counts cnt request requests req invocation invocations arrival arrivals call calls hits query queries rps "
    "qps n num number of total per in";

}  // namespace

std::optional<double> time_unit(std::string_view word) {
  for (const auto& [spellings, seconds] : kUnits) {
    if (std::ranges::count(text::words(spellings, " "), word) > 0) return seconds;
  }
  return std::nullopt;
}

std::string_view unit_name(double seconds) {
  const auto* unit = std::ranges::find(kUnits, seconds, [](const auto& entry) { return entry.second; });
  return unit == kUnits.end() ? "the given unit" : unit->first.substr(0, unit->first.find(' '));
}

Heading::Heading(std::string_view text) : prose_(text.find(' ') != std::string_view::npos) {
  const auto small = [](char letter) { return letter >= 'a' && letter <= 'z'; };
  const bool mixed_case = std::ranges::any_of(text, small);
  std::string spaced;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool hump = i > 1 && text[i] >= 'A' && text[i] <= 'Z' && small(text[i - 1]) && small(text[i - 2]);
    if (hump) spaced += ' ';  // As in "timeMs", but not in "mS".
    if (text[i] == '(' || text[i] == '[') spaced += " in";
    if (mixed_case && text.substr(i).starts_with(" US")) spaced += " the";
    spaced += text[i] == '\xB5' && (i == 0 || text[i - 1] != '\xC2') ? 'u' : text[i];  // Latin-1's micro sign
  }
  spaced = text::lower(spaced);
  for (const std::string_view word : text::words(spaced, " \t\r\n_-()[]{}<>/\",;:.=|*")) words_.emplace_back(word);
}

bool Heading::is_sentence() const { return words_.size() - std::ranges::count(words_, "in") > kLongestHeading; }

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

bool Heading::speaks_of_counts() const {
  const auto fitting = [](const std::string& word) {
    return time_unit(word) || std::ranges::count(text::words(kWordsOfCounts, " "), word) > 0;
  };
  return std::ranges::all_of(words_, fitting) && mentions({"count", "counts", "cnt", "requests", "invocations",
                                                           "arrivals", "calls", "hits", "queries", "rps", "qps"});
}

bool Heading::speaks_of_ticks() const { return mentions({"ticks", "cycles", "clocks", "frames", "steps"}); }

std::optional<double> Heading::unit() const {
  for (std::size_t i = words_.size(); i-- > 0;) {
    const auto seconds = time_unit(words_[i]);
    const std::string before = i > 0 ? words_[i - 1] : "";
    const std::string after = i + 1 < words_.size() ? words_[i + 1] : "";
    if (!seconds || text::to_number(before) || before == "per" || before == "the") continue;
    // In prose most of these words mean something else, as in "the busy hour" or "let us".
    const bool stated = before == "in" || before == "time" || before == "arrival" || after == "since" ||
                        (seconds <= 1 && (after.empty() || after == "in"));
    if (stated || (!prose_ && (seconds <= 1 || !text::to_number(after))))
      return seconds == 1 ? time_unit(before).value_or(1) : seconds;  // Also "milli seconds".
  }
  return std::nullopt;
}

}  // namespace smlease::experiments
