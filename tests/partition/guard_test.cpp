// The guard's verdicts on the PTX that nvcc makes of hazards.cu.
#include <smlease/partition/guard/ptx_scan.hpp>
#include <smlease/partition/guard/verdict.hpp>

#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>

#include "support/mutation.hpp"

namespace smlease {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::Not;

std::string read_ptx(const std::string& name) {
  std::string ptx;
  std::getline(std::ifstream(HAZARDS_FOLDER "/" + name), ptx, '\0');
  return ptx;
}

TEST(Guard, FindsEachHazardForItsOwnReasonAndNothingElse) {
  const std::string ptx = read_ptx("hazards.ptx");
  const std::vector<std::string> messages = check_marked_kernels(ptx);
  const detail::PtxModule module(ptx);
  std::size_t hazards = 0;
  for (const auto& [space, reason] : {std::pair<std::string, std::string>{"barrier", "a barrier in another function"},
                                      {"mbarriers", "sets up mbarriers in a loop"},
                                      {"mask", "whose mask names all lanes"},
                                      {"yield", "after writing to global memory"},
                                      {"outside", "outside SMLEASE_BEGIN"},
                                      {"tensor_map", "a tensor map that is a parameter"},
                                      {"no_begin", "no SMLEASE_BEGIN"}}) {
    const std::string mangled = "_ZN" + std::to_string(space.size()) + space;
    const auto kernels = static_cast<std::size_t>(
        std::ranges::count_if(module.functions, [&](const auto& named) { return named.first.starts_with(mangled); }));
    EXPECT_GT(kernels, 0U) << space;
    EXPECT_THAT(messages, Contains(AllOf(HasSubstr("kernel " + space + "::"), HasSubstr(reason))).Times(kernels));
    hazards += kernels;
  }
  EXPECT_THAT(messages, ::testing::SizeIs(hazards));
}

TEST(Guard, RefusesOnlyYieldsAfterWritesAndNamesTheirLines) {
  const ElasticPtx elastic = make_elastic(read_ptx("hazards.ptx"));
  EXPECT_THAT(elastic.errors, Each(::testing::ContainsRegex("kernel yield::.*, line [0-9]+, can reach SMLEASE_YIELD")));
  EXPECT_THAT(elastic.errors, Not(::testing::IsEmpty()));
  EXPECT_TRUE(elastic.needs_direct_only);
}

TEST(Guard, TellsBlocksThatWaitFromThoseThatOnlyUseAtomics) {
  const std::string ptx = read_ptx("hazards.ptx");
  const detail::PtxModule module(ptx);
  const detail::CallGraph graph(module);
  for (const auto& [name, function] : module.functions) {
    if (!function.is_kernel) continue;
    const detail::Verdict verdict = detail::judge(graph, name);
    EXPECT_EQ(verdict.blocks_wait, name.starts_with("_ZN5waits")) << name;
    EXPECT_TRUE(verdict.has_direct_form) << name;
    if (name.starts_with("_ZN8accepted26returns_before_own_barrier")) {
      EXPECT_TRUE(verdict.has_short_blocks);
    } else if (name.starts_with("_ZN8accepted13follows_links")) {
      EXPECT_FALSE(verdict.has_short_blocks);
    }
  }
}

TEST(Guard, KeepsTheWorkersOfEveryCorrectKernelInADebugBuild) {
  const std::vector<std::string> messages = check_marked_kernels(read_ptx("hazards_debug.ptx"));
  EXPECT_THAT(messages, Contains(HasSubstr("kernel barrier::returns(")));
  EXPECT_THAT(messages, Each(Not(HasSubstr("kernel accepted::"))));
}

TEST(Guard, EndsOnPtxThatIsCutShortOrDamaged) {
  const std::string ptx = read_ptx("hazards.ptx");
  const std::size_t start = ptx.find(".entry _ZN8accepted");
  const std::string_view kernel = std::string_view(ptx).substr(start, ptx.find(".entry", start + 1) - start);
  for (std::size_t length = 0; length < kernel.size(); length += 997) {
    EXPECT_NO_THROW(static_cast<void>(check_marked_kernels(std::string(kernel.substr(0, length)) + "}}}")));
  }
  std::mt19937 random(1);
  for (int trial = 0; trial < 40; ++trial) {
    const std::string damaged = testing::mutated(".target sm_90\n" + std::string(kernel), random);
    EXPECT_GE(make_elastic(damaged).text.size(), damaged.size());
  }
}

}  // namespace
}  // namespace smlease
