#include <smlease/experiments/input/csv_rows.hpp>

#include <smlease/common/text.hpp>
#include <smlease/experiments/input/date_time.hpp>

#include <algorithm>

namespace smlease::experiments {
namespace {

constexpr auto kNowhere = std::string_view::npos;
constexpr int kMostLinesOfRow = 100;

/// The position after the quote that closes the one at `open`.
std::size_t after_quotes(std::string_view row, std::size_t open) {
  std::size_t quote = row.find('"', open + 1);
  while (quote != kNowhere && row.substr(quote).starts_with("\"\"")) quote = row.find('"', quote + 2);
  return quote == kNowhere ? kNowhere : quote + 1;
}

enum class Quotes : unsigned char { closed, open, stray };

Quotes quotes_of(std::string_view row) {
  const auto is_edge = [&](std::size_t at) { return at >= row.size() || kCellSeparators.find(row[at]) != kNowhere; };
  for (std::size_t at = row.find('"'); at != kNowhere; at = row.find('"', at + 1)) {
    if (at > 0 && !is_edge(at - 1)) continue;
    at = after_quotes(row, at);
    if (at == kNowhere) return Quotes::open;
    if (!is_edge(at)) return Quotes::stray;
  }
  return Quotes::closed;
}

/// `line` with those that its last cell goes on to. A quote that is not closed as a cell's would be is plain text.
std::string_view whole_row(std::string_view line, text::Lines& lines) {
  text::Lines ahead = lines;
  std::string_view row = line;
  for (int count = 0; count < kMostLinesOfRow; ++count) {
    const Quotes quotes = quotes_of(row);
    if (quotes == Quotes::closed) {
      lines = ahead;
      return row;
    }
    const auto more = quotes == Quotes::open ? ahead.next() : std::nullopt;
    if (!more) break;
    row = std::string_view(row.begin(), more->end());
    if (row.size() > text::Lines::kLongest) break;
  }
  return line;
}

/// A spreadsheet's error, such as #DIV/0! or #N/A, is a cell.
bool is_comment(std::string_view line) {
  const std::string_view cell = line.substr(0, line.find_first_of(kCellSeparators));
  const bool shouts = cell.find_first_not_of("#ABCDEFGHIJKLMNOPQRSTUVWXYZ/0", 1) == cell.size() - 1;
  return line.starts_with('#') && cell != "#N/A" && !(shouts && (cell.ends_with('!') || cell.ends_with('?')));
}

}  // namespace

std::vector<std::string_view> CsvRow::cells(char separator) const {
  std::vector<std::string_view> found;
  for (std::size_t first = 0; first <= text.size();) {
    first = std::min(text.find_first_not_of(' ', first), text.size());
    const std::size_t closed = text.substr(first).starts_with('"') ? after_quotes(text, first) : kNowhere;
    const std::size_t end = std::min(text.find(separator, closed == kNowhere ? first : closed), text.size());
    const std::string_view cell = text::trim(text.substr(first, end - first));
    found.push_back(first + cell.size() == closed ? text::trim(cell.substr(1, cell.size() - 2)) : cell);
    first = end + 1;
  }
  while (found.size() > 1 && found.back().empty()) found.pop_back();
  return found;
}

char CsvRow::separator() const {
  if (parse_date_time(cells(kNoSeparator)[0])) return kNoSeparator;
  for (const char candidate : kCellSeparators) {
    if (cells(candidate).size() > 1) return candidate;
  }
  return cells(' ').size() > 1 ? ' ' : kNoSeparator;
}

std::optional<CsvRow> next_row(text::Lines& lines) {
  while (const auto line = lines.next()) {
    CsvRow row{.line = lines.number(), .comment = is_comment(text::trim(*line))};
    row.text = row.comment ? line->substr(line->find('#') + 1) : whole_row(*line, lines);
    row.text = row.text.substr(0, row.text.find_last_not_of(" \t;|,") + 1);
    if (row.text.find_first_not_of(" \t;|,\"") != kNowhere) return row;
  }
  return std::nullopt;
}

}  // namespace smlease::experiments
