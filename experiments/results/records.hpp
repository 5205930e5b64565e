// Results as JSON. docs/file-formats.md describes the fields.
#pragma once

#include <smlease/drivers/machine.hpp>
#include <smlease/experiments/results/rows.hpp>
#include <smlease/experiments/run/result.hpp>

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <vector>

namespace smlease::experiments {

using Json = nlohmann::ordered_json;

inline constexpr int kResultsFormat = 1;

[[nodiscard]] Json record_of(const Machine& machine);
[[nodiscard]] Json record_of(const Node& node);
[[nodiscard]] Json record_of(const Arguments& arguments);
[[nodiscard]] Json record_of(const Summary& summary);

/// An object with the lists `runs` and `not_run`.
[[nodiscard]] Json record_of(std::size_t index, const Point& point, const std::vector<RunResult>& runs);

/// The rows of an object that has `runs`: a point's record, or all the results.
[[nodiscard]] std::vector<Row> rows_of(const Json& record);

/// Throws `UsageError` for a file that cannot be read, is beyond the limits, or is not an object of our format.
[[nodiscard]] Json read_record(const std::string& file);

/// The rows of a results.json, or of the folder that holds one. Throws `UsageError` if it is something else.
[[nodiscard]] std::vector<Row> read_rows(const std::string& path);

}  // namespace smlease::experiments
