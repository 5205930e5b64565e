// Where kernels run on a real GPU.
#include "gpu_fixture.hpp"

#include <smlease/partition/cuda/driver_api.hpp>

#include <gmock/gmock.h>

#include <thread>

namespace smlease::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Placement : public GpuTest {
 protected:
  /// Most do not start or end with a group.
  [[nodiscard]] std::vector<SmSet> leases() const {
    const int all = gpu().sm_count();
    std::vector<SmSet> leases{gpu().sms(), gpu().groups().front(), SmSet::of({0, all / 2, all - 1})};
    for (const int size : {1, 7, 13, all / 2, all - 1}) {
      if (size >= all) continue;
      const int first = std::min(3, all - size);
      leases.push_back(SmSet::range(first, first + size));
    }
    return leases;
  }
};

TEST_F(Placement, EveryBlockRunsOnceAndTheWholeLeaseIsUsed) {
  for (const SmSet& sms : leases()) {
    GpuLease lease(gpu(), sms);
    Lane lane(lease);
    const Recording recording(20 * blocks_to_fill(sms));
    lane.wait(lane.launch(recording.call(20'000)));
    EXPECT_TRUE(recording.each_ran(1)) << sms.to_string();
    EXPECT_EQ(recording.sms(gpu()), sms.to_string());
  }
}

TEST_F(Placement, BusyNeighboursKeepToTheirOwnSms) {
  constexpr unsigned kLaunches = 200;
  for (const SmSet& sms : leases()) {
    const SmSet others = gpu().sms() - sms;
    if (others.empty()) continue;
    GpuLease lease(gpu(), sms);
    GpuLease neighbour(gpu(), others);
    const Recording ours(10 * blocks_to_fill(sms));
    const Recording theirs(7 * blocks_to_fill(others));
    const auto run = [](GpuLease& on, const Recording& recording) {
      Lane lane(on);
      for (unsigned i = 0; i < kLaunches; ++i) lane.launch(recording.call(20'000));
    };
    std::thread busy(run, std::ref(neighbour), std::cref(theirs));
    run(lease, ours);
    busy.join();
    EXPECT_TRUE(ours.each_ran(kLaunches) && theirs.each_ran(kLaunches)) << sms.to_string();
    EXPECT_EQ(ours.sms(gpu()), sms.to_string());
    EXPECT_EQ(theirs.sms(gpu()), others.to_string());
  }
}

TEST_F(Placement, ALaunchOnFullSmsRunsOnceTheyAreFree) {
  for (const SmSet& sms : leases()) {
    GpuLease lease(gpu(), sms);
    GpuLease same_sms(gpu(), sms);
    const Recording recording(50 * blocks_to_fill(sms));
    const Values arrived(1);
    const Flags release;
    Lane lane(lease);
    Lane squatter(same_sms);
    squatter.launch(probes::hold(blocks_to_fill(sms), arrived.data(), release.data()));
    EXPECT_TRUE(
        eventually([&] { return squatter.poll() == 0 && std::cmp_equal(arrived.read()[0], blocks_to_fill(sms)); }));

    for (int i = 0; i < 3; ++i) lane.launch(recording.call(20'000));
    EXPECT_FALSE(eventually([&] { return lane.poll() > 0; }, std::chrono::milliseconds{5}));
    EXPECT_TRUE(recording.each_ran(0));
    release.set();
    lane.wait();
    EXPECT_TRUE(recording.each_ran(3)) << sms.to_string();
    EXPECT_EQ(recording.sms(gpu()), sms.to_string());
  }
}

TEST_F(Placement, ALibraryStreamKeepsToTheWholeGroupsOfItsLease) {
  for (const SmSet& sms : leases()) {
    const GpuLease lease(gpu(), sms);
    SmSet whole_groups;
    for (const SmSet& group : gpu().groups()) whole_groups = sms.contains(group) ? whole_groups | group : whole_groups;
    ASSERT_EQ(lease.library_sms(sms), whole_groups);
    if (whole_groups.empty()) {
      EXPECT_THAT([&] { return gpu().make_stream(sms); },
                  ThrowsMessage<UsageError>(HasSubstr("leases of " + std::to_string(gpu().library_sizes()[0]) + ", ")));
      continue;
    }
    const Recording recording(4 * blocks_to_fill(gpu().sms()));
    recording.run_natively(gpu().make_stream(sms).get());
    EXPECT_EQ(recording.sms(gpu()), whole_groups.to_string());
  }
}

TEST_F(Placement, MarkedKernelsNeedNoGreenContext) {
  Gpu plain(0, {.green_budget_bytes = 0});
  const SmSet sms = plain.groups().front();
  GpuLease lease(plain, sms);
  EXPECT_TRUE(lease.library_sms(sms).empty());
  Lane lane(lease);
  const Recording recording(20 * blocks_to_fill(sms));
  lane.wait(lane.launch(recording.call(20'000)));
  EXPECT_TRUE(recording.each_ran(1));
  EXPECT_EQ(recording.sms(plain), sms.to_string());
}

TEST_F(Placement, SmsThatDoNotExistAreRefused) {
  const SmSet too_many = SmSet::range(0, gpu().sm_count() + 1);
  EXPECT_THROW(GpuLease(gpu(), too_many), ResourceError);
  GpuLease lease(gpu(), SmSet::of({1}));
  EXPECT_THROW(lease.resize(too_many), ResourceError);
  EXPECT_EQ(lease.sms(), SmSet::of({1}));
  EXPECT_THROW(Gpu{Gpu::count()}, ResourceError);
}

TEST_F(Placement, AThreadWithoutAContextIsLeftWithout) {
  const Recording recording(100);
  const KernelCall call = recording.call();
  std::thread([&] {
    {
      Gpu again;
      GpuLease lease(again, again.sms());
      Lane lane(lease);
      lane.wait(lane.launch(call));
    }
    CUcontext current = nullptr;
    SMLEASE_CU(cuCtxGetCurrent, &current);
    EXPECT_EQ(current, nullptr);
  }).join();
  EXPECT_TRUE(recording.each_ran(1));
}

}  // namespace
}  // namespace smlease::testing
