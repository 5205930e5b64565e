#pragma once

#include <smlease/contexts/policies/policy.hpp>

#include <cstdint>
#include <map>
#include <set>
#include <tuple>
#include <vector>

namespace smlease::detail {

/// Earliest finish, decided as late as possible, when the most is known. A task waits where it would be done soonest
/// on an idle machine, copies included. A worker with nothing of its own takes one from elsewhere if it would finish
/// that task before the workers there get through it.
class Heft final : public Policy {
 public:
  explicit Heft(const std::vector<Worker>& workers);

  void push(ReadyTask task) override;
  [[nodiscard]] std::optional<ReadyTask> pop(const Worker& worker) override;
  [[nodiscard]] bool follows(ReadyTask task, const Worker& worker) override;
  void resized(const Worker& worker) override;
  [[nodiscard]] bool has_task_for_cores() override;
  [[nodiscard]] bool treats_cores_alike() const override { return true; }

 private:
  /// Tasks that take the same time. The lists are by lane.
  struct Sort {
    std::vector<double> seconds;
    std::vector<int> waiting;
    double stale_at = 0;
    double credit = 0;  // Seconds that may go into trying another lane.
    std::size_t next_trial = 0;
    bool short_on_cores = false;
  };
  struct Entry {
    int priority;
    std::uint64_t arrival;
    ReadyTask task;
    Sort* sort;
    double copying;

    bool operator<(const Entry& other) const {
      return std::pair(other.priority, arrival) < std::pair(priority, other.arrival);
    }
  };
  using Queue = std::set<Entry>;

  /// A device's worker, or all the cores.
  struct Lane {
    Worker worker;
    int width = 0;  // How many of its workers are sure to take tasks; those that live on loans are not.
    Queue movable{};
    Queue bound{};
    double backlog = 0;  // Seconds of the tasks that wait here.
    double free_at = 0;  // When those that it has taken should be done.
    double last_pop = 0;
  };
  struct Pick {
    Queue* queue = nullptr;
    Queue::iterator entry{};
    std::size_t lane = 0;
  };

  [[nodiscard]] std::size_t lane_of(const Worker& worker) const;
  [[nodiscard]] Sort& sort_of(ReadyTask task);
  void estimate(Sort& sort, ReadyTask task);
  [[nodiscard]] bool is_available(const Lane& lane, ReadyTask task) const;
  [[nodiscard]] double wait_at(const Lane& lane) const;
  [[nodiscard]] std::optional<std::size_t> trial_due(Sort& sort, ReadyTask task, std::size_t home);
  void earn(Sort& sort, std::size_t home, unsigned tasks) const;
  [[nodiscard]] Pick steal(std::size_t thief);
  void occupy(Lane& lane, double seconds) const;

  std::vector<Lane> lanes_;
  std::optional<std::size_t> cores_;
  std::map<WorkerId, Queue> fixed_;  // Tasks that only one core may run.
  std::size_t fixed_count_ = 0;
  std::map<std::tuple<std::size_t, std::size_t, Kinds>, Sort> sorts_;
  std::uint64_t arrivals_ = 0;
  double now_ = 0;
};

}  // namespace smlease::detail
