#pragma once

#include <smlease/contexts/leasing/engine.hpp>
#include <smlease/contexts/supervision.hpp>

#include <atomic>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace smlease::detail {

/// Shows hypervisors what their contexts did, once a period, and applies what they decide.
class Supervisor {
 public:
  /// `states` are those of `options.contexts`. Throws `UsageError` if the options make no sense.
  Supervisor(std::shared_ptr<Engine> engine, const SupervisionOptions& options,
             const std::vector<std::shared_ptr<ContextState>>& states);
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor();

  /// Returns what had ended the work early, once.
  [[nodiscard]] std::exception_ptr stop();
  [[nodiscard]] std::uint64_t changes() const { return changes_; }

 private:
  struct Member {
    std::shared_ptr<ContextState> state;
    std::uint64_t finished = 0;
    double throughput = 0;
    Meter::Reading reading{};
    std::function<RequestReport()> report{};
    RequestReport requests{};
  };
  struct Participant {
    Member* member = nullptr;
    Observation terms;  // What does not change: the name, limits, weight and target.
    int place = 0;
  };
  /// One pool, and the members that divide it.
  struct SupervisedPool {
    std::size_t index = 0;
    Units units;
    std::vector<Participant> participants;
    std::unique_ptr<Hypervisor> hypervisor;
  };

  void add_pool(std::size_t index, const SupervisionOptions& options);
  void serve(Clock::duration period);
  void revise(SupervisedPool& pool, double period);
  static void observe_cores(const Member& member, const Situation& situation, Observation& seen);
  void observe_sms(const Member& member, int gpu, const Situation& situation, Observation& seen) const;
  void apply(const SupervisedPool& pool, const std::vector<Units>& leases);
  void release_meters(std::size_t count);

  const std::shared_ptr<Engine> engine_;
  const HypervisorFactory factory_;
  std::vector<Member> members_;
  std::vector<SupervisedPool> pools_;
  std::atomic<std::uint64_t> changes_ = 0;
  std::mutex mutex_;
  std::condition_variable stopped_;
  bool stopping_ = false;
  std::once_flag joined_;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace smlease::detail
