#pragma once

#include <smlease/contexts/leasing/context_state.hpp>
#include <smlease/drivers/machine.hpp>
#include <smlease/partition/arbitration/local_arbiter.hpp>

#include <cstddef>
#include <deque>
#include <map>
#include <span>
#include <utility>
#include <vector>

namespace smlease::detail {

// A machine has one pool of cores, one of OpenCL devices, and one of SMs for each GPU.
inline constexpr std::size_t kCorePool = 0;
inline constexpr std::size_t kOpenClPool = 1;
inline constexpr std::size_t kFirstGpuPool = 2;

[[nodiscard]] constexpr DeviceKind kind_of(std::size_t pool) {
  return pool == kCorePool ? DeviceKind::cpu : pool == kOpenClPool ? DeviceKind::opencl : DeviceKind::cuda;
}

[[nodiscard]] MemoryId memory_of(const Machine& machine, DeviceKind kind, int index);

/// Makes the machine's OpenCL devices the units of that pool's ledger.
void list_opencl_devices(Ledger& ledger, const Machine& machine);

/// The operating system's numbers of units of the pool of cores.
[[nodiscard]] CpuSet to_cpus(const Units& units, const Machine& machine);

/// A runtime's pools, each with its ledger and arbiter. To change several at once, change drafts and adopt all or none.
/// For one thread at a time, but for the arbiters.
class Pools {
 public:
  using Drafts = std::map<std::size_t, Ledger>;                        ///< Changed copies of ledgers, by pool.
  using Versions = std::vector<std::pair<std::size_t, GrantVersion>>;  ///< Of the pools that an `adopt` has changed.

  explicit Pools(const Machine& machine);

  [[nodiscard]] std::size_t size() const { return arbiters_.size(); }
  [[nodiscard]] const Ledger& ledger(std::size_t pool) const { return arbiters_[pool].ledger(); }
  [[nodiscard]] LocalArbiter& arbiter(std::size_t pool) { return arbiters_[pool]; }

  [[nodiscard]] Drafts draft_all() const;

  /// Every ledger, with an empty lease for a new context.
  [[nodiscard]] Drafts draft_with(const ContextState& context) const;

  /// Adds the drafts that the requests need, and changes them. Throws `ResourceError` or `UsageError`.
  void assign(Drafts& drafts, std::span<const ContextRequest> requests);

  /// Exchanges the drafts and the ledgers.
  Versions adopt(Drafts& drafts);

  // Any thread may call these two.
  [[nodiscard]] bool in_effect(const Versions& versions) const;
  [[nodiscard]] std::vector<LeaseEvent> history() const;

 private:
  const Machine& machine_;
  std::deque<LocalArbiter> arbiters_;
};

}  // namespace smlease::detail
