#pragma once

#include <smlease/kernels/support/text_file.hpp>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace smlease::experiments {

/// The complaint about a cell that holds no time.
[[nodiscard]] std::string not_a_time(std::string_view cell);

/// Reads a column of times both with a decimal point and with a decimal comma, until a cell rules one out. It refers to
/// the cells, and complains through `lines`.
class TimeColumn {
 public:
  TimeColumn(const text::Lines& lines, char separator) : lines_(lines), point_is_unusual_(separator == ';') {}

  void add(std::string_view cell, std::size_t line);

  /// Fails if the two readings are both likely, and differ.
  [[nodiscard]] std::vector<double> times() &&;

 private:
  using Reading = std::optional<std::vector<double>>;
  struct Cell {
    std::string_view text;
    std::size_t line;
  };

  const text::Lines& lines_;
  bool point_is_unusual_;
  Reading point_{std::in_place};
  Reading comma_{std::in_place};
  std::optional<Cell> doubtful_;  ///< The first whose readings differ so that the usual one may be wrong.
  std::optional<Cell> padded_;    ///< The first like "1.250".
  bool bare_ = false;             ///< There is one like "500".
};

}  // namespace smlease::experiments
