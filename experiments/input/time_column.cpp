#include <smlease/experiments/input/time_column.hpp>

#include <smlease/common/text.hpp>
#include <smlease/experiments/input/trace_column.hpp>

#include <fmt/core.h>

#include <cmath>
#include <utility>

namespace smlease::experiments {
namespace {

std::optional<double> time_in(std::string_view cell, char mark) {
  const auto time = text::to_number(cell, mark);
  return time && std::isfinite(*time) && *time >= 0 ? time : std::nullopt;
}

void extend_or_drop(std::optional<std::vector<double>>& reading, std::optional<double> time) {
  if (time) {
    reading->push_back(*time);
  } else {
    reading.reset();
  }
}

}  // namespace

std::string not_a_time(std::string_view cell) {
  return "a time must be a plain number of 0 or more, or a date-time such as 2024-03-01 23:59:59.75, not " +
         text::quote(cell);
}

void TimeColumn::check_next(bool date, std::size_t line) {
  if (count_ > 0 && date != has_dates()) lines_.fail("the column has both date-times and plain numbers", line);
  if (++count_ > kMostRequests)
    lines_.fail(fmt::format("there are more than the limit of {} arrivals", kMostRequests), line);
}

void TimeColumn::add_number(double time, std::size_t line) {
  check_next(false, line);
  if (point_) point_->push_back(time);
  if (comma_) comma_->push_back(time);
}

void TimeColumn::add(std::string_view cell, std::size_t line) {
  if (const auto date = parse_date_time(cell)) {
    check_next(true, line);
    if (!first_date_) first_date_ = date;
    if (date->zoned != first_date_->zoned) lines_.fail("some date-times have a zone, and others have none", line);
    point_->push_back(date->since(*first_date_));
    return;
  }
  const auto point = point_ ? time_in(cell, '.') : std::nullopt;
  const auto comma = comma_ ? time_in(cell, ',') : std::nullopt;
  if (!point && !comma) {
    const bool mixed = time_in(cell, '.') || time_in(cell, ',');
    lines_.fail(mixed ? text::quote(cell) + " has another decimal mark than the rows above" : not_a_time(cell), line);
  }
  check_next(false, line);
  if (point == comma) {
    bare_ = bare_ || cell != "0";
  } else if (point && comma) {
    if (!doubtful_ && (point_is_unusual_ || cell.find(',') != std::string_view::npos))
      doubtful_ = {std::string(cell), line};
    if (!padded_ && cell.ends_with('0')) padded_ = {std::string(cell), line};
  }
  extend_or_drop(point_, point);
  extend_or_drop(comma_, comma);
}

std::vector<double> TimeColumn::times() && {
  // No program writes both "500" and "1.250" unless the point sets thousands apart.
  if (!doubtful_ && bare_) doubtful_ = padded_;
  if (point_ && comma_ && doubtful_) {
    lines_.fail(fmt::format("the mark in {} could be for decimals or thousands; save the times without thousands "
                            "separators, or with more or fewer than three decimals",
                            text::quote(doubtful_->text)),
                doubtful_->line);
  }
  return std::move(point_ ? *point_ : *comma_);
}

}  // namespace smlease::experiments
