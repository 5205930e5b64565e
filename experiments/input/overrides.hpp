#pragma once

#include <smlease/experiments/input/document.hpp>

#include <string>
#include <string_view>

namespace smlease::experiments {

/// Sets the field of a scenario at a path such as `seconds` or `serve.arrivals.load`, where `serve` is a tenant. A
/// value of nothing removes the field.
void set_field(Node& scenario, std::string_view path, Node value);

/// Applies "path=value" from the command line, where the value is YAML. A swept field that is set is no longer swept.
void apply_override(Node& scenario, const std::string& assignment);

}  // namespace smlease::experiments
