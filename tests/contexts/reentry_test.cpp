// Bodies and callbacks that call the runtime.
#include "tasks_fixture.hpp"

#include <smlease/contexts/flow/task_flow.hpp>

#include <gmock/gmock.h>

#include <array>
#include <cfenv>
#include <stdexcept>
#include <vector>

namespace smlease::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST_F(Tasks, CallbacksGetTheErrorAndMaySubmitButNotWait) {
  std::vector<std::string> log;
  const auto on_done = [&](const std::exception_ptr& error) {
    log.push_back(describe(error));
    const Task next = context_.submit(call(), [] { std::this_thread::sleep_for(kMoment); });
    log.push_back(message_of<UsageError>([&] { next.wait(); }));
  };
  context_.submit({.on_done = on_done}, call(), [] { throw std::runtime_error("no"); });
  EXPECT_THROW(context_.wait(), TaskError);
  EXPECT_THAT(log, ElementsAre(HasSubstr("no"), HasSubstr("cannot wait")));
  EXPECT_EQ(context_.stats().finished, 2U);
}

/// It has no move of its own, and nothing to destroy.
struct CallsWhenCopied {
  explicit CallsWhenCopied(const std::function<void()>& function) : action(&function) {}
  CallsWhenCopied(const CallsWhenCopied& other) noexcept : action(other.action) { (*action)(); }
  CallsWhenCopied& operator=(const CallsWhenCopied&) = delete;
  ~CallsWhenCopied() = default;

  const std::function<void()>* action;
};

TEST_F(Tasks, CopyingAValueOrACallbackMaySubmitAndWait) {
  context_.resize({.cpus = 1}).wait();
  std::atomic<int> copies = 0;
  std::atomic<int> bodies = 0;
  const std::function<void()> action = [&] {
    ++copies;
    EXPECT_TRUE(context_.submit([&] { context_.submit({.priority = 1}, [&] { ++bodies; }); }).wait_for(60s));
  };
  const auto submit_both = [&] {
    const CallsWhenCopied value(action);
    context_.submit([&bodies, value] { ++bodies; });
    context_.submit({.on_done = [value](const std::exception_ptr&) {}}, [&] { ++bodies; });
  };
  context_.submit(submit_both).wait();
  submit_both();
  context_.wait();
  EXPECT_EQ(bodies, copies + 4);
}

TEST_F(Tasks, AContextThatClosesWhileAValueIsMovedRefusesTheTask) {
  const auto owned = std::make_shared<int>();
  const std::function<void()> nothing = [] {};
  const std::function<void()> close = [&] { context_.close(); };
  const Codelet codelet{"kept", on_cpu([](CpuTask&, const CallsWhenCopied&, const std::shared_ptr<int>&) {})};
  auto arguments = codelet.sort(CallsWhenCopied(nothing), owned);
  std::get<0>(arguments.values).action = &close;
  detail::TaskFlow* flow = nullptr;
  context_.submit([&] { flow = detail::own_core()->running; }).wait();
  const detail::Submission submission{codelet.state(), {}, &arguments.values, sizeof arguments.values};
  EXPECT_THAT(message_of<UsageError>([&] { static_cast<void>(flow->submit(submission)); }), HasSubstr("is closed"));
  EXPECT_EQ(owned.use_count(), 1);
}

TEST_F(Tasks, TheContextsOfACoreShareItsSpareRecords) {
  constexpr std::size_t kContexts = 16;
  const Context first = runtime_.context({.cpus = 1, .shares = true});
  std::atomic<bool> go = false;
  detail::TaskArena* arena = nullptr;
  std::vector<Context> contexts;
  contexts.reserve(kContexts);
  while (contexts.size() < kContexts)
    contexts.push_back(runtime_.context({.cpus = first.lease().cpus, .shares = true}));
  for (const Context& context : contexts) {
    context.submit([&] {
      EXPECT_TRUE(eventually([&] { return go.load(); }));
      arena = &detail::own_core()->running->arena();
      context.submit([] {});
    });
  }
  go = true;
  for (const Context& context : contexts) context.wait();
  EXPECT_LE(arena->records().slabs().size(), kContexts + 2);  // This thread has taken one for each.
}

TEST_F(Tasks, RecursionWithWaitsEndsOnAnyNumberOfCores) {
  for (const int cpus : {1, 2, 4}) {
    context_.resize({.cpus = cpus}).wait();
    std::function<void(int, long*)> fib = [&](int n, long* out) {
      *out = n;
      if (n < 2) return;
      std::array<long, 2> parts{};
      const Task left = context_.submit(call(), [&] { fib(n - 1, parts.data()); });
      context_.submit(call(), [&] { fib(n - 2, &parts[1]); }).wait();
      left.wait();
      *out = parts[0] + parts[1];
    };
    long result = 0;
    context_.submit(call(), [&] { fib(15, &result); }).wait();
    EXPECT_EQ(result, 610);
  }
}

TEST_F(Tasks, ARecursionIsCountedExactlyWhileAnotherThreadLooksOn) {
  context_.resize({.cpus = 4}).wait();
  std::atomic<std::uint64_t> bodies = 0;
  std::function<void(int)> branch = [&](int height) {
    ++bodies;
    if (height == 0) return;
    const Task left = context_.submit([&] { branch(height - 1); });
    if (height % 4 == 0) std::this_thread::sleep_for(100us);  // So that it is stolen, and the core changes hands.
    context_.submit([&] { branch(height - 1); }).wait();
    left.wait();
  };
  for (const Task root = context_.submit([&] { branch(11); }); !root.done();) {
    static_cast<void>(context_.backlog());
    const ContextStats stats = context_.stats();
    EXPECT_LE(stats.finished, stats.submitted);
  }
  context_.wait();
  EXPECT_EQ(bodies, 4095U);
  EXPECT_EQ(context_.stats().submitted, 4095U);
  EXPECT_EQ(context_.stats().finished, 4095U);
}

TEST_F(Tasks, TheBacklogShowsEveryLevelOfARecursion) {
  context_.resize({.cpus = 1}).wait();
  std::function<void(int)> descend = [&](int left) {
    if (left > 0) return context_.submit([&] { descend(left - 1); }).wait();
    EXPECT_TRUE(eventually([&] {
      return std::ranges::count(context_.backlog(1000).tasks, TaskState::waiting, &UnfinishedTask::state) == 600;
    }));
  };
  context_.submit([&] { descend(600); }).wait();
}

TEST_F(Tasks, ATaskRunsTheChildrenThatItWaitsForOnItsOwnThread) {
  context_.resize({.cpus = 1}).wait();
  context_
      .submit([&] {
        std::fesetround(FE_UPWARD);
        std::vector<Task> children(20);
        for (Task& child : children) {
          child = context_.submit([&, parent = std::this_thread::get_id()] {
            EXPECT_EQ(std::this_thread::get_id(), parent);
            EXPECT_EQ(std::fegetround(), FE_TONEAREST);
            const Backlog backlog = context_.backlog(100);
            EXPECT_EQ(std::ranges::count(backlog.tasks, TaskState::waiting, &UnfinishedTask::state), 1);
          });
        }
        for (const Task& child : children) child.wait();
        EXPECT_THROW(context_.submit([] { throw Error("no"); }).wait(), TaskError);
        EXPECT_EQ(std::fegetround(), FE_UPWARD);
      })
      .wait();
  EXPECT_THROW(context_.wait(), TaskError);
}

TEST_F(Tasks, RecursionMayGoDeeperThanOneThreadsStack) {
  std::function<int(int)> depth = [&](int left) {
    std::array<volatile char, 20'000> room{};
    int below = 0;
    if (left > 0) context_.submit([&] { below = depth(left - 1); }).wait();
    return below + 1 + room.back();
  };
  EXPECT_EQ(depth(600), 601);
}

TEST_F(Tasks, ACallbackMayBeAddedToATaskAtAnyTime) {
  Gate gate;
  std::vector<std::string> log;
  const Task task = context_.submit([&] { gate.pass(), throw Error("late"); });
  const auto note = [&](const std::exception_ptr& error) { log.push_back(describe(error)); };
  runtime_.when_done(task, note);
  gate.open();
  EXPECT_THROW(context_.wait(), TaskError);
  runtime_.when_done(task, note);
  runtime_.when_done({}, [](const auto&) { throw Error("in a callback"); });
  EXPECT_THAT(message_of<TaskError>([&] { runtime_.wait(); }), HasSubstr("in a callback"));
  EXPECT_THAT(log, ElementsAre(HasSubstr("late"), HasSubstr("late")));
  EXPECT_THROW(fake_runtime().when_done(task, note), UsageError);
}

TEST_F(Tasks, ATaskCannotWaitForItsOwnContext) {
  EXPECT_THAT(message_of<TaskError>([&] { context_.submit(call(), [&] { context_.wait(); }).wait(); }),
              HasSubstr("its own context"));
}

TEST_F(Tasks, ATaskMayHoldTheLastCopiesOfItsHandleAndContext) {
  Gate gate;
  std::atomic<bool> closed = false;
  {
    const Context own = runtime_.context({.cpus = 1, .on_close = [&] { closed = true; }});
    const auto x = runtime_.variable<long>();
    const Codelet hold{"hold", on_cpu([own, x, &gate](CpuTask&, VariableView<long>) { gate.pass(); })};
    own.submit(hold, write(x));
  }
  gate.open();
  EXPECT_TRUE(eventually([&] { return closed.load(); }));
}

TEST_F(Tasks, ABodyMayDropTheLastCopyOfItsOwnHandle) {
  long value = 0;
  Gate gate;
  auto x = runtime_.variable(value);
  const Codelet drop{"drop", on_cpu([&](CpuTask&, VariableView<long> view) {
                       gate.pass();
                       x = {};
                       *view = 1;
                     })};
  const Task task = context_.submit(drop, write(x));
  gate.open();
  ASSERT_TRUE(task.wait_for(kPatience));
  EXPECT_EQ(value, 1);
}

}  // namespace
}  // namespace smlease::testing
