// Results as JSON. docs/file-formats.md describes the fields.
#pragma once

#include <smlease/drivers/machine.hpp>
#include <smlease/experiments/results/rows.hpp>
#include <smlease/experiments/run/result.hpp>

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace smlease::experiments {

using Json = nlohmann::ordered_json;

inline constexpr int kResultsFormat = 1;

/// On one line. Bytes that are not UTF-8 are replaced.
[[nodiscard]] std::string to_text(const Json& json);

/// An object with a line for each entry of its lists: short enough to read, and to compare with diff.
[[nodiscard]] std::string to_lines(const Json& object);

[[nodiscard]] Json record_of(const Machine& machine);
[[nodiscard]] Json record_of(const Node& node);
[[nodiscard]] Json record_of(const Arguments& arguments);
[[nodiscard]] Json record_of(const Summary& summary);

/// An object with the lists `runs` and `not_run`.
[[nodiscard]] Json record_of(std::size_t index, const Point& point, const std::vector<RunResult>& runs);

/// The rows of an object that has `runs`: a point's record, or all the results.
[[nodiscard]] std::vector<Row> rows_of(const Json& record);

/// The rows of a point's record, and what its reader should know.
[[nodiscard]] PointRows point_rows_of(const Json& record);

/// Throws `UsageError` for a file that cannot be read, is beyond the limits, or is not an object of our format.
[[nodiscard]] Json read_record(const std::string& file);

/// The rows of a results.json, or of the folder that holds one. Throws `UsageError` if it is something else.
[[nodiscard]] std::vector<Row> read_rows(const std::string& path);

}  // namespace smlease::experiments

#pragma GCC visibility pop
