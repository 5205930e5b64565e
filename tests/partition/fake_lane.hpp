#pragma once

#include <smlease/partition/dispatcher.hpp>
#include <smlease/partition/protocol.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <deque>
#include <random>
#include <vector>

namespace smlease::detail {

/// A device that runs the workers' side of the protocol one step at a time, in any order that hardware could choose.
class FakeLane final : public LaneDevice {
 public:
  static constexpr int kBlocks = 4;

  explicit FakeLane(unsigned seed = 0) : random_(seed) {}

  void resize(int sms, int cover, bool exact) {
    ++lease_.epoch;
    lease_ = {lease_.epoch, sms > lease_.sms ? lease_.epoch : lease_.grown, sms, cover, exact};
  }
  void pass(Clock::duration time) { now_ += time; }

  /// Moves one worker of the stream's first attempt on by one step.
  void step(int stream) {
    if (stream >= std::ssize(streams_) || streams_[stream].empty()) return;
    Queued& attempt = streams_[stream].front();
    if (attempt.workers.empty()) {
      streams_[stream].pop_front();
      return;
    }
    const auto worker = attempt.workers.begin() + static_cast<int>(random_() % attempt.workers.size());
    if (!advance(attempt, *worker)) attempt.workers.erase(worker);
  }

  void run_until_idle() {
    for (int stream = 0; stream < std::ssize(streams_); ++stream) {
      while (!streams_[stream].empty()) step(stream);
    }
  }

  [[nodiscard]] int streams() const { return static_cast<int>(streams_.size()); }
  [[nodiscard]] Turn finished() const { return finished_; }
  [[nodiscard]] int count(AttemptOrder::Kind kind) const {
    return static_cast<int>(std::ranges::count(orders, kind, &AttemptOrder::kind));
  }

  /// Whether a stream holds only attempts at finished launches, which nothing should wait for.
  [[nodiscard]] bool is_stale(int stream) const {
    return std::ranges::all_of(streams_[stream], [&](const Queued& q) { return q.order.turn <= finished_; });
  }

  std::vector<AttemptOrder> orders;
  int queries = 0;
  double astray = 0;  ///< The chance that a block of an attempt on an inexact cover lands outside the lease.
  bool underfilled = false;

 private:
  struct Worker {
    bool admitted = false;
    int block = -1;
    int finished = 0;
  };
  struct Queued {
    AttemptOrder order;
    bool exact = false;
    std::vector<Worker> workers;
  };
  struct FakeSlot {
    int tickets = 0;
    int finished = 0;
    std::vector<int> returned;
    Turn flag = 0;
  };

  /// Returns whether the worker stays.
  bool advance(const Queued& attempt, Worker& worker) {
    const AttemptOrder& order = attempt.order;
    FakeSlot& slot = slots_[order.slot];
    if (!worker.admitted) {
      const bool lands = lease_.sms > 0 && (attempt.exact || !std::bernoulli_distribution(astray)(random_));
      worker.admitted = lands && finished_ + 1 == order.turn;
      return worker.admitted;
    }
    if (worker.block >= 0 && lease_.sms == 0) {
      slot.returned.push_back(worker.block);
    } else if (worker.block >= 0) {
      EXPECT_EQ(order.turn, finished_ + 1) << "a block ran out of turn";
      ++runs_[std::exchange(worker.block, -1)];
      ++worker.finished;
      return true;
    } else if (!slot.returned.empty()) {
      worker.block = slot.returned.back();
      slot.returned.pop_back();
      return true;
    } else if (slot.tickets < kBlocks) {
      worker.block = slot.tickets++;
      return true;
    }
    slot.finished += worker.finished;
    if (worker.finished > 0 && slot.finished == kBlocks) finish(order);
    return false;
  }

  void finish(const AttemptOrder& order) {
    EXPECT_EQ(std::ranges::count(runs_, 1), kBlocks) << "a block was lost or doubled";
    runs_ = {};
    for (const std::deque<Queued>& stream : streams_) {
      for (const Queued& other : stream) {
        EXPECT_FALSE(other.order.slot == order.next_slot && other.order.turn <= order.turn)
            << "a slot was reused before all its attempts had ended";
      }
    }
    slots_[order.next_slot].tickets = slots_[order.next_slot].finished = 0;
    slots_[order.slot].flag = finished_ = order.turn;
  }

  Clock::time_point now() override { return now_; }
  const LeaseView& lease() override { return lease_; }
  bool has_finished(Turn turn, int slot) override { return slots_[slot].flag == turn; }

  void open_stream(int stream, int cover) override {
    if (stream == streams()) {
      streams_.emplace_back();
      covers_.emplace_back();
    }
    EXPECT_TRUE(streams_.at(stream).empty());
    covers_[stream] = cover;
  }

  bool is_idle(int stream) override { return ++queries, streams_.at(stream).empty(); }

  void issue(const AttemptOrder& order) override {
    EXPECT_GT(lease_.sms, 0);
    EXPECT_EQ(covers_.at(order.stream), lease_.cover);
    EXPECT_LE(order.turn, finished_ + Dispatcher::kWidestWindow);
    orders.push_back(order);
    streams_[order.stream].push_back({order, lease_.exact, std::vector<Worker>(2)});
  }

  std::optional<bool> is_underfilled(Turn /*turn*/, Clock::time_point /*asked*/) override {
    if (random_() % 2 == 0) return std::nullopt;
    return underfilled || std::ranges::none_of(streams_, [](const std::deque<Queued>& stream) {
             return !stream.empty() && std::ranges::any_of(stream.front().workers, [](const Worker& worker) {
               return worker.block >= 0 || worker.finished > 0;
             });
           });
  }

  std::minstd_rand random_;
  Clock::time_point now_ = Clock::time_point{} + std::chrono::hours{1};
  LeaseView lease_;
  std::vector<std::deque<Queued>> streams_;
  std::vector<int> covers_;
  std::array<FakeSlot, kSlots> slots_{};
  std::array<int, kBlocks> runs_{};
  Turn finished_ = 0;
};

}  // namespace smlease::detail
