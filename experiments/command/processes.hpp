#pragma once

#include <optional>
#include <string>
#include <vector>

namespace smlease::experiments {

[[nodiscard]] std::string own_program();

/// Runs a program, without a shell, and waits. Gives its exit status, 1 if it was killed, or nothing if it is missing.
[[nodiscard]] std::optional<int> run_program(std::vector<std::string> command);

/// The same for one of smlease's Python modules, in an interpreter that has the package `needed`.
[[nodiscard]] std::optional<int> run_python(const std::string& module, const std::string& needed,
                                            const std::vector<std::string>& arguments);

}  // namespace smlease::experiments
