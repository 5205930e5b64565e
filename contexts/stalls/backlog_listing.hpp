#pragma once

#include <smlease/contexts/backlog.hpp>
#include <smlease/contexts/stalls/wait_graph.hpp>

#include <cstddef>

namespace smlease::detail {

/// Puts up to `most` of the tasks among `scope` into words, first those that explain the rest. `scope` must include
/// what its tasks wait for.
[[nodiscard]] Backlog list_backlog(const WaitGraph& graph, const WaitGraph::Indices& scope,
                                   std::size_t most = Backlog::kUsualLength);

}  // namespace smlease::detail
