#include <smlease/experiments/input/arrival_file.hpp>

#include <smlease/common/text.hpp>
#include <smlease/experiments/input/csv_rows.hpp>
#include <smlease/experiments/input/heading.hpp>
#include <smlease/experiments/input/time_column.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

namespace smlease::experiments {
namespace {

constexpr std::size_t kMostArrivalBytes = 1U << 30U;
constexpr std::size_t kMostRowsAbove = 1000;
constexpr double kLatestSeconds = 1e11;  // After 1970, the year 5138.

bool is_number(std::string_view cell) { return text::to_number(cell, '.') || text::to_number(cell, ','); }

bool has_number(const CsvRow& row) {
  const auto with = [&](char separator) { return std::ranges::any_of(row.cells(separator), is_number); };
  return with(row.separator()) || std::ranges::any_of(kCellSeparators, with);
}

/// Such as "n/a" or "0.5x", which is no title even on the first line.
bool is_spoilt_number(std::string_view cell) {
  const std::string word = text::lower(cell);
  const std::string_view last = cell.substr(cell.rfind(' ') + 1);
  return word == "n/a" || word == "na" || word == "null" || word == "none" || word == "-" || cell.starts_with('#') ||
         (last == cell ? cell.find_first_of("0123456789") == 0 : is_number(last) && last.find('.') < last.size());
}

std::optional<CsvRow> next_but_comments(text::Lines& lines) {
  auto row = next_row(lines);
  while (row && row->comment) row = next_row(lines);
  return row;
}

/// A title may hold a number too, but then a header or a row of another shape follows it.
bool starts_the_numbers(const CsvRow& row, text::Lines after) {
  if (row.comment || !has_number(row)) return false;
  const auto next = next_but_comments(after);
  if (!next) return true;
  const bool sentence = row.separator() == ' ' && !is_number(row.cells(' ').at(0));
  if (sentence) return has_number(*next) && next->cells(' ').size() == row.cells(' ').size();
  return has_number(*next) || !Heading(next->text).speaks_of_time();
}

/// The separator with which `header` has a heading for each cell of `row`, if there is one.
std::optional<char> shared_separator(const CsvRow& header, const CsvRow& row) {
  const auto fits = [&](char separator) { return header.cells(separator).size() >= row.cells(separator).size(); };
  for (const char separator : kCellSeparators) {
    if (row.cells(separator).size() > 1 && fits(separator)) return separator;
  }
  const char own = header.separator();
  if (row.separator() == ' ' && own == ' ' && header.cells(' ').size() == row.cells(' ').size()) return ' ';
  if (!is_number(row.cells(kNoSeparator).at(0)) && row.separator() != kNoSeparator && row.separator() != ' ') return {};
  if (own != ' ' && own != kNoSeparator && fits(own)) return own;
  return row.separator() == ' ' && has_number(row) ? std::nullopt : std::optional(kNoSeparator);
}

class ArrivalParser {
 public:
  ArrivalParser(std::string_view csv, std::string_view name, ArrivalFileOptions options)
      : lines_(csv, name), options_(std::move(options)) {}

  std::vector<double> parse() {
    std::optional<CsvRow> row = find_table();
    const std::size_t first_line = row->line;
    TimeColumn column(lines_, separator_);
    for (std::size_t count = 0; row; ++count) {
      if (count == kMostRequests)
        lines_.fail(fmt::format("there are more than the limit of {} arrivals", kMostRequests));
      const auto cells = row->cells(separator_);
      const std::size_t line = row->line;
      row = next_but_comments(lines_);
      const std::string label = row || count == 0 ? "" : text::lower(cells[0]);
      if (label == "total" || label == "totals" || label == "grand total") break;
      if (cells.size() > columns_) lines_.fail(fmt::format("expected at most {} columns", columns_), line);
      column.add(column_ < cells.size() ? cells[column_] : "", line);
    }
    std::vector<double> times = std::move(column).times();
    std::ranges::sort(times);
    if (!options_.unit && times.back() > kLatestSeconds) {
      lines_.fail(fmt::format("{} is too large a time to be in seconds; give the 'unit'", times.back()), first_line);
    }
    const double first = times.front();
    for (double& time : times) time = (time - first) * options_.unit.value_or(1);
    return times;
  }

 private:
  /// Reads what stands above the times, and returns their first row.
  CsvRow find_table() {
    std::vector<CsvRow> above;
    std::optional<CsvRow> first;
    while ((first = next_row(lines_)) && !starts_the_numbers(*first, lines_) && above.size() < kMostRowsAbove) {
      above.push_back(*first);
    }
    const bool numbers = first && !first->comment && has_number(*first);
    if (!first && !above.empty()) {
      first = above.back();
      above.pop_back();
    }
    const auto header = first ? find_header(above, *first) : std::nullopt;
    if (header) read_header(above, *header, *first);
    if (!numbers) {
      lines_.fail(fmt::format("found no row of times in the first {} rows; they must be plain numbers, not dates",
                              kMostRowsAbove));
    }
    if (!header) read_titles(above, *first);
    for (const CsvRow& row : std::views::reverse(above)) {
      const Heading title(row.text);
      if (!options_.unit && (!header || row.line != above[*header].line) && title.speaks_of_arrival()) {
        options_.unit = title.unit();
      }
    }
    return *first;
  }

  [[nodiscard]] bool asked_for(std::string_view heading) const {
    return !options_.column.empty() && text::lower(heading) == text::lower(options_.column);
  }

  /// The last row that has the table's shape and names the times. It may be a comment right above them, as NumPy's is.
  [[nodiscard]] std::optional<std::size_t> find_header(const std::vector<CsvRow>& above, const CsvRow& first) const {
    const auto names_times = [&](std::size_t i) {
      const auto separator = shared_separator(above[i], first);
      return separator && std::ranges::any_of(above[i].cells(*separator), [&](std::string_view cell) {
               const Heading heading(cell);
               return asked_for(cell) ||
                      (heading.speaks_of_time() && (*separator != kNoSeparator || !heading.is_sentence()));
             });
    };
    for (std::size_t i = above.size(); i-- > 0;) {
      if (!above[i].comment && names_times(i)) return i;
    }
    if (!above.empty() && names_times(above.size() - 1)) return above.size() - 1;
    return std::nullopt;
  }

  void read_header(const std::vector<CsvRow>& above, std::size_t header, const CsvRow& first) {
    separator_ = *shared_separator(above[header], first);
    const auto headings = above[header].cells(separator_);
    choose_column(headings, above[header].line);
    const Heading heading(headings[column_]);
    if (heading.speaks_of_gaps())
      lines_.fail("these are gaps between arrivals; give their running sum", above[header].line);
    if (!options_.unit) options_.unit = heading.unit();
    // Between the header and the numbers there may be a rule or a row of units. Anything else is a spoilt time.
    for (const CsvRow& row : above | std::views::drop(header + 1)) {
      if (row.comment || row.text.find_first_not_of("-=:+ \t;|,") == std::string_view::npos) continue;
      const auto cells = row.cells(separator_);
      const std::string_view cell = column_ < cells.size() ? cells[column_] : "";
      const auto unit = is_spoilt_number(cell) ? std::nullopt : Heading(cell).unit();
      if (!unit && (columns_ == 1 || cell != "-")) lines_.fail(not_a_time(cell), row.line);
      if (!options_.unit) options_.unit = unit;
    }
    if (!options_.unit && heading.speaks_of_ticks()) {
      lines_.fail(fmt::format("{} is in no known unit; give 'unit' and 'speed'", text::quote(headings[column_])),
                  above[header].line);
    }
  }

  /// No heading names the times, so they must be the only column.
  void read_titles(const std::vector<CsvRow>& above, const CsvRow& first) {
    const auto last = std::ranges::find(std::views::reverse(above), false, &CsvRow::comment);
    const bool titled = last != above.rend();
    if (const auto separator = titled ? shared_separator(*last, first) : std::nullopt) {
      const auto headings = last->cells(*separator);
      if (!options_.column.empty() || (headings.size() > 1 && first.separator() != kNoSeparator))
        choose_column(headings, last->line);
    }
    const bool one_heading = titled && last->separator() == kNoSeparator && is_number(first.text);
    if (!options_.column.empty() || (first.separator() != kNoSeparator && !one_heading)) {
      lines_.fail("there are several columns, or decimal commas, and no header that names each column", first.line);
    }
    if (!titled) return;
    if (is_spoilt_number(last->text)) lines_.fail(not_a_time(last->text), last->line);
    if (!options_.unit) options_.unit = Heading(last->text).unit();
  }

  void choose_column(const std::vector<std::string_view>& headings, std::size_t line) {
    columns_ = headings.size();
    if (columns_ == 1 && options_.column.empty()) return;
    const auto wanted = [&](std::string_view heading) {
      return options_.column.empty() ? Heading(heading).speaks_of_arrival() : asked_for(heading);
    };
    const auto matches = std::ranges::count_if(headings, wanted);
    if (matches == 0 && !options_.column.empty()) {
      lines_.fail(text::unknown("column", options_.column, {headings.begin(), headings.end()}), line);
    }
    if (matches != 1) {
      lines_.fail(fmt::format("cannot tell which column holds the times of arrival; name one of {} with 'column'",
                              text::quote(fmt::format("{}", fmt::join(headings, ", ")))),
                  line);
    }
    column_ = std::ranges::find_if(headings, wanted) - headings.begin();
  }

  text::Lines lines_;
  ArrivalFileOptions options_;  ///< Gets the unit that the file names, if it has none.
  char separator_ = kNoSeparator;
  std::size_t columns_ = 1;
  std::size_t column_ = 0;
};

}  // namespace

std::vector<double> parse_arrival_file(std::string_view csv, std::string_view name, const ArrivalFileOptions& options) {
  return ArrivalParser(csv, name, options).parse();
}

std::vector<double> read_arrival_file(const std::string& path, const ArrivalFileOptions& options) {
  return parse_arrival_file(text::read_file(path, kMostArrivalBytes), path, options);
}

}  // namespace smlease::experiments
