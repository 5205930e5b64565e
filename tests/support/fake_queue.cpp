#include "support/fake_lease.hpp"
#include "support/fake_state.hpp"

#include <smlease/common/error.hpp>
#include <smlease/drivers/scratch.hpp>

#include <deque>
#include <thread>
#include <utility>

namespace smlease::testing {

class FakeDevice::LaggingQueue final : public FakeQueue {
 public:
  LaggingQueue(FakeDevice& device, const QueueOptions& options)
      : device_(device.state_.get()),
        lease_(dynamic_cast<Lease*>(options.lease)),
        while_waiting_(options.while_waiting),
        scratch_(device) {}
  LaggingQueue(const LaggingQueue&) = delete;
  LaggingQueue& operator=(const LaggingQueue&) = delete;

  ~LaggingQueue() override {
    try {
      while (!device_->faulted && !steps_.empty() && steps_.front().run()) steps_.pop_front();
    } catch (...) {
      device_->faulted = true;
    }
  }

  void copy(const Copy& copy) override {
    push(Operation::copy, [this, copy = simplified(copy)] { device_->run(copy); });
  }

  void enqueue(std::function<void()> work) override { push(Operation::launch, std::move(work)); }

  void enqueue_marked(std::function<void(const SmSet&)> work) override {
    if (lease_ == nullptr) throw UsageError("a queue without a lease cannot launch marked kernels");
    push_step(Operation::launch, [this, work = std::move(work)] { return lease_->run(work); });
    steps_.back().marked = true;
    last_marked_ = queued_;
    if (kind_ == LaunchKind::opaque) wait_for_marked();
  }

  void enqueue_library(std::function<void(const SmSet&)> work) override {
    if (library_sms_.empty()) {
      throw ResourceError("the lease holds no whole group of SMs, which library kernels need");
    }
    wait_for_marked();
    kind_ = LaunchKind::opaque;
    push(Operation::launch, [sms = library_sms_, work = std::move(work)] { work(sms); });
  }

  Mark mark() override {
    device_->attempt(Operation::marker);
    return queued_;
  }
  Mark position() override { return mark(); }

  Mark reached() override {
    if (steps_.empty()) return queued_;
    attempt_poll();
    try {
      while (!steps_.empty() && !device_->held && steps_.front().lag-- <= 0 && steps_.front().run()) steps_.pop_front();
    } catch (...) {
      device_->faulted = true;
      throw DeviceError("work on the fake device failed: " + describe(std::current_exception()));
    }
    return queued_ - steps_.size();
  }

  Address scratch(std::size_t bytes) override { return scratch_.take(bytes); }

  void begin_task(const SmSet& library_sms) override {
    device_->attempt(Operation::begin_task);
    scratch_.begin_task();
    library_sms_ = library_sms;
    kind_ = LaunchKind::elastic;
  }

  [[nodiscard]] LaunchKind launch_kind() const override { return lease_ != nullptr ? kind_ : LaunchKind::opaque; }

 private:
  struct Step {
    std::function<bool()> run;  // False while parked.
    std::int64_t lag;
    bool marked = false;
  };

  // Polls of work that is parked or held do not count, as there may be any number of them.
  void attempt_poll() {
    device_->check_health();
    if (device_->held || (steps_.front().marked && lease_->sms().empty())) return;
    try {
      device_->attempt(Operation::poll);
    } catch (const DeviceError&) {
      steps_.front().run = [] { return true; };
      throw;
    }
  }

  void push(Operation operation, std::function<void()> work) {
    push_step(operation, [work = std::move(work)] {
      work();
      return true;
    });
  }

  void push_step(Operation operation, std::function<bool()> run) {
    device_->attempt(operation);
    steps_.push_back({.run = std::move(run), .lag = device_->draw_lag()});
    ++queued_;
  }

  void wait_for_marked() {
    while (queued_ - steps_.size() < last_marked_ && reached() < last_marked_) {
      if (while_waiting_) while_waiting_();
      std::this_thread::yield();
    }
  }

  State* device_;
  Tally tally_{*device_, &FakeCounts::live_queues};
  Lease* lease_;
  std::function<void()> while_waiting_;
  Scratch scratch_;
  std::deque<Step> steps_;
  Mark queued_ = 0;
  Mark last_marked_ = 0;
  SmSet library_sms_;
  LaunchKind kind_ = LaunchKind::elastic;
};

std::unique_ptr<Queue> FakeDevice::make_queue(const QueueOptions& options) {
  state_->attempt(Operation::make_queue);
  return std::make_unique<LaggingQueue>(*this, options);
}

}  // namespace smlease::testing
