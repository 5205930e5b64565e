#include <smlease/experiments/input/trace_column.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>
#include <smlease/experiments/input/heading.hpp>
#include <smlease/experiments/input/time_column.hpp>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace smlease::experiments {
namespace {

using JsonRow = nlohmann::ordered_json;

class JsonColumnReader {
 public:
  JsonColumnReader(std::string_view json, std::string_view name, const ColumnRequest& request)
      : json_(json), lines_(json, name), request_(request), times_(lines_, ',') {}

  TraceColumn read() && {
    if (text::nested_too_deep(json_)) lines_.fail(fmt::format("it is nested more than {} deep", text::kDeepestJson));
    if (JsonRow::accept(json_) && json_[json_.find_first_of("[{0123456789\"")] == '[') {
      read_array();
    } else {
      while (const auto line = lines_.next()) add(parse_line(*line), lines_.number());
    }
    if (rows_ == column_.empty_rows) lines_.fail("no row has a value");
    column_.dates = times_.has_dates();
    column_.values = std::move(times_).times();
    column_.unit = request_.unit ? request_.unit : Heading(column_.heading()).unit();
    return std::move(column_);
  }

 private:
  /// Drops each row once it is read. An array's rows are counted in place of lines.
  void read_array() {
    using Event = JsonRow::parse_event_t;
    const JsonRow emptied = JsonRow::parse(json_, [&](int depth, Event event, const JsonRow& row) {
      const bool whole_row =
          depth == 1 && (event == Event::value || event == Event::object_end || event == Event::array_end);
      if (whole_row && !row.is_discarded()) add(row, rows_ + 1);
      return !whole_row;
    });
  }

  [[nodiscard]] JsonRow parse_line(std::string_view line) const {
    JsonRow row = JsonRow::parse(line, nullptr, false);
    if (row.is_discarded())
      lines_.fail("expected a JSON array, or a whole JSON value on each line, not " + text::quote(line));
    return row;
  }

  void choose_column(const JsonRow& row, std::size_t line) try {
    column_.headings.assign(row.is_array() ? row.size() : row.is_object() ? 0 : 1, "");
    for (auto item = row.begin(); row.is_object() && item != row.end(); ++item) column_.headings.push_back(item.key());
    column_.position = request_.choose(column_.headings);
    shape_ = row.is_structured() ? row.type() : JsonRow::value_t::null;
  } catch (const UsageError& error) {
    lines_.fail(error.what(), line);
  }

  [[nodiscard]] JsonRow cell_of(const JsonRow& row, std::size_t line) const {
    if (shape_ == JsonRow::value_t::null) return row;
    if (row.type() != shape_) lines_.fail("this row has another shape than the first", line);
    if (row.is_object()) return row.value(column_.heading(), JsonRow());
    return column_.position < row.size() ? row[column_.position] : JsonRow();
  }

  void add(const JsonRow& row, std::size_t line) {
    if (rows_++ == 0) choose_column(row, line);
    const JsonRow cell = cell_of(row, line);
    if (request_.with_rows && !cell.is_null()) column_.rows.push_back(row.dump());
    if (cell.is_null()) {
      column_.note_empty_row(line);
    } else if (cell.is_number() && cell >= 0) {
      times_.add_number(cell.get<double>(), line);
    } else {
      times_.add(cell.is_string() ? cell.get<std::string>() : cell.dump(), line);
    }
  }

  std::string_view json_;
  text::Lines lines_;
  const ColumnRequest& request_;
  TimeColumn times_;
  TraceColumn column_;
  JsonRow::value_t shape_ = JsonRow::value_t::null;  ///< Of the rows; null for plain values.
  std::size_t rows_ = 0;
};

}  // namespace

TraceColumn read_json_column(std::string_view json, std::string_view name, const ColumnRequest& request) {
  return JsonColumnReader(json, name, request).read();
}

}  // namespace smlease::experiments
