#pragma once

#include <smlease/contexts/lease.hpp>
#include <smlease/experiments/run/client.hpp>
#include <smlease/experiments/run/result.hpp>

#include <vector>

namespace smlease::experiments {

/// The first few hundred changes in a run's measured time, after what each tenant held as it began. For a run that is
/// longer than the runtime's history, they start where that does.
[[nodiscard]] LeaseHistory lease_history_of(const std::vector<LeaseEvent>& history, const Trial& trial,
                                            const RunClock& clock);

}  // namespace smlease::experiments
