#pragma once

#include <smlease/contexts/models/timings.hpp>
#include <smlease/contexts/workers/pipeline.hpp>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <unordered_map>

namespace smlease::detail {

/// Decides whether a task may be queued on a device now, on which pipeline, and on which SMs its library kernels run.
/// Passive; for the device worker's thread.
class Admission {
 public:
  /// The last pipeline is for tasks of a raised priority.
  static constexpr std::size_t kPipelines = 5;

  struct Ticket {
    Pipeline* pipeline = nullptr;
    const SmSet* library_sms = nullptr;  ///< Valid until the next `update`.
    double expected = 0;
  };

  /// `lease` is null for a device without SMs, where all work counts as library work.
  Admission(const SmLease* lease, MemoryId memory, const Timings& timings, std::deque<Pipeline>& pipelines)
      : lease_(lease), memory_(memory), timings_(timings), pipelines_(pipelines) {}

  void update(Grant grant);
  [[nodiscard]] const Grant& grant() const { return grant_; }

  /// The grant's own units and its loan.
  [[nodiscard]] const SmSet& sms() const { return sms_; }

  /// With `behind`, the task must go to that pipeline, which holds its predecessors.
  [[nodiscard]] std::optional<Ticket> admit(const TaskRecord& task, Pipeline* behind) const;

  /// Whether the task is known to launch library kernels, and only a loan has room for those.
  [[nodiscard]] bool needs_loan(const TaskRecord& task) const {
    return lease_ != nullptr && own_library_.empty() && habit_of(*task.codelet) == Habit::library;
  }

  /// Notes what a codelet's body did.
  void learn(const CodeletState& codelet, bool used_library);

 private:
  enum class Habit : std::uint8_t { unknown, marked, library };

  [[nodiscard]] Habit habit_of(const CodeletState& codelet) const;
  [[nodiscard]] const SmSet* choose_library_sms(const Timings::Case& what, Habit habit) const;
  [[nodiscard]] Pipeline* choose_pipeline(const TaskRecord& task, Habit habit, double expected) const;

  const SmLease* lease_;
  MemoryId memory_;
  const Timings& timings_;
  std::deque<Pipeline>& pipelines_;
  Grant grant_;
  SmSet sms_;
  SmSet own_library_;
  SmSet library_;  // With the loan.
  bool may_get_library_ = false;
  std::unordered_map<std::size_t, Habit> habits_;
};

}  // namespace smlease::detail
