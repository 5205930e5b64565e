// What happens when programs end untidily, and when the user's own code throws.
#include "support/tasks.hpp"

#include <smlease/contexts/policies/ready_queue.hpp>

#include <gmock/gmock.h>

#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

namespace smlease::testing {
namespace {

using ::testing::HasSubstr;

[[noreturn]] void give_up() { throw std::runtime_error("out of cheese"); }

std::string error_of(const Task& task) {
  return message_of<TaskError>([&] { static_cast<void>(task.wait_for(kPatience)); });
}

class Robustness : public ::testing::Test {
 protected:
  Hardware hardware_ = fake_hardware({.cores = 4, .gpus = 1});
  FakeDevice& gpu_ = as_fake(*hardware_.gpus.front());
  Runtime runtime_ = Runtime::on(hardware_);
};

TEST_F(Robustness, UnwindingPastAHandleCancelsOnlyTheParkedTasksInItsWay) {
  const Context empty = runtime_.context({.name = "empty"});
  const Context working = runtime_.context({.cpus = 1});
  const Task unrelated = empty.submit(call(), [] {});
  Task last;
  long value = 0;
  const auto program = [&] {
    const auto x = runtime_.variable(value);
    const Task first = empty.submit(call(), [] {});
    working.submit(affine(), 1L, 5L, read_write(x));
    working.submit({.after = {first}}, affine(), 1L, 1L, read_write(x));
    for (int i = 0; i < 5000; ++i) last = empty.submit(affine(), 1L, 1L, read_write(x));
    give_up();
  };
  EXPECT_EQ(message_of<std::runtime_error>(program), "out of cheese");
  EXPECT_EQ(value, 5);
  EXPECT_THAT(error_of(last), HasSubstr("cancelled"));
  EXPECT_FALSE(unrelated.done());
  empty.resize({.cpus = 1});
  EXPECT_TRUE(unrelated.wait_for(kPatience));
}

TEST_F(Robustness, UnwindingPastAHandleCancelsAParkedKernel) {
  const Context context = runtime_.context({.sms = 8});
  const Codelet launch{"launch", on_cuda([](CudaTask& t, VariableView<long>) {
                         as_fake(t.queue()).enqueue_marked([](const SmSet&) {});
                       })};
  Task task;
  const auto program = [&] {
    const auto x = runtime_.variable<long>();
    gpu_.hold();
    task = context.submit(launch, write(x));
    EXPECT_TRUE(eventually([&] { return gpu_.counts().launches == 1; }));
    context.resize({.sms = 0}).wait();
    gpu_.resume();
    give_up();
  };
  EXPECT_EQ(message_of<std::runtime_error>(program), "out of cheese");
  EXPECT_THAT(error_of(task), HasSubstr("cancelled"));
}

TEST_F(Robustness, UnwindingPastAContextCancelsWhatItsTasksWaitForElsewhere) {
  const Context empty = runtime_.context({});
  Task second;
  const auto program = [&] {
    const Context working = runtime_.context({.cpus = 1});
    second = working.submit({.after = {empty.submit(call(), [] {})}}, call(), [] {});
    give_up();
  };
  EXPECT_EQ(message_of<std::runtime_error>(program), "out of cheese");
  EXPECT_THAT(error_of(second), HasSubstr("cancelled"));
}

TEST_F(Robustness, FailuresAreKeptOnlyForThoseWhoCanAsk) {
  constexpr int kFailures = 20000;
  const Context context = runtime_.context({.cpus = 2});
  const Context later = runtime_.context({});
  const auto witness = std::make_shared<int>();
  const Task kept = context.submit(call(), give_up);
  const Context other = runtime_.context({.cpus = 1});
  const Task follower = later.submit({.after = {other.submit(call(), give_up)}}, call(), [] {});
  for (int i = 0; i < 1000; ++i) other.submit(call(), [] {});
  for (int i = 0; i < kFailures; ++i) context.submit(call(), [&] { throw std::shared_ptr(witness); });
  EXPECT_THROW(context.wait(), TaskError);

  EXPECT_LT(witness.use_count(), kFailures / 4);
  EXPECT_THAT(error_of(kept), HasSubstr("out of cheese"));
  later.resize({.cpus = 1});
  EXPECT_THAT(error_of(follower), HasSubstr("out of cheese"));
}

TEST_F(Robustness, AContextThatATaskMadeIsDrainedWhenItGoes) {
  std::atomic<bool> ran = false;
  runtime_.context({.cpus = 1}).run([&] {
    runtime_.context({.cpus = 3}).submit(call(), [&] {
      std::this_thread::sleep_for(kMoment);
      ran = true;
    });
    EXPECT_TRUE(ran);
    EXPECT_EQ(runtime_.context({.cpus = all}).lease().cpus.size(), 3);
  });
  runtime_.wait();
}

TEST_F(Robustness, AWaitOnTheRuntimeCoversTheEndOfAContextThatATaskDropped) {
  std::atomic<bool> closed = false;
  Gate gate;
  {
    const auto hook = [&] { runtime_.wait(), std::this_thread::sleep_for(kMoment), closed = true; };
    const Context parent = runtime_.context({.cpus = all});
    const Context context = parent.context({.cpus = 1, .on_close = hook});
    context.submit(call(), [&, context] { gate.pass(); });
  }
  gate.open();
  runtime_.wait();
  EXPECT_TRUE(closed);
  EXPECT_EQ(runtime_.context({.cpus = all}).lease().cpus.size(), 4);
}

TEST_F(Robustness, AClosedContextsErrorIsThrownOnceAndHidesNoOther) {
  const Context context = runtime_.context({.cpus = 1});
  context.submit(call(), give_up);
  context.close();
  EXPECT_THROW(context.wait(), TaskError);
  runtime_.context({.cpus = 1}).submit(call(), [] { throw std::runtime_error("out of wine"); });
  EXPECT_THAT(message_of<TaskError>([&] { runtime_.wait(); }), HasSubstr("out of wine"));
  EXPECT_NO_THROW(runtime_.wait());
}

TEST_F(Robustness, MemoryPassesToANewHandleWhenTheOneThatATaskDroppedHasEnded) {
  const Context context = runtime_.context({.cpus = 1});
  const Context empty = runtime_.context({});
  long value = 0;
  auto first = runtime_.variable(value);
  const Task parked = empty.submit(affine(), 1L, 7L, read_write(first));
  context.submit(call(), [last = std::move(first)] {}).wait();
  const std::jthread rescuer([&] {
    std::this_thread::sleep_for(kMoment);
    empty.resize({.cpus = 1});
  });
  EXPECT_EQ(*acquire(read(runtime_.variable(value))), 7);
}

TEST_F(Robustness, ATaskCannotTakeOverTheMemoryOfAHandleThatItUses) {
  const Context context = runtime_.context({.cpus = 1});
  long value = 0;
  auto first = runtime_.variable(value);
  Gate gate;
  const Codelet replace{"replace", on_cpu([&](CpuTask&, VariableView<long>) {
                          gate.pass();
                          first = {};
                          first = runtime_.variable(value);
                        })};
  const Task task = context.submit(replace, read_write(first));
  gate.open();
  EXPECT_THAT(error_of(task), HasSubstr("would never end"));
  EXPECT_THROW(runtime_.wait(), TaskError);
}

TEST_F(Robustness, AContextNestedWhileItsParentClosesIsClosedToo) {
  const Context parent = runtime_.context({.cpus = 2});
  std::atomic<bool> closing = false;
  const Context early = parent.context({.on_close = [&] { closing = true; }});
  Context late;
  parent.submit(call(), [&] {
    eventually([&] { return closing.load(); });
    late = parent.context({.cpus = 1});
  });
  parent.close();
  EXPECT_TRUE(late.lease().cpus.empty());
  EXPECT_THROW(late.submit(call(), [] {}), UsageError);
}

TEST_F(Robustness, ATaskCannotCloseAContextAroundItsOwn) {
  const Context parent = runtime_.context({.cpus = 2});
  const Context child = parent.context({.cpus = 1});
  EXPECT_THROW(child.run([&] { parent.close(); }), UsageError);
  child.resize({.cpus = 0});
  const Task parked = child.submit(call(), [] {});
  EXPECT_FALSE(parked.wait_for(kMoment));
  child.resize({.cpus = 1});
}

TEST_F(Robustness, ACloseHookMayCloseAgainAndThrow) {
  int calls = 0;
  Context parent;
  const auto hook = [&] {
    ++calls;
    parent.close();
    give_up();
  };
  parent = runtime_.context({.cpus = 2});
  const Context child = parent.context({.cpus = 1, .on_close = hook});
  EXPECT_EQ(message_of<std::runtime_error>([&] { parent.close(); }), "out of cheese");
  EXPECT_NO_THROW(child.close());
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(runtime_.context({.cpus = all}).lease().cpus.size(), 4);
}

TEST_F(Robustness, AResizeThatADeviceRefusesChangesNothing) {
  const Context context = runtime_.context({.cpus = 1});
  gpu_.fault();
  EXPECT_THROW(context.resize({.cpus = 3, .sms = 8}), DeviceError);
  EXPECT_EQ(context.lease().cpus.size(), 1);
  EXPECT_EQ(runtime_.context({.cpus = 3}).run([] { return 7; }), 7);
}

TEST_F(Robustness, AValueThatCannotBeStoredLeavesNothingBehind) {
  // Its copies fail from the one that goes into the task.
  struct Brittle {
    explicit Brittle(int& copies) : left(&copies) {}
    Brittle(const Brittle& other) : left(other.left) {
      if (--*left < 0) give_up();
    }
    Brittle& operator=(const Brittle&) = delete;
    int* left;
  };
  const Codelet takes{"takes", on_cpu([](CpuTask&, const Brittle&, const std::string&) {})};
  const Context context = runtime_.context({.cpus = 1});
  const auto witness = std::make_shared<int>();
  int copies = 0;
  const auto submit = [&] {
    context.submit({.on_done = [witness](const std::exception_ptr&) {}}, takes, Brittle(copies), "text");
  };
  for (int allowed = 0; copies = allowed, message_of<std::runtime_error>(submit) == "out of cheese"; ++allowed) {
    EXPECT_EQ(witness.use_count(), 1);
  }
  EXPECT_TRUE(context.wait_for(kPatience));
}

enum class Fault : std::uint8_t { factory, no_policy, push, pop, repeats };

class FaultyPolicy final : public Policy {
 public:
  explicit FaultyPolicy(Fault fault) : fault_(fault) {
    if (fault == Fault::factory) give_up();
  }
  void push(ReadyTask task) override {
    if (fault_ == Fault::push && ++calls_ == 3) give_up();
    queue_.push(task);
  }
  std::optional<ReadyTask> pop(const Worker& worker) override {
    if (fault_ == Fault::pop && ++calls_ == 3) give_up();
    if (fault_ != Fault::repeats || !last_) last_ = queue_.pop(worker);
    return last_;
  }

 private:
  Fault fault_;
  int calls_ = 0;
  ReadyQueue queue_;
  std::optional<ReadyTask> last_;
};

class PolicyFaults : public Robustness, public ::testing::WithParamInterface<Fault> {};

TEST_P(PolicyFaults, AreReportedAndLoseNoTask) {
  const auto factory = [](const std::vector<Worker>&) {
    return GetParam() == Fault::no_policy ? nullptr : std::make_unique<FaultyPolicy>(GetParam());
  };
  const Context context = runtime_.context({.policy = factory});
  std::atomic<int> count = 0;
  for (int i = 0; i < 100; ++i) context.submit(call(), [&] { ++count; });
  context.resize({.cpus = 2});
  EXPECT_THAT(message_of<TaskError>([&] { static_cast<void>(context.wait_for(kPatience)); }), HasSubstr("policy"));
  EXPECT_EQ(count, 100);
}

INSTANTIATE_TEST_SUITE_P(Robustness, PolicyFaults,
                         ::testing::Values(Fault::factory, Fault::no_policy, Fault::push, Fault::pop, Fault::repeats));

TEST_F(Robustness, APolicyThatCallsTheRuntimeGetsAnError) {
  class Meddler final : public Policy {
   public:
    explicit Meddler(Action action) : action_(std::move(action)) {}
    void push(ReadyTask /*task*/) override { action_(); }
    std::optional<ReadyTask> pop(const Worker& /*worker*/) override { return std::nullopt; }

   private:
    Action action_;
  };
  Context context;
  const Token token = runtime_.token();
  const std::vector<Action> actions{
      [&] { context.submit(call(), [] {}); },         [&] { static_cast<void>(context.workers()); },
      [&] { context.resize({.cpus = 2}); },           [&] { static_cast<void>(runtime_.context({})); },
      [&] { static_cast<void>(runtime_.backlog()); }, [&] { static_cast<void>(try_acquire(read(token))); }};
  for (const Action& action : actions) {
    context =
        runtime_.context({.cpus = 1, .policy = [action](const auto&) { return std::make_unique<Meddler>(action); }});
    EXPECT_TRUE(context.submit(call(), [] {}).wait_for(kPatience));
    EXPECT_THAT(message_of<TaskError>([&] { context.wait(); }), HasSubstr("cannot call the runtime"));
  }
}

TEST_F(Robustness, AHypervisorThatCallsTheRuntimeGetsAnError) {
  struct Meddler final : Hypervisor {
    explicit Meddler(Action meddle) : action(std::move(meddle)) {}
    std::vector<int> decide(const Situation& /*situation*/) override { return action(), std::vector{1}; }
    Action action;
  };
  const Context context = runtime_.context({.cpus = 1});
  const Context empty = runtime_.context({});
  const Task parked = empty.submit(call(), [] {});
  Supervision supervision;
  for (const Action& action : std::vector<Action>{[&] { parked.wait(); }, [&] { supervision.stop(); }}) {
    Gate gate;
    const auto factory = [&] { return std::make_unique<Meddler>([&] { gate.pass(), action(); }); };
    supervision = runtime_.supervise({.hypervisor = factory, .contexts = {{context}}});
    gate.open();
    ASSERT_TRUE(gate.reached());
    EXPECT_THAT(message_of<UsageError>([&] { supervision.stop(); }), HasSubstr("cannot call the runtime"));
  }
  empty.resize({.cpus = 1});
}

TEST_F(Robustness, AfterADeviceFaultItsContextsGetErrorsAndTheOthersGoOn) {
  const auto error_on_gpu = [](const Context& context) {
    return error_of(context.submit(marked(), [](const SmSet&) {}));
  };
  const Context first = runtime_.context({.sms = 16});
  const Context lender = runtime_.context({.sms = 16, .lends = true});
  const Context heir = runtime_.context({});
  const Task inherited = heir.submit(marked(), [](const SmSet&) {});
  first.set_heir(heir);
  gpu_.fault();
  EXPECT_THAT(error_on_gpu(first), HasSubstr("faulted"));
  EXPECT_THAT(error_on_gpu(lender), HasSubstr("faulted"));
  first.close();
  EXPECT_EQ(heir.lease().sms.size(), 16);
  EXPECT_THAT(error_of(inherited), HasSubstr("faulted"));
  EXPECT_THAT(error_on_gpu(heir), HasSubstr("faulted"));
  EXPECT_THROW(static_cast<void>(heir.stream()), DeviceError);
  EXPECT_THROW(static_cast<void>(runtime_.context({.sms = 8})), DeviceError);

  long value = 1;
  for (const bool borrows : {false, true}) {
    const Context cores = runtime_.context({.cpus = 1, .borrows = borrows});
    EXPECT_TRUE(cores.resize({.cpus = 2}).wait_for(kPatience));
    cores.submit(affine(), 2L, 0L, read_write(runtime_.variable(value)));
    cores.close();
  }
  EXPECT_EQ(value, 4);
  EXPECT_TRUE(heir.resize({.cpus = 1, .sms = 8}).wait_for(kPatience));
  EXPECT_EQ(heir.run([] { return 7; }), 7);
}

TEST_F(Robustness, TwoRuntimesWorkSideBySideAndRefuseEachOthersThings) {
  const Runtime second = fake_runtime();
  const Context here = runtime_.context({.cpus = 1});
  const Context there = second.context({.cpus = 1});
  const Task task = there.submit(call(), [] {});
  const Token token = second.token();
  const Codelet touch{"touch", on_cpu([](CpuTask&, TokenView) {})};
  for (const Action& misuse : std::vector<Action>{
           [&] { here.submit(touch, read_write(token)); }, [&] { here.submit({.after = {task}}, call(), [] {}); },
           [&] { here.cancel(task); }, [&] { here.set_heir(there); }, [&] { runtime_.resize({{there, {.cpus = 0}}}); },
           [&] { static_cast<void>(runtime_.supervise({.contexts = {{there}}})); }}) {
    EXPECT_THAT(message_of<UsageError>(misuse), HasSubstr("another runtime"));
  }
  EXPECT_EQ(here.run([&] { return there.run([] { return 7; }); }), 7);
}

TEST_F(Robustness, AContextCannotCancelAnothersTask) {
  const Context empty = runtime_.context({});
  const Task task = empty.submit(call(), [] {});
  EXPECT_THROW(runtime_.context({}).cancel(task), UsageError);
  empty.resize({.cpus = 1});
  EXPECT_TRUE(task.wait_for(kPatience));
}

}  // namespace
}  // namespace smlease::testing
