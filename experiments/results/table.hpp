#pragma once

#include <smlease/common/table.hpp>
#include <smlease/experiments/results/rows.hpp>

#include <cstddef>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::experiments {

/// Three significant digits, without an exponent. Empty for none.
[[nodiscard]] std::string format_number(double value);

/// Such as "812 us" or "1.25 ms". Empty for none.
[[nodiscard]] std::string format_time(double microseconds);

/// Such as "1.04 ±0.02". Empty for none.
[[nodiscard]] std::string format_ratio(const Estimate& ratio);

/// A metric's mean, behind "~" if it is a percentile with too few samples. Empty for none.
[[nodiscard]] std::string format_figure(const Summary& row, std::size_t metric);

/// The same as a time, or why there is none.
[[nodiscard]] std::string format_latency(const Summary& row, std::string_view metric);

/// What sharing cost each tenant: a table for each point, and notes on how to read them.
[[nodiscard]] std::string comparison_table(const std::vector<Summary>& summaries);

}  // namespace smlease::experiments

#pragma GCC visibility pop
