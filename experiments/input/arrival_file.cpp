#include <smlease/experiments/input/arrival_file.hpp>

#include <smlease/common/error.hpp>
#include <smlease/kernels/support/text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace smlease::experiments {
namespace {

constexpr std::size_t kMostBytes = 1U << 30U;
constexpr std::string_view kHeadingGaps = " \t_-()[]/\",;";
constexpr std::size_t kLongestHeading = 4;  // In words.
constexpr char kNoSeparator = '\n';

using Fields = std::vector<std::string>;

Fields split(std::string_view line, char separator) {
  Fields fields(1);
  bool quoted = false;
  for (const char letter : separator == ' ' ? text::trim(line) : line) {
    if (letter == '"') {
      quoted = !quoted;
    } else if (quoted || letter != separator) {
      fields.back() += letter;
    } else if (separator != ' ' || !fields.back().empty()) {
      fields.emplace_back();
    }
  }
  for (std::string& field : fields) field = std::string(text::trim(field));
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

char separator_of(std::string_view line) {
  for (const char candidate : {'\t', ';', '|', ',', ' '}) {
    if (split(line, candidate) != split(line, kNoSeparator)) return candidate;
  }
  return kNoSeparator;
}

std::optional<double> to_number(std::string field) {
  std::ranges::replace(field, ',', '.');
  return text::to_number(field);
}

/// Whether `field`, such as "1,250", reads as well with a thousands separator as with a decimal comma.
bool could_be_thousands(std::string_view field) {
  const std::size_t comma = field.find(',');
  return comma <= 3 && field.size() == comma + 4 && field[0] != '0';
}

bool mentions(std::string_view heading, std::initializer_list<std::string_view> names) {
  const std::string lowered = text::lower(heading);
  return std::ranges::any_of(text::words(lowered, kHeadingGaps),
                             [&](std::string_view word) { return std::ranges::count(names, word) > 0; });
}

bool speaks_of_time(std::string_view heading) {
  const std::string lowered = text::lower(heading);
  return lowered.find("time") != std::string::npos || lowered.find("arriv") != std::string::npos ||
         mentions(heading, {"t", "ts", "seconds"});
}

bool speaks_of_gaps(std::string_view heading) {
  return mentions(heading, {"interarrival", "inter", "iat", "gap", "gaps", "delta", "interval"});
}

bool speaks_of_arrival(std::string_view heading) {
  return speaks_of_time(heading) && !mentions(heading, {"service", "response", "latency", "duration", "runtime", "run",
                                                        "exec", "execution", "wait", "timeout"});
}

class Parser {
 public:
  Parser(std::string_view csv, std::string_view name, ArrivalFileOptions options)
      : lines_(csv), name_(name), options_(std::move(options)) {}

  std::vector<double> parse() {
    find_table();
    std::vector<double> times;
    while (const auto line = next_line(lines_)) times.push_back(time_in(*line));
    if (doubtful_comma_ && !decimal_comma_) {
      throw UsageError(fmt::format("{}: its commas could mark decimals or thousands; use a decimal point", name_));
    }
    std::ranges::sort(times);
    const double first = times.front();
    const double unit = options_.unit.value_or(unit_);
    for (double& time : times) time = (time - first) * unit;
    return times;
  }

 private:
  [[noreturn]] void fail(std::size_t line, std::string_view cause) const {
    throw UsageError(fmt::format("{}:{}: {}", name_, std::max<std::size_t>(line, 1), cause));
  }

  /// Passes over comments, and rows of empty cells.
  static std::optional<std::string_view> next_line(text::Lines& lines) {
    while (const auto line = lines.next()) {
      if (!text::trim(*line).starts_with('#') && !text::words(*line, " \t,;|\"").empty()) return line;
    }
    return std::nullopt;
  }

  /// Moves to the first row of numbers. The line above it is the header; earlier lines are titles.
  void find_table() {
    std::string_view header;
    for (text::Lines ahead = lines_; const auto line = next_line(ahead); lines_ = ahead) {
      const bool spoilt_number = speaks_of_time(header) && text::trim(*line).find_first_of("0123456789") == 0;
      if (spoilt_number || is_data(*line, ahead)) {
        read_header(header, *line, ahead.number());
        return;
      }
      header = *line;
    }
    fail(lines_.number(), "found no row of times; they must be plain numbers, not dates");
  }

  /// A title may hold a number too, but then a header follows it.
  static bool is_data(std::string_view line, text::Lines after) {
    const auto has_number = [](std::string_view row) {
      return std::ranges::any_of(split(row, separator_of(row)), [](const auto& f) { return to_number(f).has_value(); });
    };
    const auto next = next_line(after);
    if (!has_number(line) || !next) return has_number(line);
    const bool sentence = separator_of(line) == ' ' && !to_number(split(line, ' ').at(0));
    if (sentence) return has_number(*next) && split(*next, ' ').size() == split(line, ' ').size();
    return has_number(*next) || !speaks_of_time(*next);
  }

  void read_header(std::string_view header, std::string_view first_row, std::size_t line) {
    separator_ = separator_of(first_row);
    Fields headings = split(header, separator_);
    if (separator_ == ',' && headings.size() == 1 && speaks_of_time(headings[0])) separator_ = kNoSeparator;
    if (separator_ == kNoSeparator && separator_of(header) != ' ') {
      separator_ = separator_of(header);
      headings = split(header, separator_);
    }
    const std::size_t columns = std::max(split(first_row, separator_).size(), separator_ == ' ' ? 0 : headings.size());
    if (columns > 1 || !options_.column.empty()) {
      if (headings.size() != columns) {
        fail(line, "there are several columns, or decimal commas, and no header that names each column");
      }
      column_ = choose_column(headings, line - 1);
    }
    columns_ = columns;
    if (column_ >= headings.size()) return;
    const std::string heading = text::lower(columns > 1 ? headings[column_] : header);
    const auto words = text::words(heading, kHeadingGaps);
    if (words.size() > kLongestHeading) return;  // It is a title.
    if (speaks_of_gaps(heading)) fail(line - 1, "these are gaps between arrivals; give their running sum");
    for (const std::string_view word : words) unit_ = time_unit(word).value_or(unit_);
  }

  [[nodiscard]] std::size_t choose_column(const Fields& headings, std::size_t line) const {
    const auto wanted = [&](const std::string& heading) {
      return options_.column.empty() ? speaks_of_arrival(heading)
                                     : text::lower(heading) == text::lower(options_.column);
    };
    const auto matches = std::ranges::count_if(headings, wanted);
    if (matches == 0 && !options_.column.empty()) fail(line, text::unknown("column", options_.column, headings));
    if (matches != 1) {
      fail(line, fmt::format("cannot tell which column holds the times; name one of {} with 'column'",
                             text::quote(fmt::format("{}", fmt::join(headings, ", ")))));
    }
    return std::ranges::find_if(headings, wanted) - headings.begin();
  }

  double time_in(std::string_view line) {
    const Fields fields = split(line, separator_);
    if (fields.size() > columns_) fail(lines_.number(), fmt::format("expected at most {} columns", columns_));
    const std::string field = column_ < fields.size() ? fields[column_] : "";
    const auto time = to_number(field);
    if (!time || !std::isfinite(*time) || *time < 0) {
      fail(lines_.number(), fmt::format("a time must be a plain number of 0 or more, not {}", text::quote(field)));
    }
    if (field.find(',') != std::string::npos) (could_be_thousands(field) ? doubtful_comma_ : decimal_comma_) = true;
    return *time;
  }

  text::Lines lines_;
  std::string_view name_;
  ArrivalFileOptions options_;
  char separator_ = kNoSeparator;
  std::size_t columns_ = 1;
  std::size_t column_ = 0;
  double unit_ = 1;
  bool doubtful_comma_ = false;
  bool decimal_comma_ = false;
};

}  // namespace

std::optional<double> time_unit(std::string_view word) {
  static constexpr auto kUnits = std::to_array<std::pair<std::string_view, double>>({{"s", 1},
                                                                                     {"sec", 1},
                                                                                     {"seconds", 1},
                                                                                     {"ms", 1e-3},
                                                                                     {"msec", 1e-3},
                                                                                     {"millis", 1e-3},
                                                                                     {"milliseconds", 1e-3},
                                                                                     {"us", 1e-6},
                                                                                     {"µs", 1e-6},
                                                                                     {"μs", 1e-6},
                                                                                     {"usec", 1e-6},
                                                                                     {"micros", 1e-6},
                                                                                     {"microseconds", 1e-6},
                                                                                     {"ns", 1e-9},
                                                                                     {"nsec", 1e-9},
                                                                                     {"nanoseconds", 1e-9},
                                                                                     {"min", 60},
                                                                                     {"minutes", 60}});
  const auto* found = std::ranges::find(kUnits, word, [](const auto& unit) { return unit.first; });
  return found == kUnits.end() ? std::nullopt : std::optional(found->second);
}

std::vector<double> parse_arrival_file(std::string_view csv, std::string_view name, const ArrivalFileOptions& options) {
  return Parser(csv, name, options).parse();
}

std::vector<double> read_arrival_file(const std::string& path, const ArrivalFileOptions& options) {
  return parse_arrival_file(text::read_file(path, kMostBytes), path, options);
}

}  // namespace smlease::experiments
