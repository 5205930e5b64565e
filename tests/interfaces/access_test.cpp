#include "interfaces/rig.hpp"

#include <gmock/gmock.h>

#include <set>

namespace smlease::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Accesses = Rig;

template <class T>
Reducer<Variable<T>> sum(bool reproducible = false) {
  return {[](VariableView<T> x) { *x = 0; }, [](VariableView<T> x, VariableView<const T> y) { *x += *y; },
          reproducible};
}

void look(VectorView<const int> /*x*/) {}

TEST_F(Accesses, ReadersShareCopiesAndAWriterMakesThemStale) {
  std::vector values = counting(2);
  const auto x = runtime_.vector(std::span{values});
  for (int round = 0; round < 2; ++round) {
    for (const Context& context : everywhere()) run(context, look, read(x)).wait();
  }
  EXPECT_EQ(counters().to_devices.count, 2U);
  run(gpu_, increment, read_write(x));
  run(opencl_, [](VectorView<const int> view) { EXPECT_EQ(view[1], 2); }, read(x)).wait();
  EXPECT_EQ(counters().to_devices.count, 3U);
  EXPECT_EQ(counters().to_host.count, 1U);
}

TEST_F(Accesses, WritingFetchesNothing) {
  std::vector values = counting(2);
  const auto x = runtime_.vector(std::span{values});
  for (const Context& context : {gpu_, opencl_, cpu_}) run(context, fill_with(3), write(x));
  EXPECT_THAT(contents(x), Each(3));
  EXPECT_EQ(counters().to_devices.count + counters().to_host.count, 0U);
}

TEST_F(Accesses, AHoldOnTheHostKeepsConflictingTasksWaiting) {
  const auto x = runtime_.vector<int>(2);
  auto view = acquire(write(x));
  const Task task = run(gpu_, increment, read_write(x));
  EXPECT_FALSE(task.wait_for(kMoment));
  std::ranges::fill(view, 1);
  view.release();
  EXPECT_THAT(contents(x), Each(2));
}

TEST_F(Accesses, TryAcquireGivesNothingWhileAConflictingTaskIsUnfinished) {
  const auto x = runtime_.vector<int>(1);
  Gate gate;
  run(gpu_, fill_with(4), write(x)).wait();
  const Task reader = run(cpu_, [&](VectorView<const int>) { gate.pass(); }, read(x));
  EXPECT_FALSE(try_acquire(write(x)));
  EXPECT_EQ(try_acquire(read(x)).value()[0], 4);
  gate.open();
  reader.wait();
  EXPECT_TRUE(try_acquire(read_write(x)));
}

TEST_F(Accesses, AnAcquireBehindTheThreadsOwnIsRefusedAndChangesNothing) {
  std::vector values{1, 2};
  const auto x = runtime_.vector(std::span{values}, "x");
  const auto y = runtime_.vector<int>(1);
  const auto parts = split(x, blocks(2));
  const auto refusal = [](auto access) { return message_of<UsageError>([&] { static_cast<void>(acquire(access)); }); };
  run(gpu_, increment, read_write(parts[1]));
  {
    const auto held = acquire(read_write(parts[0]));
    run(gpu_, [](VectorView<const int> from, VectorView<int> to) { to[0] = from[0]; }, read(parts[0]), write(y));
    for (const std::string& message : {refusal(read(parts[0])), refusal(write(x)), refusal(read(y))}) {
      EXPECT_THAT(message, AllOf(HasSubstr("never end"), HasSubstr("part 0 of handle 'x'")));
    }
    held[0] = 7;
  }
  EXPECT_THAT(contents(x), ElementsAre(7, 3));
  EXPECT_THAT(contents(y), ElementsAre(7));
}

TEST_F(Accesses, AnAcquireWaitsForTasksBesideTheThreadsOwnAndForAViewThatWasMovedAway) {
  const auto x = runtime_.vector<int>(1);
  const auto unrelated = acquire(write(runtime_.vector<int>(1)));
  auto view = acquire(write(x));
  const std::jthread other([moved = std::move(view)]() mutable {
    std::this_thread::sleep_for(kMoment);
    moved[0] = 4;
    moved.release();
  });
  run(cpu_, increment, read_write(x));
  EXPECT_THAT(contents(x), ElementsAre(5));
}

TEST_F(Accesses, AWaitOnTheRuntimeCoversCallbacksTheirTasksAndTheirErrors) {
  const auto x = runtime_.vector<int>(1);
  int seen = 0;
  run(gpu_, fill_with(3), write(x));
  acquire(read(x), [&](VectorView<const int> view) {
    std::this_thread::sleep_for(kMoment);
    cpu_.submit(call(), [&seen, value = view[0]] { seen = value; });
  });
  runtime_.wait();
  EXPECT_EQ(seen, 3);
  acquire(read(x), [](VectorView<const int>) { throw Error("no luck"); });
  EXPECT_THAT(message_of<TaskError>([&] { runtime_.wait(); }), HasSubstr("no luck"));
  EXPECT_NO_THROW(runtime_.wait());
}

TEST_F(Accesses, ACallbackRunsInItsTurn) {
  std::vector values{1};
  {
    const auto x = runtime_.vector(std::span{values});
    run(gpu_, increment, read_write(x));
    acquire(read_write(x), [](VectorView<int> view) { view[0] *= 10; });
    run(opencl_, increment, read_write(x));
    acquire(read_write(x), [](VectorView<int> view) { view[0] *= 2; });
  }
  EXPECT_EQ(values[0], 42);
}

TEST_F(Accesses, ACallbackThatThrowsIsReportedAndSpoilsWhatItWrites) {
  const auto x = runtime_.vector<int>(1);
  std::string reported;
  acquire(
      write(x), [](VectorView<int>) { throw Error("no luck"); },
      [&](const auto& error) { reported = describe(error); });
  EXPECT_THAT(message_of<TaskError>([&] { contents(x); }), HasSubstr("no luck"));
  EXPECT_EQ(reported, "no luck");
}

TEST_F(Accesses, APrefetchSavesTheTaskItsCopy) {
  std::vector values = counting(8);
  const auto x = runtime_.vector(std::span{values});
  prefetch(x, runtime_.gpu_memory());
  ASSERT_TRUE(eventually([&] { return fake_gpu().counts().copies == 1; }));
  run(gpu_, [](VectorView<const int> view) { EXPECT_EQ(view[7], 7); }, read(x)).wait();
  EXPECT_EQ(counters().to_devices.count, 1U);
}

TEST_F(Accesses, APrefetchCannotOverwriteWhatIsWrittenAfterAnInvalidation) {
  std::vector values = counting(kMiB);
  const auto x = runtime_.vector(std::span{values});
  for (const Context& writer : everywhere()) {
    run(cpu_, fill_with(1), write(x));
    prefetch(x, runtime_.gpu_memory());
    invalidate(x);
    run(writer, fill_with(7), write(x));
    run(gpu_, [](VectorView<const int> view) { EXPECT_EQ(std::ranges::count(view, 7), kMiB); }, read(x)).wait();
  }
}

TEST_F(Accesses, ReadingWhatIsNotWrittenIsTheSameErrorEverywhere) {
  std::set<std::string> messages;
  for (int variant = 0; variant < 4; ++variant) {
    int value = 1;
    const auto x = runtime_.handle<Variable<int>>(Variable<int>::layout(variant < 2 ? &value : nullptr), "x");
    if (variant < 2) invalidate(x);
    if (variant % 2 == 0) set_reducer(x, sum<int>());
    messages.insert(message_of<UsageError>([&] { static_cast<void>(acquire(read(x))); }));
    for (const Context& context : everywhere()) {
      run(context, [](VariableView<const int>) { ADD_FAILURE(); }, read(x));
      try {
        context.wait();
        ADD_FAILURE();
      } catch (const TaskError& error) {
        messages.insert(describe(error.cause()));
      }
    }
  }
  EXPECT_THAT(messages, ElementsAre(AllOf(HasSubstr("handle 'x'"), HasSubstr("not been written"))));
}

TEST_F(Accesses, ATokenOrdersTasks) {
  const Token token = runtime_.token();
  std::vector<int> order;
  for (int i = 0; i < 1000; ++i)
    run(everywhere().at(i / 7 % 3), [&, i](TokenView) { order.push_back(i); }, read_write(token));
  runtime_.wait();
  EXPECT_EQ(order, counting(1000));
  EXPECT_EQ(fake_gpu().counts().allocations, 0U);
}

TEST_F(Accesses, ATaskFollowsThoseItNamesOnAnyDevice) {
  std::atomic<bool> first_ran = false;
  fake_gpu().hold();
  const Task first = gpu_.submit(marked(), [&](const SmSet&) { first_ran = true; });
  const Task second = cpu_.submit({.after = {first}}, call(), [&] { EXPECT_TRUE(first_ran); });
  EXPECT_FALSE(second.wait_for(kMoment));
  fake_gpu().resume();
  second.wait();
}

TEST_F(Accesses, TasksWithOneScratchHandleRunTogetherInMemoryOfTheirOwn) {
  std::vector values{5};
  const auto x = runtime_.vector(std::span{values});
  Gate gate;
  const Codelet use{"use", on_cpu([&](CpuTask&, int mark, VectorView<int> room) {
                      room[0] = mark;
                      gate.pass();
                      EXPECT_EQ(room[0], mark);
                    })};
  for (const int mark : {1, 2}) cpu_.submit(use, mark, scratch(x));
  EXPECT_TRUE(gate.reached(2));
  gate.open();
  for (int i = 0; i < 20; ++i) run(gpu_, fill_with(9), scratch(x)).wait();
  runtime_.wait();
  EXPECT_EQ(fake_gpu().counts().allocations, 1U);
  EXPECT_EQ(fake_gpu().counts().copies, 0U);
  EXPECT_THAT(contents(x), ElementsAre(5));
}

TEST_F(Accesses, CommutingTasksStayBetweenTheirNeighboursAndNeverOverlap) {
  const auto x = runtime_.variable<int>();
  std::atomic<int> inside = 0;
  run(cpu_, [](VariableView<int> view) { std::this_thread::sleep_for(kMoment), *view = 10; }, write(x));
  const auto add_one = [&](VariableView<int> view) {
    EXPECT_EQ(++inside, 1);
    std::this_thread::sleep_for(1ms);
    ++*view;
    --inside;
  };
  for (int i = 0; i < 8; ++i) run(everywhere().at(i % 4 % 3), add_one, commute(x));
  run(gpu_, [](VariableView<int> view) { *view *= 2; }, read_write(x));
  EXPECT_EQ(*acquire(read(x)), 36);
}

TEST_F(Accesses, ACommutingTaskOvertakesOneThatIsNotReady) {
  std::vector values{0};
  const auto x = runtime_.vector(std::span{values});
  const Token late = runtime_.token();
  auto hold = acquire(write(late));
  run(cpu_, [](VectorView<int> view, TokenView) { view[0] *= 10; }, commute(x), read(late));
  EXPECT_TRUE(run(gpu_, increment, commute(x)).wait_for(kPatience));
  hold.release();
  EXPECT_THAT(contents(x), ElementsAre(10));
}

TEST_F(Accesses, TasksThatCommuteOnPairsOfHandlesAllFinish) {
  std::vector<int> values(3);
  const auto parts = split(runtime_.vector(std::span{values}), blocks(3));
  const auto both = [](VectorView<int> a, VectorView<int> b) { increment(a), increment(b); };
  for (int i = 0; i < 300; ++i)
    run(everywhere().at(i / 5 % 3), both, commute(parts[i % 3]), commute(parts[(i + 1) % 3]));
  for (const auto& part : parts) EXPECT_THAT(contents(part), ElementsAre(200));
}

TEST_F(Accesses, ReducingTasksRunTogetherAndAddToTheContents) {
  int value = 1000;
  const auto x = runtime_.variable(value);
  set_reducer(x, sum<int>());
  Gate gate;
  for (int i = 0; i < 2; ++i) run(cpu_, [&](VariableView<int> partial) { gate.pass(), ++*partial; }, reduce(x));
  EXPECT_TRUE(gate.reached(2));
  gate.open();
  for (int i = 0; i < 90; ++i) run(everywhere().at(i % 3), [](VariableView<int> partial) { *partial += 2; }, reduce(x));
  EXPECT_EQ(*acquire(read(x)), 1182);
}

TEST_F(Accesses, AReproducibleReductionEqualsTheSerialSumBitForBit) {
  const auto x = runtime_.variable<float>();
  set_reducer(x, sum<float>(true));
  float serial = 0;
  for (int i = 0; i < 300; ++i) {
    const float term = (i % 2 == 0 ? 1e7F : -1e7F) / static_cast<float>(1 + i % 11);
    serial += term;
    run(everywhere().at(i % 3), [term](VariableView<float> partial) { *partial += term; }, reduce(x));
  }
  EXPECT_EQ(*acquire(read(x)), serial);
}

TEST_F(Accesses, AFailedShareSpoilsTheReduction) {
  for (const bool reproducible : {false, true}) {
    const auto x = runtime_.variable<int>();
    set_reducer(x, sum<int>(reproducible));
    run(cpu_, [](VariableView<int>) { throw Error("no luck"); }, reduce(x));
    EXPECT_THROW(cpu_.wait(), TaskError);
    run(cpu_, [](VariableView<int> partial) { ++*partial; }, reduce(x)).wait();
    EXPECT_THAT(message_of<TaskError>([&] { static_cast<void>(acquire(read(x))); }), HasSubstr("no luck"));
  }
}

TEST_F(Accesses, MisuseIsRefusedAtSubmission) {
  const auto x = runtime_.variable<int>();
  const int constant = 1;
  const auto fixed = runtime_.variable(constant);
  const auto refusal = [&](const std::vector<Access>& accesses) {
    return message_of<UsageError>([&] { cpu_.submit_any(anywhere({}), accesses); });
  };
  EXPECT_THAT(refusal({reduce(x)}), HasSubstr("no reducer"));
  set_reducer(x, sum<int>());
  EXPECT_THROW(set_reducer(x, sum<int>()), UsageError);
  EXPECT_THAT(refusal({reduce(x), read(x)}), HasSubstr("also use it"));
  EXPECT_THAT(refusal({{fixed.data().get(), Mode::write}}), HasSubstr("only be read"));
  EXPECT_THROW(invalidate(fixed), UsageError);
}

}  // namespace
}  // namespace smlease::testing
