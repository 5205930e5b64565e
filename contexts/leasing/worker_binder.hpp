#pragma once

#include <smlease/contexts/cores/core_worker.hpp>
#include <smlease/contexts/leasing/context_state.hpp>
#include <smlease/contexts/leasing/pools.hpp>
#include <smlease/contexts/trace/recorder.hpp>
#include <smlease/drivers/hardware.hpp>

#include <deque>
#include <functional>
#include <set>
#include <span>
#include <vector>

namespace smlease::detail {

/// Keeps a runtime's workers in line with its ledgers: which contexts each core works for, which contexts have a worker
/// on which device, and where helper threads run. For one thread at a time.
class WorkerBinder {
 public:
  struct Setup {
    const Hardware& hardware;
    Pools& pools;
    const OpenContexts& contexts;
    TaskArena& arena;
    Timings& timings;
    HelperAffinity& helper_affinity;
    Recorder* recorder;  ///< Null without a trace.
  };

  /// Each holds once some worker has given up what it was told to.
  using Conditions = std::vector<std::function<bool()>>;

  explicit WorkerBinder(const Setup& setup);

  /// Follows the ledgers of those pools. Throws only if a device refuses a worker to a context that asked for it.
  [[nodiscard]] Conditions bind(const Pools::Drafts& changed, std::span<const ContextRequest> requests);

  /// For a context that is no longer among the open ones. Takes effect at the next `bind`.
  void unbind(const ContextState& context);

  void update_accepted_kinds(ContextState& context) const;

  /// Any thread may look at these.
  [[nodiscard]] std::deque<CoreWorker>& cores() { return cores_; }

 private:
  /// The cores that nobody leases, as device workers find them.
  struct SpareCores {
    CpuSet cpus{};
    bool suffice = false;    // There is one for each worker, and one more.
    bool contested = false;  // There is only one, and several workers have no other.

    bool operator==(const SpareCores&) const = default;
  };

  [[nodiscard]] const Machine& machine() const { return hardware_.machine; }
  [[nodiscard]] std::vector<ContextState*> open_among(std::span<const HolderId> holders) const;
  void bind_cores(Conditions& conditions);
  void rebind(ContextState& context, const Units& before);
  void bind_devices(std::size_t pool, std::span<const ContextRequest> requests);
  void bind_device(ContextState& context, std::size_t pool, int index, bool has_asked);
  void create_worker(ContextState& context, std::size_t pool, int index, const Units& scope);
  void note_refusal(ContextState& context, DeviceKind kind) const;
  [[nodiscard]] CpuSet unleased_cpus() const;
  void assign_device_cores(const ContextState& context, const CpuSet& unleased) const;
  void note_move(const ContextState& context);
  [[nodiscard]] SpareCores spare_cores() const;
  [[nodiscard]] CpuSet helper_cpus(const ContextState& context, const SpareCores& spare) const;
  void assign_helper_affinities();

  const Hardware& hardware_;
  Pools& pools_;
  const OpenContexts& contexts_;
  Timings& timings_;
  HelperAffinity& helper_affinity_;
  Recorder* recorder_;
  Occupancy occupancy_;
  std::deque<CoreWorker> cores_;
  std::vector<CoreAssignment> unassigned_;  // By core: the changes that it has not been told yet.
  Units given_up_;                          // The cores that are to leave a context by those.
  std::multiset<HolderId> device_workers_;  // The context of each.
  std::multiset<HolderId> without_cores_;   // Those of them that lease no core.
  std::multiset<HolderId> moved_;           // Those whose workers may belong on other cores by now.
  std::set<HolderId> refused_;              // The contexts that a device has refused a worker.
  SpareCores spare_;                        // As of the latest `assign_helper_affinities`.
  int workers_created_ = 0;
};

}  // namespace smlease::detail
