#include <smlease/kernels/support/matrix_market.hpp>

#include <smlease/common/text.hpp>
#include <smlease/kernels/support/text_file.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace smlease::kernels {
namespace {

constexpr std::size_t kMostMatrixBytes = std::size_t{4} << 30U;
constexpr std::uint32_t kMostIndex = std::numeric_limits<std::int32_t>::max();
constexpr std::string_view kFieldGaps = " \t,;\"";
constexpr std::string_view kFieldGapsBesideCommas = " \t;\"";

using Fields = std::vector<std::string_view>;

std::uint64_t place_of(const SparseEntry& entry) { return std::uint64_t{entry.row} << 32U | entry.column; }

class MatrixParser {
 public:
  MatrixParser(std::string_view text, std::string_view name) : lines_(text, name) {}

  SparseMatrix parse() {
    read_banner();
    read_size();
    SparseMatrix matrix{rows_, columns_};
    read_entries([&](const SparseEntry& entry) { matrix.entries.push_back(entry); });
    if (doubtful_comma_ && !decimal_comma_) {
      lines_.fail("its comma could mark decimals or thousands; use a decimal point", doubtful_comma_);
    }
    matrix.entries = summed(std::move(matrix.entries));
    return matrix;
  }

 private:
  void read_banner() {
    std::string banner;
    Fields fields;
    while (fields.empty() || fields[0] != "matrixmarket" || banner.find('%') > banner.find("matrixmarket")) {
      const auto line = lines_.next();
      if (!line) lines_.fail("no line starts with %%MatrixMarket");
      banner = text::lower(*line);
      fields = text::words(banner, "% \t,;\"");
    }
    if (fields.size() != 5) {
      lines_.fail("expected '%%MatrixMarket matrix coordinate FIELD SYMMETRY', not " + text::quote(banner));
    }
    require(fields[1], "object", {"matrix"});
    require(fields[2], "format", {"coordinate", "array"});
    require(fields[3], "field", {"real", "double", "integer", "pattern"});
    require(fields[4], "symmetry", {"general", "symmetric", "skew-symmetric", "hermitian"});
    dense_ = fields[2] == "array";
    pattern_ = fields[3] == "pattern";
    if (fields[4] != "general") mirror_ = fields[4] == "skew-symmetric" ? -1 : 1;
    if (dense_ && pattern_) lines_.fail("an array has values, so it cannot be a pattern");
  }

  void require(std::string_view word, std::string_view what, const std::vector<std::string>& known) const {
    if (std::ranges::find(known, word) == known.end())
      lines_.fail("unsupported or " + text::unknown(what, word, known));
  }

  void read_size() {
    const Fields size =
        next_row(dense_ ? 2 : 3, dense_ ? "the size: rows and columns" : "the size: rows, columns and entries");
    if (size.empty()) lines_.fail("the file ends before the size");
    rows_ = whole(size[0], kMostIndex, "rows");
    columns_ = whole(size[1], kMostIndex, "columns");
    if (mirror_ != 0 && rows_ != columns_) lines_.fail("a symmetric matrix must be square");
    const std::uint64_t cells = std::uint64_t{rows_} * columns_;
    if (dense_) {
      promised_ = mirror_ == 0 ? cells : (mirror_ > 0 ? cells + rows_ : cells - rows_) / 2;
    } else {
      promised_ = text::to_number(size[2]) == 0 ? 0 : whole(size[2], kMostIndex, "entries");
    }
  }

  /// Gives `use` each entry and its mirror image.
  template <class Use>
  void read_entries(Use use) {
    const std::size_t count = dense_ ? 1 : pattern_ ? 2 : 3;
    const char* expected = dense_ ? "one value" : pattern_ ? "a row and a column" : "a row, a column and a value";
    // An array goes down each column, from the diagonal or below it if there is a mirror image.
    const auto top = [&](std::uint32_t column) { return mirror_ == 0 ? 0 : mirror_ > 0 ? column : column + 1; };
    SparseEntry entry{.row = top(0)};
    for (std::uint64_t read = 0; read < promised_; ++read) {
      const Fields fields = next_row(count, expected);
      if (fields.empty()) lines_.fail(fmt::format("the file ends after {} of {} entries", read, promised_));
      if (!dense_) entry = {whole(fields[0], rows_, "the row") - 1, whole(fields[1], columns_, "the column") - 1};
      entry.value = pattern_ ? 1 : real(fields.back());
      if (mirror_ < 0 && entry.row == entry.column && entry.value != 0) {
        lines_.fail("a skew-symmetric matrix has only zeros on its diagonal");
      }
      use(entry);
      if (mirror_ != 0 && entry.row != entry.column) use({entry.column, entry.row, mirror_ * entry.value});
      if (dense_ && ++entry.row == rows_) entry.row = top(++entry.column);
    }
    if (next_line()) lines_.fail(fmt::format("there are more than the {} entries that the size gives", promised_));
  }

  /// In order, with those that are given more than once added up.
  [[nodiscard]] std::vector<SparseEntry> summed(std::vector<SparseEntry> entries) const {
    std::ranges::stable_sort(entries, {}, place_of);
    auto kept = entries.begin();
    for (auto entry = entries.begin(); entry != entries.end(); ++kept) {
      double sum = 0;
      for (*kept = *entry; entry != entries.end() && place_of(*entry) == place_of(*kept); ++entry) sum += entry->value;
      if (std::abs(sum) > std::numeric_limits<float>::max()) {
        lines_.fail(fmt::format("the entries at row {}, column {} add up to more than single precision holds",
                                kept->row + 1, kept->column + 1));
      }
      kept->value = sum;
    }
    entries.erase(kept, entries.end());
    return entries;
  }

  /// Passes over comments, and rows of empty cells.
  std::optional<std::string_view> next_line() {
    while (const auto line = lines_.next()) {
      const std::size_t first = line->find_first_not_of(kFieldGaps);
      if (first != std::string_view::npos && (*line)[first] != '%') return line;
    }
    return std::nullopt;
  }

  /// Empty at the end of the file. Commas set fields apart, unless the row has all its fields without them.
  Fields next_row(std::size_t count, std::string_view expected) {
    const auto line = next_line();
    if (!line) return {};
    Fields fields = text::words(*line, kFieldGaps);
    if (fields.size() != count) fields = text::words(*line, kFieldGapsBesideCommas);
    if (fields.size() != count) lines_.fail(fmt::format("expected {}, not {}", expected, text::quote(*line)));
    return fields;
  }

  [[nodiscard]] std::uint32_t whole(std::string_view word, std::uint32_t most, std::string_view what) const {
    const double value = text::to_number(word).value_or(0);
    if (value != std::floor(value) || value < 1 || value > most) {
      lines_.fail(fmt::format("{} must be a whole number from 1 to {}, not {}", what, most, text::quote(word)));
    }
    return static_cast<std::uint32_t>(value);
  }

  double real(std::string_view word) {
    auto value = text::to_number(word);
    if (!value) {
      std::string spelled = text::lower(word);
      std::ranges::replace(spelled, 'd', 'e');  // Fortran's exponent
      const auto with_point = text::to_number(spelled, '.');
      const auto with_comma = text::to_number(spelled, ',');
      value = with_comma ? with_comma : with_point;
      if (with_comma && !with_point) decimal_comma_ = true;
      if (with_point && with_point != value && !doubtful_comma_) doubtful_comma_ = lines_.number();
    }
    if (!value || std::isnan(*value) || std::abs(*value) > std::numeric_limits<float>::max()) {
      lines_.fail(fmt::format("{} is not a finite single-precision number", text::quote(word)));
    }
    return *value;
  }

  text::Lines lines_;
  bool dense_ = false;
  bool pattern_ = false;
  float mirror_ = 0;  ///< The factor between an entry and its mirror image, if it has one.
  std::uint32_t rows_ = 0;
  std::uint32_t columns_ = 0;
  std::uint64_t promised_ = 0;
  bool decimal_comma_ = false;
  std::optional<std::size_t> doubtful_comma_;  ///< The line of the first value like "1,250".
};

}  // namespace

SparseMatrix parse_matrix_market(std::string_view text, std::string_view name) {
  return MatrixParser(text, name).parse();
}

SparseMatrix read_matrix_market(const std::string& path) {
  return parse_matrix_market(text::read_file(path, kMostMatrixBytes), path);
}

}  // namespace smlease::kernels
