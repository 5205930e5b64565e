#pragma once

#include <smlease/experiments/results/rows.hpp>
#include <smlease/experiments/run/result.hpp>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace smlease::experiments {

/// A cell that stays text: quoted where need be, and behind an apostrophe if a spreadsheet would run it as a formula.
/// What looks so guarded already gets another, so that taking one away gives the text back.
[[nodiscard]] std::string csv_text(std::string_view text);

[[nodiscard]] std::string runs_csv(const std::vector<Row>& rows);
[[nodiscard]] std::string summary_csv(const std::vector<Summary>& summaries);

inline constexpr std::string_view kRequestsHeader =
    "format,point_index,label,repeat,tenant,arrival_s,latency_us,queueing_us\n";

/// One point's lines under that header. Those of tenants alone come once, with the label "alone".
void write_requests(std::size_t point_index, const std::vector<RunResult>& runs,
                    const std::function<void(std::string_view)>& write);

}  // namespace smlease::experiments
