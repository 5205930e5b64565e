#include "support/fake_device.hpp"

#include <smlease/common/error.hpp>
#include <smlease/drivers/graph.hpp>
#include <smlease/drivers/scratch.hpp>

#include <algorithm>
#include <map>
#include <random>
#include <utility>
#include <vector>

namespace smlease::testing {
namespace {

/// Keeps the kernels that a graph's tasks queue, and the scratch memory that those use.
class FakeGraph final : public Graph, FakeQueue {
 public:
  FakeGraph(Device& device, std::span<const GraphTask> tasks, const SmSet& sms) : sms_(sms), scratch_(device) {
    for (const GraphTask& task : tasks) {
      tasks_.push_back({{task.predecessors.begin(), task.predecessors.end()}});
      task.body(*this);
    }
  }

  // Each task gets a random time after those of its predecessors.
  void launch(Queue& queue) override {
    std::vector<std::uint64_t> times;
    std::multimap<std::uint64_t, const Captured*> order;
    for (const Captured& task : tasks_) {
      std::uint64_t time = 0;
      for (const std::size_t earlier : task.predecessors) time = std::max(time, times[earlier]);
      order.emplace(times.emplace_back(time + 1 + generator_() % 16), &task);
    }
    as_fake(queue).enqueue_library([this, order](const SmSet& /*of_the_queue*/) {
      for (const auto& [time, task] : order) {
        for (const auto& kernel : task->kernels) kernel(sms_);
      }
    });
  }

 private:
  struct Captured {
    std::vector<std::size_t> predecessors;
    std::vector<std::function<void(const SmSet&)>> kernels{};
  };

  [[noreturn]] static void refuse() { throw DeviceError("a graph holds only library kernels"); }

  void enqueue_library(std::function<void(const SmSet&)> work) override {
    tasks_.back().kernels.push_back(std::move(work));
  }
  Address scratch(std::size_t bytes) override { return scratch_.take(bytes); }
  void enqueue(std::function<void()> /*work*/) override { refuse(); }
  void enqueue_marked(std::function<void(const SmSet&)> /*work*/) override { refuse(); }
  void copy(const Copy& /*copy*/) override { refuse(); }
  Mark mark() override { refuse(); }
  Mark reached() override { refuse(); }
  void begin_task(const SmSet& /*library_sms*/) override { refuse(); }

  SmSet sms_;
  Scratch scratch_;
  std::vector<Captured> tasks_;
  std::minstd_rand generator_;
};

}  // namespace

std::unique_ptr<Graph> FakeDevice::capture(std::span<const GraphTask> tasks, const SmSet& library_sms) {
  return std::make_unique<FakeGraph>(*this, tasks, library_sms);
}

}  // namespace smlease::testing
