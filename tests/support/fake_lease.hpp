#pragma once

#include "support/fake_state.hpp"

#include <smlease/common/error.hpp>

#include <algorithm>
#include <list>
#include <mutex>

namespace smlease::testing {

/// A lease whose shrinks are vacated a seeded number of polls late.
class FakeDevice::Lease final : public SmLease {
 public:
  Lease(State& device, const SmSet& sms) : device_(&device) { change(sms); }

  [[nodiscard]] SmSet sms() const override {
    const std::scoped_lock lock(mutex_);
    return sms_;
  }

  Epoch resize(const SmSet& sms) override {
    device_->attempt(Operation::resize);
    return change(sms);
  }

  bool vacated(Epoch epoch) override {
    device_->attempt(Operation::vacated);
    const std::scoped_lock lock(mutex_);
    if (epoch <= vacated_) return true;
    if (lag_ > 0) {
      --lag_;
      return false;
    }
    if (!std::ranges::all_of(running_, [&](const SmSet& used) { return sms_.contains(used); })) return false;
    vacated_ = epoch;
    return true;
  }

  [[nodiscard]] SmSet library_sms(const SmSet& sms) const override {
    SmSet whole;
    for (const SmSet& group : device_->info.groups) {
      if (sms.contains(group)) whole = whole | group;
    }
    return whole;
  }

  [[nodiscard]] LeaseCounters counters() const override {
    device_->attempt(Operation::counters);
    return {};
  }

  // Runs a marked kernel, unless the lease is empty.
  bool run(const std::function<void(const SmSet&)>& work) {
    std::unique_lock lock(mutex_);
    if (sms_.empty()) return false;
    const auto used = running_.insert(running_.end(), sms_);
    lock.unlock();
    const std::shared_ptr<void> leave(nullptr, [&](void* /*none*/) {
      lock.lock();
      running_.erase(used);
    });
    work(*used);
    return true;
  }

 private:
  Epoch change(const SmSet& sms) {
    if (!SmSet::range(0, device_->info.sm_count).contains(sms)) {
      throw UsageError("the fake device has no SMs " + sms.to_string());
    }
    const std::scoped_lock lock(mutex_);
    if (!sms.contains(sms_)) lag_ = device_->draw_lag();
    sms_ = sms;
    return epoch_++;
  }

  State* device_;
  Tally tally_{*device_, &FakeCounts::live_leases};
  mutable std::mutex mutex_;
  SmSet sms_;
  std::list<SmSet> running_;
  Epoch epoch_ = 0;
  Epoch vacated_ = 0;
  int lag_ = 0;
};

}  // namespace smlease::testing
