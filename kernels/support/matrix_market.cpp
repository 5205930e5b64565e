#include <smlease/kernels/support/matrix_market.hpp>

#include <smlease/common/error.hpp>
#include <smlease/kernels/support/text.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace smlease::kernels {
namespace {

constexpr std::size_t kMostBytes = std::size_t{4} << 30U;
constexpr std::uint32_t kMostIndex = std::numeric_limits<std::int32_t>::max();
constexpr std::string_view kSeparators = " \t,;";

class Parser {
 public:
  Parser(std::string_view text, std::string_view name) : lines_(text), name_(name) {}

  SparseMatrix parse() {
    read_banner();
    const auto size = next_row();
    if (size.size() != 3) fail("expected the size: rows, columns and entries");
    SparseMatrix matrix{whole(size[0], 1, kMostIndex, "rows"), whole(size[1], 1, kMostIndex, "columns")};
    if (mirror_ != 0 && matrix.rows != matrix.columns) fail("a symmetric matrix must be square");
    const std::uint32_t promised = whole(size[2], 1, kMostIndex, "entries");
    for (std::uint32_t read = 0; read < promised; ++read) {
      const auto row = next_row();
      if (row.empty()) fail(fmt::format("the file ends after {} of {} entries", read, promised));
      add_entry(row, matrix);
    }
    if (!next_row().empty()) fail(fmt::format("there are more than the {} entries that the size gives", promised));
    sort_entries(matrix);
    return matrix;
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw UsageError(fmt::format("{}:{}: {}", name_, std::max<std::size_t>(1, lines_.number()), cause));
  }

  void read_banner() {
    std::string banner;
    while (!banner.starts_with('%') || banner.find("matrixmarket") == std::string::npos) {
      const auto line = lines_.next();
      if (!line) fail("no line starts with %%MatrixMarket");
      banner = text::lower(text::trim(*line));
    }
    const auto fields = text::words(banner, kSeparators);
    if (fields.size() != 5) fail("expected '%%MatrixMarket matrix coordinate FIELD SYMMETRY'");
    require(fields[1], "object", {"matrix"});
    require(fields[2], "format", {"coordinate"});
    require(fields[3], "field", {"real", "double", "integer", "pattern"});
    require(fields[4], "symmetry", {"general", "symmetric", "skew-symmetric"});
    pattern_ = fields[3] == "pattern";
    if (fields[4] != "general") mirror_ = fields[4] == "symmetric" ? 1 : -1;
  }

  void require(std::string_view word, std::string_view what, const std::vector<std::string>& known) const {
    if (std::ranges::find(known, word) == known.end()) fail("unsupported or " + text::unknown(what, word, known));
  }

  /// Empty at the end of the file.
  std::vector<std::string_view> next_row() {
    while (const auto line = lines_.next()) {
      auto fields = text::words(*line, kSeparators);
      if (!fields.empty() && !fields[0].starts_with('%')) return fields;
    }
    return {};
  }

  [[nodiscard]] std::uint32_t whole(std::string_view word, std::uint32_t least, std::uint32_t most,
                                    std::string_view what) const {
    const double value = text::to_number(word).value_or(-1);
    if (value != std::floor(value) || value < least || value > most) {
      fail(fmt::format("{} must be a whole number from {} to {}, not {}", what, least, most, text::quote(word)));
    }
    return static_cast<std::uint32_t>(value);
  }

  [[nodiscard]] float real(std::string_view word) const {
    std::string spelled = text::lower(word);
    std::ranges::replace(spelled, 'd', 'e');  // Fortran's exponent
    const auto value = text::to_number(spelled);
    if (!value || std::isnan(*value) || std::abs(*value) > std::numeric_limits<float>::max()) {
      fail(fmt::format("{} is not a finite single-precision number", text::quote(word)));
    }
    return static_cast<float>(*value);
  }

  void add_entry(const std::vector<std::string_view>& fields, SparseMatrix& matrix) const {
    if (fields.size() != (pattern_ ? 2 : 3)) {
      fail(pattern_ ? "expected a row and a column" : "expected a row, a column and a value with a decimal point");
    }
    const SparseEntry entry{whole(fields[0], 1, matrix.rows, "the row") - 1,
                            whole(fields[1], 1, matrix.columns, "the column") - 1, pattern_ ? 1 : real(fields[2])};
    matrix.entries.push_back(entry);
    if (mirror_ != 0 && entry.row != entry.column) {
      matrix.entries.push_back({entry.column, entry.row, mirror_ * entry.value});
    }
  }

  void sort_entries(SparseMatrix& matrix) const {
    const auto place = [](const SparseEntry& entry) { return std::pair(entry.row, entry.column); };
    std::ranges::sort(matrix.entries, {}, place);
    const auto twice = std::ranges::adjacent_find(matrix.entries, {}, place);
    if (twice != matrix.entries.end()) {
      throw UsageError(fmt::format("{}: the entry at row {}, column {} is given twice{}", name_, twice->row + 1,
                                   twice->column + 1, mirror_ != 0 ? "; a symmetric file holds one half only" : ""));
    }
  }

  text::Lines lines_;
  std::string_view name_;
  bool pattern_ = false;
  float mirror_ = 0;  ///< The factor between an entry and its mirror image, if it has one.
};

}  // namespace

SparseMatrix parse_matrix_market(std::string_view text, std::string_view name) { return Parser(text, name).parse(); }

SparseMatrix read_matrix_market(const std::string& path) {
  return parse_matrix_market(text::read_file(path, kMostBytes), path);
}

}  // namespace smlease::kernels
