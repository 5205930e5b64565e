#include "drivers/contract.hpp"

#include <smlease/common/error.hpp>

#include <algorithm>
#include <array>
#include <numeric>
#include <random>

namespace smlease::testing {
namespace {

using Bytes = std::vector<std::uint8_t>;
using Words = std::vector<std::uint32_t>;

Words counting(std::size_t count, std::uint32_t first = 1) {
  Words words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

Bytes random_bytes(std::size_t count, std::mt19937& random) {
  Bytes bytes(count);
  std::ranges::generate(bytes, [&] { return static_cast<std::uint8_t>(random()); });
  return bytes;
}

// Written apart from the drivers' own, as the reference.
void copy_rows(const Copy& copy, Bytes& to, const Bytes& from) {
  for (std::size_t row = 0; row < copy.rows; ++row) {
    std::copy_n(&from.at(copy.from.offset + row * copy.from_pitch), copy.width,
                &to.at(copy.to.offset + row * copy.to_pitch));
  }
}

}  // namespace

void DriverContract::SetUp() {
  device_ = GetParam().open();
  if (!device_) GTEST_SKIP() << "this machine has no such device";
  queue_ = device_->make_queue({});
}

TEST_P(DriverContract, RandomCopiesInEveryDirectionTakeEffectInOrder) {
  constexpr std::size_t kSize = 4096;
  std::mt19937 random(7);
  const auto up_to = [&](std::size_t most) { return std::uniform_int_distribution<std::size_t>(0, most)(random); };
  // Two buffers on the host, then two on the device.
  std::array<Bytes, 4> expected;
  for (Bytes& bytes : expected) bytes = random_bytes(kSize, random);
  Bytes source = expected[0];
  Bytes sink = expected[1];
  const std::array<void*, 4> bases{source.data(), sink.data(), upload(expected[2]).base, upload(expected[3]).base};

  for (int i = 0; i < 400; ++i) {
    Copy copy{.direction = static_cast<Direction>(up_to(2)), .width = 1 + up_to(100), .rows = 1 + up_to(20)};
    const std::size_t side = 2 + up_to(1);
    const std::size_t from = copy.direction == Direction::to_device ? 0 : side;
    const std::size_t to = copy.direction == Direction::to_host ? 1 : from == side ? 5 - side : side;
    const auto place = [&](std::size_t buffer, std::size_t& pitch) {
      pitch = copy.width + up_to(1) * up_to(60);
      const std::size_t last = kSize - (copy.rows - 1) * pitch - copy.width;
      return Address{.base = bases.at(buffer), .offset = i % 4 == 0 ? last : up_to(last)};
    };
    copy.from = place(from, copy.from_pitch);
    copy.to = place(to, copy.to_pitch);
    copy_rows(copy, expected.at(to), expected.at(from));
    queue_->copy(copy);
  }
  EXPECT_EQ(download<std::uint8_t>({bases[2]}, kSize), expected[2]);
  EXPECT_EQ(download<std::uint8_t>({bases[3]}, kSize), expected[3]);
  EXPECT_EQ(sink, expected[1]);
}

TEST_P(DriverContract, LargeBuffersSurviveARoundTripWhetherPinnedOrNot) {
  constexpr std::size_t kCount = 5'000'011;
  constexpr std::size_t kBytes = kCount * 4;
  Words source = counting(kCount);
  const Address address = allocate(kBytes);
  for (const std::size_t pinned_bytes : {std::size_t{0}, kBytes / 2, kBytes}) {
    Words sink(kCount);
    ++source.front();
    ++source.back();
    const std::array pins{device_->pin(source.data(), pinned_bytes), device_->pin(sink.data(), pinned_bytes)};
    queue_->copy({.direction = Direction::to_device, .to = address, .from = {source.data()}, .width = kBytes});
    queue_->copy({.direction = Direction::to_host, .to = {sink.data()}, .from = address, .width = kBytes});
    finish(*queue_);
    EXPECT_TRUE(sink == source) << pinned_bytes << " bytes pinned";
  }
}

TEST_P(DriverContract, LargeStridedCopiesLeaveThePaddingAlone) {
  for (const auto& [width, rows] : {std::pair<std::size_t, std::size_t>{1001, 3001}, {1'300'003, 3}}) {
    const std::size_t pitch = width + 5;
    Words source = counting(pitch * rows);
    Words sink(source.size());
    const Address packed = allocate(width * rows * 4);
    queue_->copy({Direction::to_device, packed, {source.data()}, width * 4, rows, width * 4, pitch * 4});
    queue_->copy({Direction::to_host, {sink.data()}, packed, width * 4, rows, pitch * 4, width * 4});
    finish(*queue_);
    for (std::size_t row = 0; row < rows; ++row) std::fill_n(&source[row * pitch + width], 5, 0);
    EXPECT_TRUE(sink == source) << rows << " rows";
  }
}

TEST_P(DriverContract, CopyingNothingIsAllowed) {
  Words host{9};
  const Address address = upload(Words{1});
  queue_->copy({.to = address, .from = {host.data()}, .width = 0});
  queue_->copy({.to = address, .from = {host.data()}, .width = 4, .rows = 0});
  EXPECT_EQ(download<std::uint32_t>(address, 1), Words{1});
}

TEST_P(DriverContract, OverlappingRowsAreRefused) {
  Words host(4);
  EXPECT_THROW(queue_->copy({Direction::to_device, allocate(16), {host.data()}, 8, 2, 4, 8}), UsageError);
}

TEST_P(DriverContract, AReachedMarkCoversEverythingBeforeIt) {
  constexpr std::size_t kCount = 300;
  EXPECT_EQ(queue_->mark(), queue_->reached());
  const Address address = upload(counting(kCount));
  Words sink(kCount);
  std::vector<Mark> marks;
  for (std::size_t i = 0; i < kCount; ++i) {
    queue_->copy({.direction = Direction::to_host, .to = {&sink[i]}, .from = {address.base, i * 4}, .width = 4});
    marks.push_back(queue_->mark());
  }
  EXPECT_TRUE(std::ranges::is_sorted(marks));
  for (std::size_t i = 0; i < kCount; ++i) {
    while (queue_->reached() < marks[i]) std::this_thread::yield();
    ASSERT_EQ(sink[i], i + 1);
  }
  EXPECT_EQ(queue_->mark(), marks.back());
}

TEST_P(DriverContract, DestroyingAQueueCompletesItsCopies) {
  constexpr std::size_t kCount = 3'000'000;
  const Address address = upload(counting(kCount));
  Words sink(kCount);
  queue_->copy({.direction = Direction::to_host, .to = {sink.data()}, .from = address, .width = kCount * 4});
  queue_.reset();
  EXPECT_TRUE(sink == counting(kCount));
}

TEST_P(DriverContract, ScratchIsSeparateWithinATaskAndBetweenQueues) {
  const auto other = device_->make_queue({});
  queue_->begin_task({});
  other->begin_task({});
  const std::array blocks{queue_->scratch(400), queue_->scratch(400), other->scratch(400)};
  for (std::uint32_t i = 0; i < blocks.size(); ++i) {
    queue_->copy({.direction = Direction::on_device, .to = blocks.at(i), .from = upload(Words(100, i)), .width = 400});
  }
  for (std::uint32_t i = 0; i < blocks.size(); ++i)
    EXPECT_EQ(download<std::uint32_t>(blocks.at(i), 100), Words(100, i));
}

TEST_P(DriverContract, TheNextTaskGetsTheSameScratchAgain) {
  queue_->begin_task({});
  const Address first = queue_->scratch(1000);
  queue_->begin_task({});
  EXPECT_EQ(queue_->scratch(900).base, first.base);
}

TEST_P(DriverContract, MoreThanTheDeviceHasIsRefusedAndTheDeviceGoesOn) {
  EXPECT_EQ(device_->allocate(device_->info().memory_bytes + 1), nullptr);
  EXPECT_EQ(device_->allocate(SIZE_MAX), nullptr);
  EXPECT_THROW((void)queue_->scratch(SIZE_MAX), ResourceError);
  EXPECT_NE(allocate(0).base, nullptr);
  EXPECT_EQ(download<std::uint32_t>(upload(counting(5)), 5), counting(5));
}

TEST_P(DriverContract, ThreadsShareADevice) {
  const auto round_trips = [&](std::uint32_t first) {
    const auto queue = device_->make_queue({});
    for (std::size_t count = 1; count < 3000; count += 100) {
      Words source = counting(count, first);
      Words sink(count);
      void* base = device_->allocate(count * 4);
      queue->copy({.direction = Direction::to_device, .to = {base}, .from = {source.data()}, .width = count * 4});
      queue->copy({.direction = Direction::to_host, .to = {sink.data()}, .from = {base}, .width = count * 4});
      finish(*queue);
      device_->release(base, count * 4);
      EXPECT_EQ(sink, source);
    }
  };
  const std::array threads{std::jthread(round_trips, 0), std::jthread(round_trips, 10'000),
                           std::jthread(round_trips, 20'000)};
}

}  // namespace smlease::testing
