// The guard's verdicts on the PTX that nvcc makes of hazards.cu.
#include <smlease/partition/guard/ptx_scan.hpp>
#include <smlease/partition/ptx/module.hpp>

#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>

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

TEST(Guard, RefusesEachHazardForItsOwnReasonAndNothingElse) {
  const std::string ptx = read_ptx("hazards.ptx");
  const std::vector<std::string> messages = check_marked_kernels(ptx);
  const detail::PtxModule module(ptx);
  std::size_t hazards = 0;
  for (const auto& [space, reason] : {std::pair<std::string, std::string>{"barrier", "a barrier in another function"},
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

TEST(Guard, RefusesNoCorrectKernelInADebugBuild) {
  const std::vector<std::string> messages = check_marked_kernels(read_ptx("hazards_debug.ptx"));
  EXPECT_THAT(messages, Contains(HasSubstr("kernel barrier::returns(")));
  EXPECT_THAT(messages, Each(Not(HasSubstr("kernel accepted::"))));
}

TEST(Guard, EndsOnPtxThatIsCutShort) {
  const std::string ptx = read_ptx("hazards.ptx");
  const std::size_t start = ptx.find(".entry _ZN8accepted");
  const std::string_view kernel = std::string_view(ptx).substr(start, ptx.find(".entry", start + 1) - start);
  for (std::size_t length = 0; length < kernel.size(); length += 211) {
    EXPECT_NO_THROW(static_cast<void>(check_marked_kernels(std::string(kernel.substr(0, length)) + "}}}")));
  }
}

}  // namespace
}  // namespace smlease
