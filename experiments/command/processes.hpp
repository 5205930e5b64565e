#pragma once

#include <optional>
#include <string>
#include <vector>

namespace smlease::experiments {

[[nodiscard]] std::string own_program();

/// Runs one of smlease's Python modules in an interpreter that has the package `needed`, and gives its exit status.
/// Empty if there is no such interpreter.
[[nodiscard]] std::optional<int> run_python(const std::string& module, const std::string& needed,
                                            const std::vector<std::string>& arguments);

}  // namespace smlease::experiments
