#pragma once

#include <smlease/contexts/lease.hpp>
#include <smlease/partition/sm_lease.hpp>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace smlease {

/// A context's figures since it was made, summed over its GPUs.
struct ContextStats : LeaseCounters {
  std::uint64_t submitted = 0;
  std::uint64_t finished = 0;
  std::size_t ready = 0;            ///< Tasks that wait only for a worker.
  std::vector<Reclaim> reclaims{};  ///< Of SMs that it had borrowed; the latest 65,536 on each GPU.
};

}  // namespace smlease
