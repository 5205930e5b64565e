#include <smlease/experiments/command/report.hpp>

#include <smlease/experiments/command/processes.hpp>

#include <fmt/core.h>

namespace smlease::experiments {

std::optional<std::string> draw_report(const std::string& folder) {
  const auto status = run_python("smlease.report", "matplotlib", {"--", folder});
  if (status == 0) return std::nullopt;
  if (status) return "the report could not be drawn, for the reason above";
  return fmt::format(
      "the report needs Python with Matplotlib: install python3-matplotlib, then run `smlease report {}`", folder);
}

}  // namespace smlease::experiments
