#include <smlease/experiments/input/trace_column.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>
#include <smlease/experiments/input/csv_rows.hpp>
#include <smlease/experiments/input/heading.hpp>
#include <smlease/experiments/input/time_column.hpp>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>
#include <utility>

namespace smlease::experiments {
namespace {

constexpr std::size_t kMostRowsAbove = 1000;

bool is_number(std::string_view cell) {
  return text::to_number(cell, '.') || text::to_number(cell, ',') || parse_date_time(cell);
}

bool has_number(const CsvRow& row) {
  const auto with = [&](char separator) { return std::ranges::any_of(row.cells(separator), is_number); };
  return with(row.separator()) || std::ranges::any_of(kCellSeparators, with);
}

/// Such as "n/a" or "0.5x", which is no title even on the first line.
bool is_spoilt_number(std::string_view cell) {
  const std::string word = text::lower(cell);
  const std::string_view last = cell.substr(cell.rfind(' ') + 1);
  const bool full_width_digit = cell >= "\uFF10" && cell < "\uFF1A";
  return full_width_digit || word == "n/a" || word == "na" || word == "null" || word == "none" || word == "-" ||
         cell.starts_with('#') ||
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

/// Null, a number or text.
nlohmann::ordered_json cell_value(std::string_view cell) {
  if (cell.empty()) return nullptr;
  if (text::to_number(cell)) {
    if (auto number = nlohmann::ordered_json::parse(cell, nullptr, false); number.is_number()) return number;
  }
  std::string words(cell);
  for (std::size_t at = 0; (at = words.find("\"\"", at)) != std::string::npos; ++at) words.erase(at, 1);
  return words;
}

class CsvColumnReader {
 public:
  CsvColumnReader(std::string_view csv, std::string_view name, ColumnRequest request)
      : lines_(csv, name), request_(std::move(request)), column_{.headings = {""}, .unit = request_.unit} {}

  TraceColumn read() && {
    std::optional<CsvRow> row = find_table();
    TimeColumn times(lines_, separator_);
    for (bool first = true; row; first = false) {
      const auto cells = row->cells(separator_);
      const std::size_t line = row->line;
      row = next_but_comments(lines_);
      const std::string label = row || first ? "" : text::lower(cells[0]);
      if (label == "total" || label == "totals" || label == "grand total") break;
      if (cells.size() > column_.headings.size()) {
        // Without a header, the first row may have ended in empty cells.
        if (has_header_) lines_.fail(fmt::format("expected at most {} columns", column_.headings.size()), line);
        column_.headings.resize(cells.size());
      }
      if (const std::string_view cell = own_cell(cells); !cell.empty()) {
        times.add(cell, line);
        if (request_.with_rows) column_.rows.push_back(row_as_json(cells));
      } else {
        column_.note_empty_row(line);
      }
    }
    column_.dates = times.has_dates();
    column_.values = std::move(times).times();
    if (column_.values.empty()) lines_.fail("no row has a value in the column", column_.heading_line);
    return std::move(column_);
  }

 private:
  [[nodiscard]] std::string_view own_cell(const std::vector<std::string_view>& cells) const {
    return column_.position < cells.size() ? cells[column_.position] : "";
  }

  /// An object by the headings, or without them a list.
  [[nodiscard]] std::string row_as_json(const std::vector<std::string_view>& cells) const {
    nlohmann::ordered_json row;
    for (std::size_t i = 0; i < column_.headings.size(); ++i) {
      auto& value = has_header_ ? row[column_.headings[i]] : row.emplace_back();
      if (i < cells.size()) value = cell_value(cells[i]);
    }
    return row.dump(-1, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
  }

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
      lines_.fail(
          fmt::format("found no row of times in the first {} rows; they must be plain numbers, or date-times such as "
                      "2024-03-01 23:59:59.75",
                      kMostRowsAbove));
    }
    if (!header) read_titles(above, *first);
    for (const CsvRow& row : std::views::reverse(above)) {
      const Heading title(row.text);
      if (!column_.unit && (!header || row.line != above[*header].line) && title.speaks_of_arrival()) {
        column_.unit = title.unit();
      }
    }
    return *first;
  }

  /// The last row that has the table's shape and names the times. It may be a comment right above them, as NumPy's is.
  [[nodiscard]] std::optional<std::size_t> find_header(const std::vector<CsvRow>& above, const CsvRow& first) const {
    const auto names_times = [&](std::size_t i) {
      const auto separator = shared_separator(above[i], first);
      return separator && std::ranges::any_of(above[i].cells(*separator), [&](std::string_view cell) {
               const Heading heading(cell);
               return (request_.fits(cell) && (!request_.column.empty() || !heading.is_sentence())) ||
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
    const Heading heading(column_.heading());
    if (!column_.unit) column_.unit = heading.unit();
    // Between the header and the numbers there may be a rule or a row of units. Anything else is a row of data.
    for (const CsvRow& row : above | std::views::drop(header + 1)) {
      if (row.comment || row.text.find_first_not_of("-=:+ \t;|,") == std::string_view::npos) continue;
      const std::string_view cell = own_cell(row.cells(separator_));
      if (cell.empty()) {
        column_.note_empty_row(row.line);
        continue;
      }
      const auto unit = is_spoilt_number(cell) ? std::nullopt : Heading(cell).unit();
      if (!unit && (headings.size() == 1 || cell != "-")) lines_.fail(not_a_time(cell), row.line);
      if (!column_.unit) column_.unit = unit;
    }
    if (!column_.unit && heading.speaks_of_ticks()) {
      lines_.fail(fmt::format("{} is in no known unit; give 'unit' and 'speed'", text::quote(column_.heading())),
                  above[header].line);
    }
  }

  /// No heading names the times, so they must be the only column, or be asked for by number.
  void read_titles(const std::vector<CsvRow>& above, const CsvRow& first) {
    const auto last = std::ranges::find(std::views::reverse(above), false, &CsvRow::comment);
    const bool titled = last != above.rend();
    column_.heading_line = first.line;
    if (const auto separator = titled ? shared_separator(*last, first) : std::nullopt) {
      const auto headings = last->cells(*separator);
      if (!request_.column.empty() || (headings.size() > 1 && first.separator() != kNoSeparator)) {
        separator_ = *separator;
        choose_column(headings, last->line);
        if (!column_.unit) column_.unit = Heading(column_.heading()).unit();
        if (headings.size() > 1) return;
      }
    }
    if (request_.position() && !has_header_) {
      separator_ = first.separator();
      choose_column(std::vector<std::string_view>(first.cells(separator_).size()), first.line);
      has_header_ = false;
      return;
    }
    const bool one_heading = titled && last->separator() == kNoSeparator && is_number(first.text);
    if (!has_header_ && (!request_.column.empty() || (first.separator() != kNoSeparator && !one_heading))) {
      lines_.fail(
          "there are several columns, or decimal commas, and no header that names each column; give 'column' as a "
          "number, from 1",
          first.line);
    }
    if (!titled) return;
    if (is_spoilt_number(last->text)) lines_.fail(not_a_time(last->text), last->line);
    if (!column_.unit) column_.unit = Heading(last->text).unit();
    if (!Heading(last->text).is_sentence()) column_.headings = {std::string(last->cells(kNoSeparator)[0])};
  }

  void choose_column(const std::vector<std::string_view>& headings, std::size_t line) try {
    has_header_ = true;
    column_.headings.assign(headings.begin(), headings.end());
    column_.heading_line = line;
    column_.position = request_.choose(column_.headings);
  } catch (const UsageError& error) {
    lines_.fail(error.what(), line);
  }

  text::Lines lines_;
  ColumnRequest request_;
  TraceColumn column_;
  char separator_ = kNoSeparator;
  bool has_header_ = false;
};

}  // namespace

TraceColumn read_csv_column(std::string_view csv, std::string_view name, const ColumnRequest& request) {
  return CsvColumnReader(csv, name, request).read();
}

}  // namespace smlease::experiments
