#include "interfaces/rig.hpp"

#include <gmock/gmock.h>

namespace smlease::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Layouts = Rig;

TEST_F(Layouts, AVariableComesHomeWhenItsLastHandleGoes) {
  for (const Context& context : everywhere()) {
    int value = 42;
    std::optional copy = runtime_.variable(value);
    run(context, [](VariableView<int> x) { *x = -*x; }, read_write(Variable<int>(*copy)));
    copy.reset();
    EXPECT_EQ(value, -42);
  }
}

TEST_F(Layouts, AHandleWhoseLastCopyATaskHoldsStillComesHome) {
  std::vector values = counting(3);
  Gate gate;
  {
    const auto x = runtime_.vector(std::span{values});
    run(gpu_, increment, read_write(x));
    cpu_.submit(call(), [x, &gate] { gate.pass(); });
  }
  gate.open();
  runtime_.wait();
  EXPECT_EQ(runtime_.gpu_memory().use().used, 0U);
  EXPECT_THAT(values, ElementsAre(1, 2, 3));
}

TEST_F(Layouts, AMatrixIsPackedOnDevicesAndKeepsItsPadding) {
  std::vector values{1, 2, -1, 3, 4, -1};
  std::vector<std::size_t> lds;
  const auto twice = [&](MatrixView<int> m) {
    lds.push_back(m.ld());
    for (int k = 0; k < 4; ++k) m(k % 2, k / 2) *= 2;
  };
  {
    const auto matrix = runtime_.matrix(values.data(), 2, 2, 3);
    for (const Context& context : everywhere()) run(context, twice, read_write(matrix));
  }
  EXPECT_THAT(values, ElementsAre(8, 16, -1, 24, 32, -1));
  EXPECT_THAT(lds, ElementsAre(3, 2, 2));
}

TEST_F(Layouts, AnArrayMayHaveGapsAlongEveryAxisInAnyOrder) {
  std::vector<int> values(200, -1);
  std::vector expected = values;
  const auto each = [](auto visit) {
    for (int k = 0; k < 24; ++k) visit(k % 2, k / 2 % 3, k / 6);
  };
  each([&](int i, int j, int k) { expected[i * 11 + j * 50 + k * 2] = -1 + 3 * (100 * i + 10 * j + k); });
  {
    const auto array = runtime_.array(values.data(), {2, 3, 4}, {11, 50, 2});
    const auto add = [&](ArrayView<int> a) { each([&](int i, int j, int k) { a(i, j, k) += 100 * i + 10 * j + k; }); };
    for (const Context& context : everywhere()) run(context, add, read_write(array));
  }
  EXPECT_EQ(values, expected);
}

TEST_F(Layouts, ADenseArrayMovesInOneCopy) {
  std::vector values = counting(24);
  const auto array = runtime_.array(values.data(), {2, 3, 4});
  run(gpu_, [](ArrayView<const int> a) { EXPECT_EQ(a(1, 2, 1), 21); }, read(array)).wait();
  EXPECT_EQ(fake_gpu().counts().copies, 1U);
}

TEST_F(Layouts, AFixedPatternIsThereForWritingAndNeverComesBack) {
  std::vector values{0, 0, 0};
  const std::vector columns{2, 0, 1};
  const std::vector offsets{0, 1, 1, 3};
  {
    const auto csr = runtime_.csr(3, 3, std::span{values}, std::span{columns}, std::span{offsets});
    run(gpu_, [](CsrView<int> a) { std::ranges::copy(a.columns(), a.values().begin()); }, write(csr));
  }
  EXPECT_EQ(values, columns);
  EXPECT_EQ(counters().to_host.bytes, 3 * sizeof(int));
}

TEST_F(Layouts, ATaskCanBuildASparseMatrix) {
  const auto coo = runtime_.sparse<Coo<int, int>>({.rows = 4, .cols = 4, .entries = 1});
  run(opencl_, [](CooView<int, int> a) { a.values()[0] = 7, a.row_indices()[0] = 3, a.columns()[0] = 2; }, write(coo));
  const auto a = acquire(read(coo));
  EXPECT_THAT((std::array{a.values()[0], a.row_indices()[0], a.columns()[0]}), ElementsAre(7, 3, 2));
}

TEST_F(Layouts, AnyLayoutMayBeEmpty) {
  const std::vector offsets{0, 0, 0};
  const std::span<const int> none;
  const std::vector<Handle> handles{runtime_.token(),
                                    runtime_.vector<int>(0),
                                    runtime_.matrix<int>(0, 5),
                                    runtime_.array<int>({3, 0, 2}),
                                    runtime_.csr(2, 2, std::span<int>(), none, std::span{offsets}),
                                    runtime_.bcsr(4, 0, 2, 2, std::span<int>(), none, std::span{offsets}),
                                    runtime_.coo(0, 0, std::span<int>(), none, none)};
  std::vector<Access> accesses;
  accesses.reserve(handles.size());
  for (const Handle& handle : handles) accesses.push_back(read_write(handle));
  std::atomic<int> ran = 0;
  for (const Context& context : everywhere()) context.submit_any(anywhere([&](const auto&) { ++ran; }), accesses);
  runtime_.wait();
  EXPECT_EQ(ran, 3);
}

TEST_F(Layouts, AHandleOverDeviceMemoryIsUsedInPlaceAndGoesBackThere) {
  auto* const home = static_cast<int*>(fake_gpu().allocate(2 * sizeof(int)));
  {
    const auto x = runtime_.gpu_memory().vector(std::span(home, 2));
    run(gpu_, fill_with(5), write(x));
    run(gpu_, [&](VectorView<const int> view) { EXPECT_EQ(view.data(), home); }, read(x));
    run(cpu_, increment, read_write(x));
  }
  EXPECT_THAT(std::vector(home, home + 2), Each(6));
  EXPECT_EQ(runtime_.gpu_memory().use().peak, 0U);
  fake_gpu().release(home, 2 * sizeof(int));
}

TEST_F(Layouts, BadMeasuresAreRefusedWithTheirCause) {
  std::vector values = counting(4);
  const auto refusal = [](const auto& make) { return message_of<UsageError>([&] { static_cast<void>(make()); }); };
  const auto csr = [&](const std::vector<int>& columns, const std::vector<int>& offsets) {
    return refusal(
        [&] { return runtime_.csr(2, 2, std::span{values}.first(2), std::span{columns}, std::span{offsets}); });
  };
  EXPECT_THAT(refusal([&] { return runtime_.matrix(values.data(), 2, 2, 1); }), HasSubstr("leading dimension"));
  EXPECT_THAT(refusal([&] { return runtime_.matrix<int>(SIZE_MAX / 8, 4); }), HasSubstr("address"));
  EXPECT_THAT(refusal([&] { return runtime_.array(values.data(), {2, 2}, {1, 1}); }), HasSubstr("overlap"));
  EXPECT_THAT(refusal([&] { return runtime_.array(values.data(), {2, 2}, {0, 1}); }), HasSubstr("overlap"));
  EXPECT_THAT(refusal([&] { return runtime_.array<int>(Registry::Sizes(9, 1)); }), HasSubstr("at most 8"));
  EXPECT_THAT(refusal([&] { return runtime_.sparse<Bcsr<int, int>>({5, 4, 1, 2, 2}); }), HasSubstr("do not divide"));
  EXPECT_THAT(refusal([&] { return runtime_.sparse<Csr<int, short>>({9, 9, 32768}); }), HasSubstr("end at 32767"));
  EXPECT_THAT(refusal([&] { return runtime_.sparse<Coo<int, short>>({32769, 9, 1}); }), HasSubstr("last row is 32768"));
  EXPECT_THAT(refusal([&] { return runtime_.matrix(values.data(), 1, 2, SIZE_MAX / 16); }), HasSubstr("address"));
  EXPECT_THAT(refusal([&] { return runtime_.gpu_memory(1); }), HasSubstr("no cuda device 1"));
  EXPECT_THAT(csr({0, 2}, {0, 1, 2}), HasSubstr("column out of range or order: 2 at position 1"));
  EXPECT_THAT(csr({0, 1}, {0, 3, 2}), HasSubstr("row offset"));
  EXPECT_THAT(csr({0, 1}, {0, 2}), HasSubstr("needs 3 row offsets"));
}

struct Point {
  int x;
  int y;
};
using Points = Multiformat<Vector<Point>, Matrix<int>>;

Points points_over(const Runtime& runtime, std::span<Point> points) {
  return runtime.multiformat<Vector<Point>, Matrix<int>>(
      {.host = Vector<Point>::layout(points.data(), points.size()),
       .device = Matrix<int>::layout(nullptr, points.size(), 2, points.size()),
       .to_device =
           [](VectorView<const Point> from, MatrixView<int> to) {
             for (std::size_t i = 0; i < from.size(); ++i) to(i, 0) = from[i].x, to(i, 1) = from[i].y;
           },
       .to_host =
           [](MatrixView<const int> from, VectorView<Point> to) {
             for (std::size_t i = 0; i < to.size(); ++i) to[i] = {from(i, 0), from(i, 1)};
           }});
}

void add_y_to_x(Points::ConstView from, Points::View to) {
  for (std::size_t i = 0; i < to.device().rows(); ++i) to.device()(i, 0) += from.device()(i, 1);
}

TEST_F(Layouts, AMultiformatHandlePassedTwiceIsConvertedOnceEachWayUnderEveryPolicy) {
  for (const std::string& policy : policy_names()) {
    const DataCounters before = counters();
    std::array<Point, 2> points{{{1, 10}, {2, 20}}};
    {
      const Points handle = points_over(runtime_, points);
      run(runtime_.context({.sms = 8, .policy = policy}), add_y_to_x, read(handle), read_write(handle));
    }
    EXPECT_THAT((std::array{points[0].x, points[1].x, points[1].y}), ElementsAre(11, 22, 20)) << policy;
    EXPECT_EQ(counters().conversions_to_device - before.conversions_to_device, 1U) << policy;
    EXPECT_EQ(counters().conversions_to_host - before.conversions_to_host, 1U) << policy;
  }
}

TEST_F(Layouts, MovingBetweenDevicesAndEvictionConvertNothing) {
  std::array<Point, 2> points{{{1, 10}, {2, 20}}};
  const Points handle = points_over(runtime_, points);
  runtime_.gpu_memory().set_cap(handle.bytes());
  for (const Context& context : {gpu_, opencl_, gpu_})
    run(context, add_y_to_x, read(handle), read_write(handle)).wait();
  run(gpu_, fill_with(0), write(runtime_.vector<int>(4))).wait();
  EXPECT_EQ(runtime_.gpu_memory().use().evictions, 1U);
  EXPECT_EQ(counters().conversions_to_host, 0U);

  const auto view = acquire(read(handle));
  EXPECT_EQ(view.host()[1].x, 62);
  EXPECT_THROW(static_cast<void>(view.device()), UsageError);
  EXPECT_EQ(counters().conversions_to_device, 1U);
}

}  // namespace
}  // namespace smlease::testing
