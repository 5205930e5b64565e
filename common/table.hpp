#pragma once

#include <cstddef>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease {

using Cells = std::vector<std::string>;

/// Aligns rows under the first, which is the header. The first `text_columns` go left and the others right. A column
/// with nothing under its heading is left out.
[[nodiscard]] std::string format_table(std::vector<Cells> rows, std::size_t text_columns);

}  // namespace smlease

#pragma GCC visibility pop
