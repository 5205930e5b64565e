#pragma once

#include <smlease/experiments/input/date_time.hpp>
#include <smlease/kernels/support/text_file.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace smlease::experiments {

/// The complaint about a cell that holds no time.
[[nodiscard]] std::string not_a_time(std::string_view cell);

/// Reads a column of times both with a decimal point and with a decimal comma, until a cell rules one out; or else
/// a column of date-times. It complains through `lines`.
class TimeColumn {
 public:
  TimeColumn(const text::Lines& lines, char separator) : lines_(lines), point_is_unusual_(separator == ';') {}

  void add(std::string_view cell, std::size_t line);
  void add_number(double time, std::size_t line);

  [[nodiscard]] bool has_dates() const { return first_date_.has_value(); }

  /// Fails if the two readings are both likely, and differ.
  [[nodiscard]] std::vector<double> times() &&;

 private:
  using Reading = std::optional<std::vector<double>>;
  struct Cell {
    std::string text;
    std::size_t line;
  };

  void check_next(bool date, std::size_t line);

  const text::Lines& lines_;
  std::size_t count_ = 0;
  std::optional<DateTime> first_date_;
  bool point_is_unusual_;
  Reading point_{std::in_place};
  Reading comma_{std::in_place};
  std::optional<Cell> doubtful_;  ///< The first whose readings differ so that the usual one may be wrong.
  std::optional<Cell> padded_;    ///< The first like "1.250".
  bool bare_ = false;             ///< There is one like "500".
};

}  // namespace smlease::experiments
