#pragma once

#include <optional>
#include <string>

namespace smlease::experiments {

/// Has the Python module draw a folder's report.html and figures. Returns why it could not, and what to do about it.
[[nodiscard]] std::optional<std::string> draw_report(const std::string& folder);

}  // namespace smlease::experiments
