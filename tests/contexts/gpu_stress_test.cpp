#include "gpu_fixture.hpp"
#include "random_leases.hpp"

#include <array>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <thread>

namespace smlease::testing {
namespace {

using namespace std::chrono_literals;

// Contexts 0 and 1 lend, 2 borrows, and 3 keeps to itself.
class ElasticStress : public RuntimeOnGpu {
 protected:
  static constexpr int kResizes = 100'000;

  void open() {
    for (int i = 0; i < 4; ++i) {
      contexts_.push_back(runtime().context({.sms = gpu().sm_count() / 4, .lends = i < 2, .borrows = i == 2}));
      trespasses_.emplace_back(kHardwareIds);
    }
    forbidden_ = std::make_unique<Values>(4 * kHardwareIds);
    reach_.fill(gpu().sms());
  }

  void allow_only(const std::array<SmSet, 4>& allowed) {
    std::vector<unsigned> flags(4 * kHardwareIds);
    for (int i = 0; i < 4; ++i) {
      for (const int sm : gpu().sms() - allowed[i]) flags[i * kHardwareIds + gpu().hardware_id(sm)] = 1;
    }
    forbidden_->write(flags);
  }

  // What a context gains is allowed before the change, and what it loses is forbidden once that has taken effect.
  void resize(const std::array<SmSet, 4>& leases) {
    const std::array<SmSet, 4> reach = reach_of(leases, gpu().sm_count());
    std::vector<Resize> changes;
    for (int i = 0; i < 4; ++i) {
      reach_[i] = reach_[i] | reach[i];
      changes.push_back({contexts_[i], {.sms = leases[i]}});
    }
    allow_only(reach_);
    ASSERT_TRUE(runtime().resize(changes).wait_for(3s));
    reach_ = reach;
    allow_only(reach_);
  }

  Task submit_at_random(std::mt19937& random, Chain& chain, int context) {
    const unsigned kind = random() % 50;
    const bool yields = kind >= 38;
    const Update update{.cycles = static_cast<unsigned>(random() % (yields ? 60'000 : 6000)),
                        .yields = yields,
                        .starts = trespasses_[context].data(),
                        .forbidden = forbidden_->data() + context * kHardwareIds};
    return kind == 0 ? chain.submit(host_, on_host_)
                     : chain.submit(contexts_[context], kind < 10 ? library_ : marked_, update);
  }

  std::array<SmSet, 4> reach_;
  std::unique_ptr<Values> forbidden_;
  std::vector<Values> trespasses_;
  std::vector<Context> contexts_;
  Context host_;
  const Updater on_host_{"on the host", on_cpu([](CpuTask&, Update update, VectorView<unsigned> values) {
                           for (unsigned& value : values) value = 3 * value + update.number;
                         })};
};

TEST_F(ElasticStress, ResultsAreSerialAndNoBlockStartsOnAnSmGivenUp) {
  open();
  host_ = runtime().context({.cpus = 1});
  std::vector<Chain> chains;
  for (const int blocks : {1, 37, 300, 700, 1100, 2500}) chains.emplace_back(runtime(), blocks);

  std::atomic<bool> resizing = true;
  const std::jthread resizer([&] {
    std::mt19937 random(1);
    for (int resizes = 0; resizes < kResizes && !HasFailure(); resizes += 4) {
      resize(random_leases(random, gpu().sm_count()));
      const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(random() % 100);
      while (std::chrono::steady_clock::now() < until) {
      }
    }
    const auto quarter = [&](int i) { return SmSet::range(i * gpu().sm_count() / 4, (i + 1) * gpu().sm_count() / 4); };
    resize({quarter(0), quarter(1), quarter(2), quarter(3)});
    resizing = false;
  });

  std::mt19937 random(2);
  std::array<Task, 48> window;
  std::array<int, 6> homes{0, 1, 2, 3, 2, 2};
  std::size_t tasks = 0;
  for (; resizing; ++tasks) {
    Task& task = window[tasks % window.size()];
    ASSERT_TRUE(task.wait_for(20s));
    const std::size_t chain = random() % chains.size();
    if (random() % 6 == 0) homes[chain] = static_cast<int>(random() % 4);
    task = submit_at_random(random, chains[chain], homes[chain]);
    ASSERT_TRUE(tasks % 1000 != 0 || chains[chain].is_right());
  }
  ASSERT_TRUE(runtime().wait_for(20s));
  for (const Chain& chain : chains) EXPECT_TRUE(chain.is_right());
  for (int i = 0; i < 4; ++i) EXPECT_EQ(counted(trespasses_[i]).to_string(), "none") << "context " << i;

  const ContextStats borrower = contexts_[2].stats();
  std::printf("%zu tasks; the borrower had %zu reclaims, %llu dropped blocks, %llu replays and %llu helpers\n", tasks,
              borrower.reclaims.size(), 0ULL + borrower.dropped_blocks, 0ULL + borrower.replays,
              0ULL + borrower.helpers);
  EXPECT_GT(borrower.reclaims.size(), 100U);
  EXPECT_GT(borrower.dropped_blocks, 0U);
}

}  // namespace
}  // namespace smlease::testing
