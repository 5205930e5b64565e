#pragma once

#include <smlease/partition/ptx/module.hpp>

#include <map>
#include <string_view>

namespace smlease::detail {

/// Each objection to a kernel, with one function that it applies to.
using Objections = std::map<std::string_view, std::string_view>;

/// The objections to a marked kernel that lie in the order of its instructions, or in which threads reach them.
[[nodiscard]] Objections scan_flow(const PtxModule& module, std::string_view kernel);

}  // namespace smlease::detail
