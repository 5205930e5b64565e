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
      forbidden_.emplace_back(kHardwareIds);
      trespasses_.emplace_back(kHardwareIds);
    }
  }

  void forbid(int context, const SmSet& sms, bool forbidden) {
    for (const int sm : sms) forbidden_[context].data()[gpu().hardware_id(sm)] = forbidden ? 1 : 0;
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

  // What a context gains is allowed before the change, and what it loses is forbidden once that has taken effect.
  void resize_at_random(std::mt19937& random) {
    const std::array<SmSet, 4> leases = random_leases(random, gpu().sm_count());
    std::array<SmSet, 4> reach = leases;
    reach[2] = leases[0] | leases[1] | leases[2];
    std::vector<Resize> changes;
    for (int i = 0; i < 4; ++i) {
      forbid(i, reach[i], false);
      changes.push_back({contexts_[i], {.sms = leases[i]}});
    }
    ASSERT_TRUE(runtime().resize(changes).wait_for(10s));
    for (int i = 0; i < 4; ++i) forbid(i, gpu().sms() - reach[i], true);
    const auto until = std::chrono::steady_clock::now() + std::chrono::microseconds(random() % 200);
    while (std::chrono::steady_clock::now() < until) {
    }
  }

  Task submit_at_random(std::mt19937& random, Chain& chain, int context) {
    const bool yields = random() % 4 == 0;
    const Update update{.cycles = static_cast<unsigned>(random() % (yields ? 60'000 : 6000)),
                        .yields = yields,
                        .starts = trespasses_[context].data(),
                        .forbidden = forbidden_[context].data()};
    const unsigned kind = random() % 50;
    return kind == 0 ? chain.submit(host_, on_host_)
                     : chain.submit(contexts_[context], kind < 10 ? library_ : marked_, update);
  }

  std::vector<Flags> forbidden_;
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
    for (int resizes = 0; resizes < kResizes && !HasFailure(); resizes += 4) resize_at_random(random);
    std::vector<Resize> changes;
    for (int i = 0; i < 4; ++i) {
      forbid(i, gpu().sms(), false);
      changes.push_back({contexts_[i], {.sms = gpu().sm_count() / 4}});
    }
    runtime().resize(changes);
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
  for (const Values& trespasses : trespasses_) EXPECT_EQ(counted(trespasses).to_string(), "none");

  const ContextStats borrower = contexts_[2].stats();
  std::printf("%zu tasks; the borrower had %zu reclaims, %llu dropped blocks, %llu replays and %llu helpers\n", tasks,
              borrower.reclaims.size(), 0ULL + borrower.dropped_blocks, 0ULL + borrower.replays,
              0ULL + borrower.helpers);
  EXPECT_GT(borrower.reclaims.size(), 100U);
  EXPECT_GT(borrower.dropped_blocks, 0U);
}

}  // namespace
}  // namespace smlease::testing
