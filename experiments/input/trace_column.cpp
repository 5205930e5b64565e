#include <smlease/experiments/input/trace_column.hpp>

#include <smlease/common/error.hpp>
#include <smlease/common/text.hpp>
#include <smlease/experiments/input/heading.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace smlease::experiments {
namespace {

constexpr std::size_t kMostHeadingsShown = 30;
constexpr std::size_t kMostColumnDigits = 6;
constexpr std::array kContents{"times of arrival", "gaps", "counts"};

std::string listed(std::vector<std::string> headings) {
  const bool cut = headings.size() > kMostHeadingsShown;
  if (cut) headings.resize(kMostHeadingsShown);
  std::ranges::transform(headings, headings.begin(), text::quote);
  return fmt::format("{}{}", fmt::join(headings, ", "), cut ? ", ..." : "");
}

}  // namespace

std::optional<std::size_t> ColumnRequest::position() const {
  const bool digits = column.find_first_not_of("0123456789") == std::string::npos;
  if (!digits || column.empty() || column.size() > kMostColumnDigits) return std::nullopt;
  return std::stoul(column) - 1;
}

bool ColumnRequest::fits(std::string_view heading) const {
  if (!column.empty()) return !position() && text::lower(heading) == text::lower(column);
  const Heading words(heading);
  if (values == TraceValues::times) return words.speaks_of_arrival();
  return values == TraceValues::gaps ? words.speaks_of_gaps() : words.speaks_of_counts();
}

std::size_t ColumnRequest::choose(const std::vector<std::string>& headings) const {
  if (const auto numbered = position()) {
    if (*numbered < headings.size()) return *numbered;
    throw UsageError(fmt::format("there is no column {}: they go from 1 to {}", column, headings.size()));
  }
  if (headings.size() == 1 && column.empty()) return 0;
  if (std::ranges::all_of(headings, &std::string::empty)) {
    throw UsageError("no header names the columns; give 'column' as a number, from 1");
  }
  std::vector<std::string> fitting;
  std::ranges::copy_if(headings, std::back_inserter(fitting), [&](const std::string& name) { return fits(name); });
  if (fitting.size() == 1) return std::ranges::find(headings, fitting[0]) - headings.begin();
  if (fitting.empty() && !column.empty()) throw UsageError(text::unknown("column", column, headings));
  throw UsageError(fmt::format("cannot tell which column holds the {}; name one of {} with 'column'",
                               kContents.at(static_cast<std::size_t>(values)),
                               listed(fitting.empty() ? headings : fitting)));
}

void TraceColumn::note_empty_row(std::size_t line) {
  if (empty_rows++ == 0) first_empty_line = line;
}

}  // namespace smlease::experiments
