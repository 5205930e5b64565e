#include <smlease/common/table.hpp>

#include <smlease/common/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace smlease {
namespace {

/// In a terminal's columns, which fmt tells by how much it pads.
std::size_t width_of(const std::string& utf8) {
  return 2 * utf8.size() - fmt::formatted_size("{:{}}", utf8, utf8.size());
}

}  // namespace

std::string format_table(std::vector<Cells> rows, std::size_t text_columns) {
  for (Cells& row : rows) std::ranges::transform(row, row.begin(), text::printable);
  std::vector<std::string> lines(rows.size());
  for (std::size_t column = 0; column < rows.at(0).size(); ++column) {
    std::size_t width = 0;
    for (std::size_t row = 1; row < rows.size(); ++row) width = std::max(width, width_of(rows[row].at(column)));
    if (width == 0) continue;
    width = std::max(width, width_of(rows[0][column]));
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const std::string& cell = rows[row][column];
      const std::string padding(width - width_of(cell), ' ');
      lines[row] += (column < text_columns ? cell + padding : padding + cell) + "  ";
    }
  }
  std::string table;
  for (const std::string& line : lines) table += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  return table;
}

}  // namespace smlease
