#pragma once

#include <smlease/kernels/support/text_file.hpp>

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

namespace smlease::experiments {

inline constexpr std::string_view kCellSeparators = "\t;|,";  ///< The least likely to be text first.
inline constexpr char kNoSeparator = '\0';

/// A row of a CSV file whose separator is not known yet. It refers to the file's text.
struct CsvRow {
  std::string_view text{};  ///< Without the empty cells at its end, or a comment's '#'.
  std::size_t line = 0;
  bool comment = false;

  /// At least one, without their quotes and the space around them. A space as the separator stands for any run of
  /// spaces.
  [[nodiscard]] std::vector<std::string_view> cells(char separator) const;

  /// The first of `kCellSeparators` and the space that gives it several cells.
  [[nodiscard]] char separator() const;
};

/// The next row that has something in a cell. A cell in quotes may span lines.
[[nodiscard]] std::optional<CsvRow> next_row(text::Lines& lines);

}  // namespace smlease::experiments
