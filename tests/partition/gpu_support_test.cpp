// GPUs and drivers that are not at hand, as data.
#include <smlease/common/error.hpp>
#include <smlease/partition/gpu_support.hpp>
#include <smlease/partition/sm_groups.hpp>

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

namespace smlease::detail {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

struct GpuModel {
  const char* name;
  int major;
  int sms;
  int lost_groups = 0;  ///< Those that would span two clusters, whose SMs join the remainder.

  /// By the table in cuda.h.
  [[nodiscard]] int group_size() const {
    const int least = major >= 9 ? 8 : major == 8 ? 4 : 2;
    const int step = major >= 9 ? 8 : 2;
    return (std::max(SmGroups::size_to_ask(sms), least) + step - 1) / step * step;
  }
  [[nodiscard]] SmGroups groups() const { return {sms, sms / group_size() - lost_groups, group_size()}; }
};

constexpr std::array<GpuModel, 12> kGpuModels{{{"V100", 7, 80},
                                               {"T4", 7, 40},
                                               {"A100", 8, 108},
                                               {"a seventh of an A100", 8, 14},
                                               {"RTX 4090", 8, 128},
                                               {"L40S", 8, 142},
                                               {"H100", 9, 132, 1},
                                               {"a seventh of an H100", 9, 16},
                                               {"B200", 10, 148},
                                               {"RTX PRO 6000", 12, 188},
                                               {"smaller than a group", 12, 6},
                                               {"the largest", 12, 256}}};

/// Gives each logical SM an id below 256, in no order and with gaps.
SmGroups::Probe scattered_ids() {
  std::vector<int> ids = SmSet::range(0, 256).members();
  std::ranges::shuffle(ids, std::mt19937{3});  // NOLINT(cert-msc51-cpp)
  return [ids](const SmSet& sms) {
    std::vector<int> seen;
    for (const int sm : sms) seen.push_back(ids[sm]);
    return seen;
  };
}

TEST(SmGroups, CoverEveryGpuWithFewGroupsThatTheDriverAccepts) {
  for (const GpuModel& model : kGpuModels) {
    const SmGroups groups = model.groups();
    int next = 0;
    for (const SmSet& group : groups.list()) {
      EXPECT_EQ(group, SmSet::range(next, next + group.size())) << model.name;
      EXPECT_GE(group.size(), std::min(model.group_size(), model.sms)) << model.name;
      next += group.size();
    }
    EXPECT_EQ(next, model.sms) << model.name;
    EXPECT_LE(groups.list().size(), 32U) << model.name;
    EXPECT_EQ(problem_with_gpu({.major = model.major, .sm_count = model.sms}), "") << model.name;
  }
}

TEST(SmGroups, KeepALargeRemainderApartAndJoinASmallOne) {
  const SmGroups h100(132, 15, 8);
  EXPECT_EQ(h100.list().back(), SmSet::range(120, 132));
  EXPECT_TRUE(h100.is_remainder(SmSet::range(120, 132)));
  EXPECT_EQ(h100.within(SmSet::range(5, 30)), SmSet::range(8, 24));
  EXPECT_EQ(h100.around(SmSet::range(5, 30)), SmSet::range(0, 32));
  EXPECT_EQ(SmGroups(148, 18, 8).list().back(), SmSet::range(136, 148));
  EXPECT_FALSE(SmGroups(128, 16, 8).is_remainder(SmSet::range(120, 128)));
}

TEST(SmGroups, ListEachRunOnce) {
  for (const GpuModel& model : kGpuModels) {
    const SmGroups groups = model.groups();
    const std::vector<SmSet> runs = groups.runs();
    const std::size_t count = groups.list().size();
    EXPECT_EQ(runs.size(), count * (count + 1) / 2 - 1) << model.name;
    for (const SmSet& run : runs) EXPECT_TRUE(std::ranges::count(runs, run) == 1 && groups.within(run) == run);
  }
}

TEST(SmGroups, FindTheirSmsAmongIdsWithGaps) {
  const SmGroups::Probe probe = scattered_ids();
  for (const GpuModel& model : kGpuModels) {
    const SmGroups groups = model.groups();
    const std::vector<int> ids = groups.hardware_ids(probe).value();
    for (const SmSet& group : groups.list()) {
      const std::vector<int> found(ids.begin() + group.front(), ids.begin() + group.back() + 1);
      EXPECT_EQ(SmSet(found), SmSet(probe(group))) << model.name;
    }
  }
}

TEST(SmGroups, RefuseAGpuOnWhichLeasesWouldNotHold) {
  const auto expect_refusal = [](const char* cause, const std::function<SmSet(const SmSet&)>& ids_of) {
    const auto probe = [&](const SmSet& sms) { return ids_of(sms).members(); };
    EXPECT_THAT([&] { return SmGroups(132, 15, 8).hardware_ids(probe); }, ThrowsMessage<DeviceError>(HasSubstr(cause)));
  };
  expect_refusal("ran on 66 SMs where the driver promises 132", [](const SmSet& sms) { return sms.lowest(66); });
  expect_refusal("ran on 70 SMs where", [](const SmSet& sms) { return sms | SmSet::of({0, 1}); });
  expect_refusal("ids beyond 255", [](const SmSet& sms) { return (sms - sms.lowest(1)) | SmSet::of({256}); });
}

TEST(SmGroups, FindNoIdsWhereThoseCountFromZeroInEachContext) {
  const auto probe = [](const SmSet& sms) { return SmSet::range(0, sms.size()).members(); };
  EXPECT_EQ(SmGroups(132, 15, 8).hardware_ids(probe), std::nullopt);
}

TEST(GpuSupport, NamesWhatIsAgainstAGpu) {
  EXPECT_THAT(problem_with_gpu({.major = 6, .minor = 1}), HasSubstr("capability is 6.1"));
  EXPECT_THAT(problem_with_gpu({.major = 12, .sm_count = 288}), HasSubstr("288 SMs"));
  EXPECT_THAT(problem_with_gpu({.major = 9, .prohibited = true}), HasSubstr("prohibited"));
  EXPECT_THAT(problem_with_gpu({.major = 9, .maps_host_memory = false}), HasSubstr("host memory"));
  EXPECT_THAT(problem_with_gpu({.major = 9, .writes_from_streams = false}), HasSubstr("64-bit"));
  EXPECT_THAT(problem_with_gpu({.major = 9, .under_mps = true, .mps_percentage = 50}), HasSubstr("to 50%"));
  EXPECT_EQ(problem_with_gpu({.major = 9, .under_mps = true}), "");
  EXPECT_EQ(problem_with_gpu({.major = 9, .mps_percentage = 50}), "");
}

TEST(GpuSupport, NeedsADriverOfTheToolkitsMajorVersionWithGreenStreams) {
  EXPECT_THAT(problem_with_driver(12'040, 12'080),
              HasSubstr("is for CUDA 12.4, and this build needs one for CUDA 12.5"));
  EXPECT_THAT(problem_with_driver(12'090, 13'000), HasSubstr("one for CUDA 13.0"));
  EXPECT_EQ(problem_with_driver(12'050, 12'080), "");
  EXPECT_EQ(problem_with_driver(13'000, 12'050), "");
}

}  // namespace
}  // namespace smlease::detail
