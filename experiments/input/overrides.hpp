#pragma once

#include <smlease/experiments/input/document.hpp>

#include <string>
#include <string_view>

#pragma GCC visibility push(default)

namespace smlease::experiments {

/// Sets the field of a scenario at a path such as `seconds` or `serve.arrivals.load`, where `serve` is a tenant. A
/// value of nothing removes the field.
void set_field(Node& scenario, std::string_view path, Node value);

/// Fails if the field is there, as the caller is going to replace it.
void reserve_field(Node scenario, std::string_view path);

/// Whether setting the field at `outer` replaces the one at `inner`: it is the same, or holds it.
[[nodiscard]] bool covers(std::string_view outer, std::string_view inner);

/// Applies "path=value" from the command line, where the value is YAML. A swept field that is set is no longer swept.
/// Only a field that is there can be removed.
void apply_override(Node& scenario, const std::string& assignment);

}  // namespace smlease::experiments

#pragma GCC visibility pop
