#pragma once

#include <smlease/contexts/models/timings.hpp>
#include <smlease/contexts/workers/pipeline_load.hpp>
#include <smlease/partition/arbitration/grant.hpp>
#include <smlease/partition/sm_lease.hpp>

#include <array>
#include <cstddef>
#include <optional>
#include <unordered_map>

namespace smlease::detail {

/// Decides whether a task may be queued on a device now, on which pipeline, and on which SMs its library kernels run.
/// Passive; for the device worker's thread.
class Admission {
 public:
  /// The last pipeline is for tasks of a raised priority.
  static constexpr std::size_t kPipelines = 5;

  struct Candidate {
    const CodeletState& codelet;
    std::size_t bytes = 0;
    int priority = 0;
  };

  struct Ticket {
    std::size_t pipeline = 0;
    const SmSet* library_sms = nullptr;  ///< Valid until the next `update`.
    double expected = 0;                 ///< Seconds.
    std::optional<LaunchKind> kind{};    ///< That the codelet is known to be.
  };

  /// `lease` is null for a device without SMs, where all work is opaque. With `gates`, none is.
  Admission(const SmLease* lease, MemoryId memory, const Timings& timings, bool gates)
      : lease_(lease), memory_(memory), timings_(timings), gates_(gates) {}

  void update(Grant grant);
  [[nodiscard]] const Grant& grant() const { return grant_; }

  /// The grant's own units and its loan.
  [[nodiscard]] const SmSet& sms() const { return sms_; }

  [[nodiscard]] const SmSet& own_library_sms() const { return own_library_; }

  /// Those that work of that kind is timed as running on, if it was given `library_sms`.
  [[nodiscard]] const SmSet& sms_for(std::optional<LaunchKind> kind, const SmSet& library_sms) const {
    return kind == LaunchKind::opaque ? library_sms : kind == LaunchKind::gated ? library_ : sms_;
  }

  /// For the pipeline to keep up to date.
  [[nodiscard]] PipelineLoad& load(std::size_t pipeline) { return loads_.at(pipeline); }

  /// With `behind`, the task must go to that pipeline, which holds its predecessors.
  [[nodiscard]] std::optional<Ticket> admit(const Candidate& task, std::optional<std::size_t> behind = {}) const;

  /// Whether the codelet is known to need whole groups of SMs, and only a loan has any.
  [[nodiscard]] bool needs_loan(const CodeletState& codelet) const {
    return lease_ != nullptr && own_library_.empty() && kind_of(codelet) > LaunchKind::elastic;
  }

  /// Notes what a codelet's body did.
  void learn(const CodeletState& codelet, LaunchKind kind);

 private:
  using KnownKind = std::optional<LaunchKind>;  // Empty for a codelet that has not run here yet.

  [[nodiscard]] KnownKind kind_of(const CodeletState& codelet) const;
  [[nodiscard]] const SmSet* choose_library_sms(const Timings::Case& what, KnownKind kind) const;
  [[nodiscard]] std::optional<std::size_t> choose_pipeline(int priority, KnownKind kind, double expected) const;

  const SmLease* lease_;
  MemoryId memory_;
  const Timings& timings_;
  bool gates_;
  std::array<PipelineLoad, kPipelines> loads_{};
  Grant grant_;
  SmSet sms_;
  SmSet own_library_;
  SmSet library_;  // With the loan.
  bool may_get_library_ = false;
  std::unordered_map<std::size_t, LaunchKind> kinds_;  // By the hash of a codelet's name.
};

}  // namespace smlease::detail
