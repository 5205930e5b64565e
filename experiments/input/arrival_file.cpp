#include <smlease/experiments/input/arrival_file.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>
#include <smlease/experiments/input/heading.hpp>
#include <smlease/kernels/support/text_file.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace smlease::experiments {
namespace {

constexpr std::size_t kMostArrivalBytes = 1U << 30U;
constexpr double kLatestSeconds = 1e11;  // After 1970, the year 5138.
constexpr std::size_t kMostIgnoredShown = 12;
// Logs are a little out of order, whereas half of all gaps or counts are less than the one before.
constexpr double kDisorderOfLogs = 0.2;
constexpr std::size_t kRowsThatOutweighAHeading = 20;

/// Whether the values neither rise nor fall as times do.
bool looks_like_gaps(const TraceColumn& column) {
  const std::vector<double>& values = column.values;
  if (column.dates || (Heading(column.heading()).speaks_of_time() && values.size() < kRowsThatOutweighAHeading)) {
    return false;
  }
  double rises = 0;
  double falls = 0;
  for (std::size_t i = 1; i < values.size(); ++i) {
    rises += values[i] > values[i - 1] ? 1 : 0;
    falls += values[i] < values[i - 1] ? 1 : 0;
  }
  if (rises + falls == 0) return values.size() > 2 && values[0] > 0;
  return std::min(rises, falls) > kDisorderOfLogs * (rises + falls);
}

class TraceReader {
 public:
  TraceReader(std::string_view text, std::string_view name, const ArrivalFileOptions& options)
      : text_(text), name_(name), options_(options) {}

  ArrivalTrace read() && {
    const TraceValues values = options_.values.value_or(TraceValues::times);
    TraceColumn column = read_column(options_.column, values, options_.with_rows);
    if (!options_.values) require_times(column);
    std::vector<double>& times = trace_.times;
    times = values == TraceValues::counts ? spread_counts(column) : in_seconds(column, values);
    if (values == TraceValues::gaps) std::partial_sum(times.begin(), times.end(), times.begin());
    if (options_.with_rows) keep_rows(column, values == TraceValues::counts);
    std::ranges::sort(times);
    for (const double first = times.at(0); double& time : times) time -= first;
    note_ignored(column);
    return std::move(trace_);
  }

 private:
  [[noreturn]] void fail(std::size_t line, std::string_view cause) const { text::Lines("", name_).fail(cause, line); }

  TraceColumn read_column(const std::string& which, TraceValues values, bool with_rows = false) {
    const std::string name = text::lower(name_);
    const bool json = name.ends_with(".json") || name.ends_with(".jsonl") || name.ends_with(".ndjson");
    TraceColumn column =
        (json ? read_json_column : read_csv_column)(text_, name_, {which, values, options_.unit, with_rows});
    if (column.dates && values != TraceValues::times) fail(column.heading_line, "these are dates, not gaps or counts");
    if (column.empty_rows > 0) {
      if (options_.values.value_or(values) != TraceValues::times) fail(column.first_empty_line, "the row has no value");
      trace_.omission = fmt::format("{} without a time {} left out, the first on line {}",
                                    column.empty_rows == 1 ? "1 row" : fmt::format("{} rows", column.empty_rows),
                                    column.empty_rows == 1 ? "is" : "are", column.first_empty_line);
    }
    used_.push_back(column.position);
    return column;
  }

  /// While the times are still in the file's order.
  void keep_rows(TraceColumn& column, bool counted) {
    std::vector<std::pair<double, std::size_t>> order;
    for (std::size_t row = 0; row < column.rows.size(); ++row) {
      const auto requests = counted ? static_cast<std::size_t>(column.values[row]) : 1;
      for (std::size_t i = 0; i < requests; ++i) order.emplace_back(trace_.times[order.size()], row);
    }
    std::ranges::sort(order);
    for (const auto& [time, row] : order) trace_.row_of.push_back(row);
    trace_.rows = std::move(column.rows);
  }

  void require_times(const TraceColumn& column) const {
    if (Heading(column.heading()).speaks_of_gaps()) {
      fail(column.heading_line, "these are gaps between arrivals; set 'values: gaps'");
    }
    const auto counts = [](const std::string& heading) { return Heading(heading).speaks_of_counts(); };
    const auto found = std::ranges::find_if(column.headings, counts);
    // A lone column of "arrivals" is as likely to hold times.
    if (found != column.headings.end() && !(*found == column.heading() && Heading(*found).speaks_of_time())) {
      fail(column.heading_line, fmt::format("{} looks like a count of requests in each row; set 'values: counts', or "
                                            "'values: times' if each row is one request",
                                            text::quote(*found)));
    }
    if (looks_like_gaps(column)) {
      fail(column.heading_line,
           "the values do not rise as times do, so they look like gaps or counts; set 'values' to gaps, counts or "
           "times");
    }
  }

  void note_use(const TraceColumn& column, std::string_view as) {
    const std::string name =
        column.heading().empty() ? std::to_string(column.position + 1) : text::quote(column.heading());
    trace_.reading += fmt::format("{}column {} as {}", trace_.reading.empty() ? "" : ", ", name, as);
  }

  void note_ignored(const TraceColumn& column) {
    std::vector<std::string> ignored;
    for (std::size_t i = 0; i < column.headings.size(); ++i) {
      if (std::ranges::count(used_, i) > 0) continue;
      ignored.push_back(column.headings[i].empty() ? std::to_string(i + 1) : text::quote(column.headings[i]));
    }
    if (ignored.empty()) return;
    const std::size_t more = ignored.size() - std::min(ignored.size(), kMostIgnoredShown);
    ignored.resize(ignored.size() - more);
    trace_.reading +=
        fmt::format("; ignored: {}{}", fmt::join(ignored, ", "), more > 0 ? fmt::format(" and {} more", more) : "");
  }

  /// Times come out after the earliest, so that large ones lose no digits to their unit.
  std::vector<double> in_seconds(TraceColumn& column, TraceValues values) {
    const auto [least, most] = std::ranges::minmax(column.values);
    if (!column.unit && most > kLatestSeconds) {
      fail(column.heading_line, fmt::format("{} is too large a time to be in seconds; give the 'unit'", most));
    }
    const double unit = column.dates ? 1 : column.unit.value_or(1);
    const bool gaps = values == TraceValues::gaps;
    note_use(column, column.dates ? "date-times" : fmt::format("{} in {}", gaps ? "gaps" : "times", unit_name(unit)));
    for (double& value : column.values) value = (value - (gaps ? 0 : least)) * unit;
    return std::move(column.values);
  }

  std::vector<double> interval_starts(const TraceColumn& counts) {
    if (!options_.time_column.empty() || !options_.interval) {
      TraceColumn starts = read_starts(counts);
      return in_seconds(starts, TraceValues::times);
    }
    std::vector<double> starts(counts.values.size());
    for (std::size_t row = 0; row < starts.size(); ++row) starts[row] = static_cast<double>(row) * *options_.interval;
    return starts;
  }

  TraceColumn read_starts(const TraceColumn& counts) {
    if (!options_.time_column.empty()) return read_column(options_.time_column, TraceValues::times);
    std::vector<std::string> others = counts.headings;
    others[counts.position].clear();
    const auto timed = [](const std::string& heading) { return Heading(heading).speaks_of_arrival(); };
    if (std::ranges::count_if(others, timed) != 1) {
      fail(counts.heading_line, "counts need an 'interval' in seconds, or a 'time_column'");
    }
    return read_column(std::to_string(1 + std::ranges::find_if(others, timed) - others.begin()), TraceValues::times);
  }

  [[nodiscard]] double least_step(std::vector<double> starts, std::size_t line) const {
    std::ranges::sort(starts);
    std::adjacent_difference(starts.begin(), starts.end(), starts.begin());
    starts[0] = 0;
    std::erase(starts, 0);
    if (starts.empty()) fail(line, "all rows have one time; give the 'interval' in seconds");
    return std::ranges::min(starts);
  }

  /// Each row's requests come at even gaps over its interval.
  std::vector<double> spread_counts(const TraceColumn& counts) {
    note_use(counts, "counts");
    const auto fraction = std::ranges::find_if(counts.values, [](double count) { return count != std::floor(count); });
    if (fraction != counts.values.end())
      fail(counts.heading_line, fmt::format("a count must be whole, not {}", *fraction));
    const double total = std::reduce(counts.values.begin(), counts.values.end());
    if (total == 0 || total > kMostRequests) {
      fail(counts.heading_line,
           fmt::format("the counts come to {}, which is not between 1 and {}", total, kMostRequests));
    }
    const std::vector<double> starts = interval_starts(counts);
    if (starts.size() != counts.values.size()) fail(counts.heading_line, "not every row has both a time and a count");
    const double interval = options_.interval ? *options_.interval : least_step(starts, counts.heading_line);
    trace_.reading += fmt::format(", intervals of {:g} s", interval);
    std::vector<double> times;
    for (std::size_t row = 0; row < starts.size(); ++row) {
      const double count = counts.values[row];
      for (int request = 0; request < count; ++request) times.push_back(starts[row] + interval * request / count);
    }
    return times;
  }

  std::string_view text_;
  std::string_view name_;
  const ArrivalFileOptions& options_;
  std::vector<std::size_t> used_;
  ArrivalTrace trace_;
};

}  // namespace

ArrivalTrace parse_arrival_file(std::string_view text, std::string_view name, const ArrivalFileOptions& options) {
  return TraceReader(text, name, options).read();
}

ArrivalTrace read_arrival_file(const std::string& path, const ArrivalFileOptions& options) {
  return parse_arrival_file(text::read_file(path, kMostArrivalBytes), path, options);
}

}  // namespace smlease::experiments
