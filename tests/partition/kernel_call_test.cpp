#include <smlease/common/error.hpp>
#include <smlease/partition/guard/ptx_scan.hpp>
#include <smlease/partition/kernel_call.hpp>

#include <gmock/gmock.h>

#include <cstring>
#include <numeric>

#include "support/mutation.hpp"

namespace smlease {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

KernelCall call_of(const LaunchShape& shape) {
  static constexpr int kEntry = 0;
  return {{.entry = &kEntry}, shape};
}

TEST(KernelCall, TakesSizesOfAnyIntegerType) {
  const LaunchShape shape = call_of({.grid = {std::size_t{2'147'483'647}, short{2}, 3U}, .block = 'a'}).shape();
  EXPECT_EQ(shape.grid.volume(), 6 * 2'147'483'647LL);
  EXPECT_EQ(shape.block.volume(), 97);
  EXPECT_EQ(call_of({.grid = 0}).shape().grid.volume(), 0);
}

TEST(KernelCall, RefusesShapesThatWouldWrapAround) {
  for (const Extent& grid : {Extent(-1), Extent(1LL << 31), Extent((1ULL << 32) + 1), Extent(~0ULL), Extent(1, 65536),
                             Extent(1, 1, 65536), Extent(1 << 30, 65535, 65535)}) {
    EXPECT_THAT([&] { call_of({.grid = grid}); }, ThrowsMessage<UsageError>(HasSubstr("a grid of")));
  }
  for (const Extent& block : {Extent(0), Extent(1025), Extent(32, 33), Extent(1, 1, 65)}) {
    EXPECT_THAT([&] { call_of({.block = block}); }, ThrowsMessage<UsageError>(HasSubstr("a block of")));
  }
}

TEST(KernelCall, ACopyHoldsItsOwnArgumentsOfAnySize) {
  std::vector<std::vector<unsigned char>> arguments;
  KernelCall call = call_of({});
  for (const int size : {1, 8, 200, 15, 4, 3000, 2}) {
    std::vector<unsigned char>& argument = arguments.emplace_back(size);
    std::iota(argument.begin(), argument.end(), size);
    call.append(argument.data(), argument.size());

    const KernelCall copy = call;
    std::vector<void*> addresses;
    copy.list_arguments(addresses);
    ASSERT_EQ(addresses.size(), arguments.size());
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      EXPECT_EQ(std::memcmp(addresses[i], arguments[i].data(), arguments[i].size()), 0);
    }
  }
}

constexpr std::string_view kPtx = R"(
.file 1 "a // b.cu"
.func (.param .b32 result) _Z5innerv();
.func _Z5outerv() { { call.uni (result), _Z5innerv, (); } call.uni _Z5outerv, (); ret; }
.func (.param .b32 result) _Z5innerv() { mov.u32 %r1, %ctaid.x; ret; }
.visible .entry native() { call.uni _Z5outerv, (); bar.sync 1; ret; }
.visible .entry clean() .maxntid 64, 1, 1 {
  .reg .pred %ctaid; .reg .pred smlease_marked; /* %nctaid.x */
  bar.sync 1; // smlease
  bar.sync 0; bar.sync 2, 64; bar.warp.sync %r2; bar.red.or.pred %p1, 0, %p2; // %ctaid.y
  exit;
}
.visible .entry leaky() { .reg .pred smlease_marked; call.uni _Z5outerv, (); ret; }
)";

TEST(PtxScan, FollowsCallsFromMarkedKernelsOnly) {
  EXPECT_THAT(check_marked_kernels(kPtx),
              ElementsAre(::testing::MatchesRegex("marked kernel leaky reads blockIdx .*see inner\\(\\)\\)")));
}

TEST(PtxScan, EndsOnDamagedText) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    const std::string damaged = testing::mutated(std::string(kPtx), random);
    ASSERT_THAT(check_marked_kernels(damaged), ::testing::Each(::testing::StartsWith("marked kernel "))) << damaged;
    ASSERT_GE(make_elastic(".target sm_90" + damaged).text.size(), damaged.size()) << damaged;
  }
}

TEST(PtxScan, RefusesToGiveUpTensorMemoryForLaterBlocks) {
  EXPECT_THAT(check_marked_kernels(".entry k() { .reg .pred smlease_marked; "
                                   "tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned; }"),
              ::testing::Contains(::testing::HasSubstr("leave out relinquish_alloc_permit")));
}

TEST(PtxScan, PassesNoMarkedKernelWhoseTextIsCutShort) {
  const std::size_t marked = kPtx.find("smlease_marked;") + std::strlen("smlease_marked");
  const std::size_t closed = kPtx.find('}', marked) + 1;
  for (std::size_t length = 0; length < kPtx.find("leaky"); ++length) {
    const std::string cut(kPtx.substr(0, length));
    EXPECT_EQ(check_marked_kernels(cut).empty(), length < marked || length >= closed) << cut;
  }
}

}  // namespace
}  // namespace smlease
