#include "interfaces/rig.hpp"

#include <gmock/gmock.h>

#include <random>
#include <set>

namespace smlease::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using HomeMemory = Rig;

TEST_F(HomeMemory, IsSharedOnlyByHandlesThatCannotChangeIt) {
  std::vector values = counting(8);
  const std::span writable{values};
  const std::span constant{std::as_const(values)};
  const auto refusal = [&](auto span) {
    return message_of<UsageError>([&] { static_cast<void>(runtime_.vector(span, "late")); });
  };
  {
    const auto part = split(runtime_.vector(writable.first(4), "early"), blocks(2))[0];
    const std::array readers{runtime_.vector(constant.last(4), "reader"), runtime_.vector(constant.last(2))};
    EXPECT_THAT(refusal(writable.subspan(3, 1)), HasSubstr("handle 'late' overlaps handle 'early'"));
    EXPECT_THAT(refusal(constant), HasSubstr("handle 'early'"));
    EXPECT_THAT(refusal(writable.subspan(4, 1)), HasSubstr("handle 'reader'"));
    EXPECT_NO_THROW(static_cast<void>(runtime_.vector(writable.first(0))));
  }
  EXPECT_NO_THROW(static_cast<void>(runtime_.vector(writable)));
}

TEST_F(HomeMemory, OfAFixedPatternIsSharedButNotThatOfOneWhichTasksWrite) {
  std::vector numbers{0, 0, 0};
  const std::span pattern = std::span{std::as_const(numbers)}.last(1);
  const auto value = [&](int i) { return std::span{numbers}.subspan(i, 1); };
  EXPECT_THROW(static_cast<void>(runtime_.coo(1, 1, value(0), value(2), value(2))), UsageError);
  const std::array both{runtime_.coo(1, 1, value(0), pattern, pattern), runtime_.coo(1, 1, value(1), pattern, pattern)};
  EXPECT_THROW(static_cast<void>(runtime_.vector(value(2))), UsageError);
}

TEST_F(HomeMemory, OfInterleavedRowsIsRefusedOnlyWhereARowIsTaken) {
  constexpr std::size_t kRows = 100;
  std::vector<int> matrix(4 * kRows);
  std::vector<Handle> rows;
  for (std::size_t i = 0; i < kRows; i += 2) rows.push_back(runtime_.matrix(&matrix[i], 1, 4, kRows));
  for (std::size_t i = 0; i + 2 * kRows < matrix.size(); ++i) {
    const auto refusal = message_of<UsageError>([&] { static_cast<void>(runtime_.matrix(&matrix[i], 1, 2, kRows)); });
    EXPECT_EQ(refusal.find("overlaps") != std::string::npos, i % 2 == 0) << i;
    EXPECT_THROW(static_cast<void>(runtime_.matrix(&matrix[i], 2, 2, kRows)), UsageError) << i;
  }
}

TEST_F(HomeMemory, OfStridedArraysIsRefusedExactlyWhenAnElementIsShared) {
  std::vector<int> memory(2000);
  std::minstd_rand random(1);
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    std::vector<Handle> handles;
    std::set<std::size_t> taken;
    for (int i = 0; i < 6; ++i) {
      const Registry::Sizes extents{1 + random() % 3, 1 + random() % 3, 1 + random() % 3};
      const Registry::Sizes strides{1 + random() % 2, 6 + 3 * (random() % 2), 27 + 9 * (random() % 2)};
      const std::size_t first = random() % 100;
      std::vector<std::size_t> elements(extents[0] * extents[1] * extents[2]);
      for (std::size_t k = 0; k < elements.size(); ++k) {
        elements[k] = first + k % extents[0] * strides[0] + k / extents[0] % extents[1] * strides[1] +
                      k / extents[0] / extents[1] * strides[2];
      }
      const auto make = [&] { handles.push_back(runtime_.array(&memory[first], extents, strides)); };
      if (std::ranges::any_of(elements, [&](std::size_t element) { return taken.contains(element); })) {
        ASSERT_THROW(make(), UsageError);
        ++refused;
      } else {
        ASSERT_NO_THROW(make());
        taken.insert(elements.begin(), elements.end());
      }
    }
  }
  EXPECT_THAT(refused, AllOf(::testing::Gt(300), ::testing::Lt(1200)));
}

TEST_F(HomeMemory, OfTilesOfOneMatrixMayInterleave) {
  std::vector values(4, 0);
  {
    const std::array rows{runtime_.matrix(values.data(), 1, 2, 2), runtime_.matrix(&values[1], 1, 2, 2)};
    run(gpu_, [](MatrixView<int> row) { row(0, 0) = 1, row(0, 1) = 3; }, write(rows[0]));
    run(opencl_, [](MatrixView<int> row) { row(0, 0) = 2, row(0, 1) = 4; }, write(rows[1]));
  }
  EXPECT_THAT(values, ElementsAre(1, 2, 3, 4));
}

TEST_F(HomeMemory, IsFreeAgainAfterTheTaskThatHeldItsHandlesLastCopy) {
  std::vector values{0};
  for (int round = 0; round < 20; ++round) {
    Gate gate;
    {
      const auto x = runtime_.vector(std::span{values});
      run(gpu_, increment, read_write(x));
      gpu_.submit(marked(), [x, &gate](const SmSet&) { gate.pass(); });
    }
    gate.open();
    gpu_.wait();
  }
  runtime_.wait();
  EXPECT_THAT(values, ElementsAre(20));
}

TEST_F(HomeMemory, InOpenClBuffersIsToldApartByTheBufferAlone) {
  std::array<int, 2> buffers{};
  const auto over = [&](int i) { return runtime_.opencl_memory().vector(std::span(&buffers.at(i), 100)); };
  const std::array both{over(0), over(1)};
  EXPECT_THROW(static_cast<void>(over(1)), UsageError);
}

TEST_F(HomeMemory, OnAGpuIsWaitedForUnlessItIsSettled) {
  int value = 0;
  const auto waits = [&] { return fake_gpu().counts().calls[static_cast<std::size_t>(Operation::synchronize)]; };
  static_cast<void>(runtime_.gpu_memory().settled().variable(value));
  static_cast<void>(runtime_.gpu_memory().vector<int>(4));
  EXPECT_EQ(waits(), 0);
  static_cast<void>(runtime_.gpu_memory().variable(value));
  EXPECT_EQ(waits(), 1);
}

}  // namespace
}  // namespace smlease::testing
