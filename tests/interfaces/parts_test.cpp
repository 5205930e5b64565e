#include "interfaces/rig.hpp"

#include <gmock/gmock.h>

#include <random>

namespace smlease::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Splits = Rig;

std::function<void(MatrixView<int>)> apply(int factor, int term) {
  return [=](MatrixView<int> m) {
    for (std::size_t k = 0; k < m.rows() * m.cols(); ++k) {
      int& element = m(k % m.rows(), k / m.rows());
      element = factor == 0 ? term : factor * element + term;
    }
  };
}

TEST(Cuts, GiveRangesThatCoverTheAxis) {
  EXPECT_THAT(blocks(3).ranges(8), ElementsAre(Range{0, 3}, Range{3, 3}, Range{6, 2}));
  EXPECT_THAT(blocks(2).ranges(1), ElementsAre(Range{0, 1}, Range{1, 0}));
  EXPECT_THAT(tiles(5).ranges(8), ElementsAre(Range{0, 5}, Range{5, 3}));
  EXPECT_THAT(lengths({1, 0, 7}).ranges(8), ElementsAre(Range{0, 1}, Range{1, 0}, Range{1, 7}));
  EXPECT_THAT(blocks(3).halo(1).ranges(9), ElementsAre(Range{0, 4}, Range{2, 5}, Range{5, 4}));
  EXPECT_THAT(message_of<UsageError>([] { static_cast<void>(lengths({3, 4}).ranges(8)); }), HasSubstr("3, 4"));
  EXPECT_THROW(static_cast<void>(lengths({SIZE_MAX, 9}).ranges(8)), UsageError);
  EXPECT_THROW(static_cast<void>(blocks(SIZE_MAX).ranges(8)), UsageError);
  EXPECT_THROW(static_cast<void>(tiles(0)), UsageError);
}

TEST_F(Splits, RowTilesColumnTilesAndTheWholeMixLikeASerialRun) {
  constexpr std::size_t kSide = 7;
  std::vector values = counting(kSide * kSide);
  std::vector serial = values;
  {
    const auto whole = runtime_.matrix(values.data(), kSide, kSide, kSide);
    const auto rows = split(whole, tiles(3));
    const auto columns = split(whole, Cut(), blocks(2));
    for (int round = 0; round < 6; ++round) {
      for (int i = 0; i < 3; ++i) run(gpu_, apply(2, i), read_write(rows[i]));
      for (std::size_t k = 0; k < serial.size(); ++k) serial[k] = 2 * serial[k] + static_cast<int>(k % kSide / 3);
      for (std::size_t j = 0; j < 2; ++j) {
        const auto compare = [serial, first = columns.ranges(1)[j].first * kSide](MatrixView<const int> m) {
          for (std::size_t k = 0; k < kSide * m.cols(); ++k) ASSERT_EQ(m(k % kSide, k / kSide), serial[first + k]);
        };
        run(cpu_, compare, read(columns[j]));
      }
      run(everywhere().at(round % 3), apply(-1, round), read_write(whole));
      for (int& element : serial) element = round - element;
    }
  }
  EXPECT_EQ(values, serial);
}

TEST_F(Splits, WritingOneTileLeavesTheOthersAndThePadding) {
  for (const Context& context : everywhere()) {
    std::vector values = counting(20);
    std::vector expected = values;
    for (const int k : {2, 3, 7, 8}) expected[k] = -1;
    run(context, apply(0, -1), write(split(runtime_.matrix(values.data(), 4, 4, 5), tiles(2), tiles(2))(1, 0)));
    EXPECT_EQ(values, expected);
  }
}

TEST_F(Splits, WhatIsOnADeviceIsCutAndJoinedThere) {
  const auto whole = runtime_.matrix<int>(6, 6);
  const auto parts = split(whole, tiles(4), tiles(4));
  const auto inner = split(parts(0, 0), blocks(2));
  run(opencl_, apply(0, 1), write(whole));
  for (const auto& part : parts) run(opencl_, apply(1, 1), read_write(part));
  run(opencl_, apply(1, 1), read_write(inner[1]));
  run(opencl_, apply(10, 0), read_write(whole)).wait();
  EXPECT_EQ(counters().to_host.count + counters().to_devices.count, 0U);
  const auto view = acquire(read(whole));
  EXPECT_THAT((std::array{view(1, 3), view(2, 3), view(5, 5)}), ElementsAre(20, 30, 20));
}

TEST_F(Splits, PartsOfAGpusOwnMemoryNeedNoCopies) {
  auto* const home = static_cast<int*>(fake_gpu().allocate(16 * sizeof(int)));
  {
    const auto whole = runtime_.gpu_memory().matrix(home, 4, 4, 4);
    run(gpu_, apply(0, 1), write(whole));
    for (const auto& part : split(whole, tiles(3), tiles(3))) run(gpu_, apply(1, 1), read_write(part));
  }
  EXPECT_THAT(std::vector(home, home + 16), Each(2));
  EXPECT_EQ(fake_gpu().counts().copies, 0U);
  fake_gpu().release(home, 16 * sizeof(int));
}

TEST_F(Splits, AStencilReadsHalosOfOneBufferAndWritesTilesOfTheOther) {
  std::array buffers{counting(10), counting(10)};
  std::vector serial = buffers[0];
  {
    const std::array wholes{runtime_.vector(std::span{buffers[0]}), runtime_.vector(std::span{buffers[1]})};
    const std::array halos{split(wholes[0], blocks(3).halo(1)), split(wholes[1], blocks(3).halo(1))};
    const std::array cores{split(wholes[0], blocks(3)), split(wholes[1], blocks(3))};
    const auto sum_around = [](std::span<const int> from, std::size_t i) {
      return (i > 0 ? from[i - 1] : 0) + from[i] + (i + 1 < from.size() ? from[i + 1] : 0);
    };
    for (int step = 0; step < 4; ++step) {
      for (int part = 0; part < 3; ++part) {
        const auto sweep = [=](VectorView<const int> from, VectorView<int> to) {
          for (std::size_t i = 0; i < to.size(); ++i) to[i] = sum_around(from, part > 0 ? i + 1 : i);
        };
        run(everywhere().at(part), sweep, read(halos.at(step % 2)[part]), write(cores.at(1 - step % 2)[part]));
      }
      const std::vector before = serial;
      for (std::size_t i = 0; i < serial.size(); ++i) serial[i] = sum_around(before, i);
    }
    EXPECT_THAT(message_of<UsageError>([&] { run(cpu_, increment, write(halos[0][0])); }), HasSubstr("halo"));
  }
  EXPECT_EQ(buffers[0], serial);
}

TEST_F(Splits, AnArraySplitsAlongAnyAxis) {
  std::vector values = counting(24);
  std::vector expected = values;
  for (const int k : {6, 7, 10, 11, 18, 19, 22, 23}) expected[k] = -k;
  const auto negate = [](ArrayView<int> a) {
    for (int k = 0; k < 8; ++k) a(k % 2, k / 2 % 2, k / 4) *= -1;
  };
  run(gpu_, negate,
      read_write(split(runtime_.array(values.data(), {2, 3, 4}), Cut(), lengths({1, 2}), blocks(2))(0, 1, 1)));
  EXPECT_EQ(values, expected);
}

TEST_F(Splits, RowsOfASparseMatrixAreMatricesOfTheirOwn) {
  std::vector values{1, 2, 3, 4, 5};
  const std::vector columns{0, 2, 1, 0, 2};
  const std::vector offsets{0, 2, 2, 3, 5};
  const auto scale_by_row_and_column = [](CsrView<int> a) {
    for (std::size_t row = 0; row < a.rows(); ++row) {
      for (int k = a.offsets()[row]; k < a.offsets()[row + 1]; ++k)
        a.values()[k] *= 10 * (1 + int(row)) + a.columns()[k];
    }
  };
  {
    const auto csr = runtime_.csr(4, 3, std::span{values}, std::span{columns}, std::span{offsets});
    run(gpu_, [](CsrView<int> a) { increment(a.values()); }, read_write(csr));
    const auto parts = split(csr, lengths({1, 1, 2}));
    for (int i = 0; i < 3; ++i) run(everywhere().at(2 - i), scale_by_row_and_column, read_write(parts[2 - i]));
  }
  EXPECT_THAT(values, ElementsAre(20, 36, 44, 100, 132));
}

TEST_F(Splits, AFailedPartSpoilsOnlyWhatOverlapsIt) {
  std::vector values = counting(6);
  const auto whole = runtime_.vector(std::span{values});
  const auto halves = split(whole, blocks(2));
  const auto thirds = split(whole, blocks(3));
  run(gpu_, increment, read_write(halves[0]));
  run(cpu_, [](VectorView<int>) { throw Error("no luck"); }, write(halves[1]));
  EXPECT_THROW(cpu_.wait(), TaskError);
  EXPECT_THROW(contents(whole), TaskError);
  EXPECT_THROW(contents(thirds[1]), TaskError);
  EXPECT_THAT(contents(thirds[0]), ElementsAre(1, 2));
  for (const int i : {1, 2}) run(opencl_, fill_with(i), write(thirds[i]));
  EXPECT_THAT(contents(whole), ElementsAre(1, 2, 1, 1, 2, 2));
}

TEST_F(Splits, AWholeIsReadableOnceAllItsPartsAreWritten) {
  const auto whole = runtime_.vector<int>(3);
  const auto parts = split(whole, lengths({2, 0, 1}));
  run(gpu_, fill_with(1), write(parts[0]));
  EXPECT_THAT(message_of<UsageError>([&] { contents(whole); }), HasSubstr("some of it"));
  run(cpu_, fill_with(2), write(parts[2]));
  EXPECT_THAT(contents(whole), ElementsAre(1, 1, 2));
}

TEST_F(Splits, TasksOnDifferentPartsRunTogether) {
  Gate gate;
  const auto parts = split(runtime_.vector<int>(2), blocks(2));
  for (const auto& part : parts) run(cpu_, [&](VectorView<int>) { gate.pass(); }, write(part));
  EXPECT_TRUE(gate.reached(2));
  gate.open();
}

TEST_F(Splits, HoldingOnePartToReadStopsNeitherWritersOfTheOthersNorReadersOfTheWhole) {
  for (const Context& context : everywhere()) {
    const auto whole = runtime_.vector<int>(2);
    const auto parts = split(whole, blocks(2));
    run(context, fill_with(1), write(whole));
    const auto held = acquire(read(parts[0]));
    ASSERT_TRUE(run(context, increment, read_write(parts[1])).wait_for(kPatience));
    ASSERT_TRUE(
        run(context, [](VectorView<const int> x) { EXPECT_EQ(x[0] + x[1], 3); }, read(whole)).wait_for(kPatience));
    EXPECT_EQ(held[0], 1);
  }
}

TEST_F(Splits, MisuseIsRefused) {
  const auto whole = runtime_.vector<int>(4, "v");
  const auto parts = split(whole, blocks(2));
  EXPECT_THAT(message_of<UsageError>([&] { run(cpu_, [](auto, auto) {}, write(parts[0]), read(whole)); }),
              HasSubstr("cannot write part 0 of handle 'v' and also use handle 'v'"));
  EXPECT_THROW(parts[2], UsageError);
  EXPECT_THROW(parts(0, 0), UsageError);
  EXPECT_THROW(static_cast<void>(split(whole, blocks(2), blocks(2))), UsageError);
}

using ManyParts = Rig;

TEST_F(ManyParts, InOneTaskAreRefusedExactlyIfSomePairIs) {
  const auto whole = runtime_.vector<int>(64);
  set_reducer(whole, {fill_with(0), [](auto, auto) {}});
  run(cpu_, fill_with(0), write(whole));
  const auto halves = split(whole, blocks(2));
  std::vector<Handle> family{whole, halves[0], halves[1], split(whole, blocks(4))[1], runtime_.token()};
  for (const auto& half : {halves[0], halves[0], halves[1]}) {
    for (const auto& part : split(half, blocks(2))) family.push_back(part);
  }
  const auto filler = runtime_.token();
  const auto is_refused = [&](const std::vector<Access>& accesses) {
    return message_of<UsageError>([&] { cpu_.submit_any(anywhere([](const auto&) {}), accesses); }) !=
           "nothing was thrown";
  };
  std::minstd_rand random(1);
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    std::vector<Access> few(4);
    for (Access& access : few) {
      constexpr std::array kModes{Mode::read, Mode::read, Mode::read, Mode::scratch, Mode::read_write, Mode::reduce};
      access = {family[random() % family.size()].data().get(), kModes[random() % kModes.size()]};
    }
    std::vector<Access> many = few;
    many.resize(40, read(filler));
    const bool expected = is_refused(few);
    EXPECT_EQ(is_refused(many), expected);
    refused += expected ? 1 : 0;
  }
  EXPECT_THAT(refused, ::testing::AllOf(::testing::Gt(50), ::testing::Lt(250)));
}

TEST_F(ManyParts, AreReadableExactlyWhereTheyHaveBeenWritten) {
  const auto whole = runtime_.matrix<int>(12, 12);
  const auto tiled = split(whole, tiles(2), tiles(3));
  for (std::size_t i = 0; i < tiled.size(); ++i) {
    if (i % 5 % 2 == 0) run(cpu_, [](auto) {}, write(tiled[i]));
  }
  const auto cells = split(whole, tiles(1), tiles(1));
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const bool written = (i % 12 / 2 + i / 12 / 3 * 6) % 5 % 2 == 0;
    EXPECT_EQ(message_of<UsageError>([&] { static_cast<void>(acquire(read(cells[i]))); }) == "nothing was thrown",
              written)
        << i;
  }
}

}  // namespace
}  // namespace smlease::testing
