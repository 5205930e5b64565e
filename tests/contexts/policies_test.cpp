#include "../../examples/smallest_first.hpp"
#include "support/tasks.hpp"

#include <smlease/contexts/policies/heft.hpp>
#include <smlease/contexts/policies/task_owner.hpp>
#include <smlease/contexts/scheduling/stealing.hpp>

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <climits>
#include <random>
#include <vector>

namespace smlease::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::HasSubstr;

PolicyChoice policy_named(const std::string& name) {
  if (name == "example") return [](const std::vector<Worker>&) { return std::make_unique<SmallestFirst>(); };
  return name == "default" ? "" : name;
}

std::vector<std::string> all_policies() {
  std::vector<std::string> names = policy_names();
  names.insert(names.end(), {"default", "example"});
  return names;
}

/// What every policy must do.
class PolicyContract : public ::testing::TestWithParam<std::string> {
 protected:
  Context open(ContextOptions options) {
    options.policy = policy_named(GetParam());
    return runtime_.context(std::move(options));
  }

  Runtime runtime_ = fake_runtime({.cores = 3, .gpus = 2, .opencl = 1});
};

TEST_P(PolicyContract, ResultsAreSerialWhileWorkersComeAndGo) {
  const Context context = open({.cpus = 2, .sms = 16, .gpus = {{1, 8}}, .opencl = 1});
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return static_cast<int>(random() % (most + 1)); };
  std::array<long, 8> values{};
  std::array<long, 8> expected{};
  {
    std::vector<Variable<long>> handles;
    handles.reserve(values.size());
    for (long& value : values) handles.push_back(runtime_.variable(value));
    for (long i = 0; i < 2000; ++i) {
      const int chain = up_to(7);
      context.submit({.priority = up_to(2) - 1}, affine(), -1L, i, read_write(handles[chain]));
      expected[chain] = i - expected[chain];
      if (i % 100 == 99) context.resize({.cpus = up_to(3), .sms = 8 * up_to(2), .opencl = up_to(1)});
    }
    context.resize({.sms = 8});
    ASSERT_TRUE(context.wait_for(kPatience));
  }
  EXPECT_EQ(values, expected);
}

TEST_P(PolicyContract, AFixedWorkerRunsTheTask) {
  const Context context = open({.cpus = 3, .sms = 16, .gpus = {{1, 8}}, .opencl = 1});
  const auto check = [](RunningTask& t, WorkerId id) { EXPECT_EQ(t.worker().id, id); };
  const Codelet anywhere{"anywhere", on_cpu(check), on_cuda(check), on_opencl(check)};
  for (int round = 0; round < 20; ++round) {
    for (const Worker& worker : context.workers()) context.submit({.worker = worker.id}, anywhere, worker.id);
  }
  ASSERT_TRUE(context.wait_for(kPatience));
  EXPECT_EQ(context.stats().finished, 120U);
}

TEST_P(PolicyContract, EveryCoreTakesATaskWhenThereAreEnough) {
  const Context context = open({.cpus = 3, .sms = 8});
  std::this_thread::sleep_for(kMoment);  // They fall asleep.
  Gate gate;
  for (int i = 0; i < 3; ++i) context.submit(call(), [&] { gate.pass(); });
  EXPECT_TRUE(gate.reached(3));
  gate.open();
  context.wait();
}

TEST_P(PolicyContract, TasksForOneKindOfWorkerDoNotHoldUpTheOthers) {
  const Context context = open({.cpus = 1, .sms = 8});
  Gate gate;
  for (int i = 0; i < 3; ++i) context.submit({.priority = 1}, call(), [&] { gate.pass(); });
  EXPECT_TRUE(context.submit(marked(), [](const SmSet&) {}).wait_for(kPatience));
  gate.open();
  context.wait();
}

TEST_P(PolicyContract, AWorkerThatLivesOnLoansIsNotWaitedFor) {
  const Context lender = runtime_.context({.sms = all, .lends = true});
  const Context context = open({.cpus = 1, .borrows = true});
  Gate gate;
  lender.submit(marked(), [&](const SmSet&) { gate.pass(); });
  ASSERT_TRUE(gate.reached());
  long value = 0;
  const auto x = runtime_.variable(value);
  for (int i = 0; i < 20; ++i) context.submit(affine(), 1L, 1L, read_write(x));
  EXPECT_TRUE(context.wait_for(kPatience / 2));
  gate.open();
  lender.wait();
}

TEST_P(PolicyContract, AStreamOfTasksDoesNotStarveOneThatIsFixedOrWhole) {
  const Context context = open({.cpus = 1});
  std::atomic<bool> stop = false;
  Action again = [&] {
    if (!stop) context.submit(call(), again);
  };
  context.submit(call(), again);
  EXPECT_TRUE(context.submit({.worker = context.workers()[0].id}, call(), [] {}).wait_for(kPatience));
  EXPECT_TRUE(context.submit({.whole_lease = true}, call(), [] {}).wait_for(kPatience));
  stop = true;
  context.wait();
}

TEST_P(PolicyContract, PrioritiesSpanAllOfIntExceptUnderFifo) {
  const Context context = open({});
  const std::vector priorities{0, INT_MIN, 1, INT_MAX, -1, INT_MAX - 1};
  std::vector<int> order;
  for (const int priority : priorities)
    context.submit({.priority = priority}, call(), [&, priority] { order.push_back(priority); });
  context.resize({.cpus = 1});
  context.wait();
  EXPECT_EQ(order, GetParam() == "fifo" ? priorities : (std::vector{INT_MAX, INT_MAX - 1, 1, 0, -1, INT_MIN}));
}

// The core is busy while they come, so they are all ready when it chooses. One task is fixed to the core in every other
// round, which sends the rest through the policy too.
TEST_P(PolicyContract, ACoreTakesTheHighestPriorityThatIsReadyAndUnderFifoTheOldest) {
  const Context context = open({.cpus = 1});
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    std::atomic<int> stage = 0;
    context.submit([&] {
      for (++stage; stage < 2;) std::this_thread::yield();
    });
    ASSERT_TRUE(eventually([&] { return stage == 1; }));
    std::vector<int> priorities(40);
    std::vector<int> order;
    for (std::size_t i = 0; i < priorities.size(); ++i) {
      TaskOptions options{.priority = priorities[i] = static_cast<int>(random() % 7) + (round < 10 ? 1 : -9)};
      if (round % 2 == 1 && i == 20) options.worker = context.workers()[0].id;
      context.submit(options, [&order, priority = options.priority] { order.push_back(priority); });
    }
    ++stage;
    context.wait();
    if (GetParam() != "fifo") std::ranges::sort(priorities, std::greater());
    ASSERT_EQ(order, priorities) << "in round " << round;
  }
}

TEST_P(PolicyContract, OfTheSuccessorsOfOneTaskTheHighestPriorityGoesFirstExceptUnderFifo) {
  const Context context = open({.cpus = 1});
  const auto x = runtime_.variable<long>();
  std::vector<int> order;
  Gate gate;
  context.submit([&](auto) { gate.pass(); }, write(x));
  const std::vector priorities{1, 0, 3, 2};
  for (const int priority : priorities)
    context.submit({.priority = priority}, [&order, priority](auto) { order.push_back(priority); }, read(x));
  ASSERT_TRUE(gate.reached());
  std::this_thread::sleep_for(1ms);
  gate.open();
  context.wait();
  EXPECT_EQ(order, GetParam() == "fifo" ? priorities : (std::vector{3, 2, 1, 0}));
}

TEST_P(PolicyContract, OnlyUnderABuiltInOneABodyRunsTheChildrenThatItWaitsFor) {
  const Context context = open({.cpus = 1});
  const bool built_in = GetParam() != "example";
  for (const int priority : {-1, 0, 1}) {
    const auto parent = [&] {
      const auto check = [&, own = std::this_thread::get_id()] {
        EXPECT_EQ(std::this_thread::get_id() == own, built_in);
      };
      const Task first = context.submit({.priority = priority}, check);
      context.submit({.priority = priority}, check).wait();
      first.wait();
    };
    context.submit(parent).wait();
  }
}

TEST_P(PolicyContract, CommutingTasksRunOnceEachAndOneAtATime) {
  const Context context = open({.cpus = 3});
  std::array<long, 2> values{};
  {
    const std::array handles{runtime_.variable(values[0]), runtime_.variable(values[1])};
    const auto add = [](auto x) {
      const long before = *x;
      if (before % 100 == 0) std::this_thread::sleep_for(100us);
      *x = before + 1;
    };
    for (int i = 0; i < 1000; ++i) context.submit(add, commute(handles[i / 50 % 2]));
  }
  EXPECT_THAT(values, Each(500));
}

INSTANTIATE_TEST_SUITE_P(All, PolicyContract, ::testing::ValuesIn(all_policies()),
                         [](const auto& policy) { return policy.param; });

TEST(Policies, FifoGoesByWhenTasksBecameReadyAndNotByWhenTheyCame) {
  const Runtime runtime = fake_runtime();
  const Context context = runtime.context({.cpus = 1, .policy = "fifo"});
  const auto x = runtime.variable<long>();
  std::string order;
  Gate gate;
  context.submit([&](auto) { gate.pass(); }, write(x));
  ASSERT_TRUE(gate.reached());
  context.submit([&] { order += 'a'; });
  context.submit([&](auto) { order += 'c'; }, read(x));
  context.submit([&] { order += 'b'; });
  EXPECT_EQ(context.stats().ready, 2U);
  std::this_thread::sleep_for(1ms);
  gate.open();
  context.wait();
  EXPECT_EQ(order, "abc");
}

TEST(Policies, AnUnknownNameIsRefusedWithTheKnownOnes) {
  EXPECT_THAT(message_of<UsageError>([] { static_cast<void>(fake_runtime().context({.policy = "lifo"})); }),
              AllOf(HasSubstr("'lifo'"), HasSubstr("fifo, priority, steal, heft")));
}

TEST(Policies, AThiefRobsItsCacheFirstAndThenItsNode) {
  const std::array<Worker, 4> cores{{{.id = WorkerId{0}},
                                     {.id = WorkerId{1}, .numa_node = 1, .cache = 2},
                                     {.id = WorkerId{2}, .cache = 1},
                                     {.id = WorkerId{3}}}};
  std::array<detail::TaskRecord, 4> tasks;
  detail::Stealing stealing(cores.size());
  for (const Worker& core : cores) stealing.place(core);
  for (std::size_t victim = 1; victim < cores.size(); ++victim) stealing.deque(victim).push_front(tasks[victim]);
  for (const std::size_t victim : {3, 2, 1}) EXPECT_EQ(stealing.steal(0), &tasks[victim]);
}

/// A codelet that sleeps, for as long as `length` says for its worker and the number of its run there.
class Sleeper {
 public:
  using Length = std::function<std::chrono::microseconds(MemoryId, int)>;

  explicit Sleeper(Length length) : length_(std::move(length)) {}

  void submit(const Context& context, const Vector<char>& data) { context.submit(codelet_, this, read_write(data)); }
  [[nodiscard]] int runs(int memory) const { return runs_[memory]; }

 private:
  static void on_core(CpuTask& t, Sleeper* self, VectorView<char> /*data*/) { self->sleep(t.worker().memory); }
  static void on_gpu(CudaTask& t, Sleeper* self, VectorView<char> /*data*/) {
    as_fake(t.queue()).enqueue_marked([self, memory = t.worker().memory](const SmSet&) { self->sleep(memory); });
  }
  void sleep(MemoryId memory) { std::this_thread::sleep_for(length_(memory, runs_[static_cast<int>(memory)]++)); }

  Length length_;
  std::array<std::atomic<int>, 3> runs_{};
  const Codelet<Sleeper*, VectorView<char>> codelet_{"sleeper", on_cpu(on_core), on_cuda(on_gpu)};
};

class Heft : public ::testing::Test {
 protected:
  /// Runs `tasks` tasks, in `chains` chains over data of that size.
  void run(Sleeper& sleeper, const Context& context, int tasks, int chains, std::size_t bytes = 1) {
    std::vector<std::vector<char>> memory(chains, std::vector<char>(bytes));
    std::vector<Vector<char>> handles;
    handles.reserve(memory.size());
    for (auto& data : memory) handles.push_back(runtime_.vector(std::span(data)));
    for (int i = 0; i < tasks; ++i) sleeper.submit(context, handles[i % chains]);
  }

  Runtime runtime_ = fake_runtime({.cores = 2, .gpus = 2, .max_lag = 0});
};

TEST_F(Heft, IsTheDefaultOnceALeaseIsMixedAndSparesSlowCores) {
  Sleeper sleeper([](MemoryId memory, int) { return memory == MemoryId::host ? 1s : 100us; });
  const Context context = runtime_.context({.cpus = 2});
  context.resize({.sms = all}).wait();
  run(sleeper, context, 200, 50);
  EXPECT_EQ(sleeper.runs(0), 0);
}

TEST_F(Heft, CoresThatAreWorthItHelpWithALongBacklog) {
  Sleeper sleeper([](MemoryId, int) { return 500us; });
  run(sleeper, runtime_.context({.cpus = 2, .sms = 8}), 600, 600);
  EXPECT_GT(sleeper.runs(0), 150);
  EXPECT_GT(sleeper.runs(1), 10);
}

/// Stands in for a context that has timed its tasks at a second on a core.
struct KnownTimes final : detail::TaskOwner {
  explicit KnownTimes(double seconds) : on_device(seconds) {}
  void ready(detail::Node& /*node*/) override {}
  std::optional<double> expected_seconds(const detail::TaskRecord& /*task*/, const Worker& worker) override {
    return worker.kind == DeviceKind::cpu ? 1 : on_device;
  }
  void set_short_on_cores(const detail::TaskRecord& /*task*/, bool /*is_short*/) override {}
  [[nodiscard]] bool has_core_at_hand() const override { return true; }

  double on_device;
};

TEST_F(Heft, SlowCoresHelpADeviceOnlyWithTasksThatItsThreadKeepsUpWith) {
  const std::vector<Worker> workers{{.id = WorkerId{0}},
                                    {.id = WorkerId{1}},
                                    {.id = WorkerId{2}},
                                    {.id = WorkerId{3}, .kind = DeviceKind::cuda, .memory = MemoryId{1}, .sms = 8}};
  for (const auto& [on_device, helpers] : {std::pair(90e-6, 0), std::pair(1e-3, 3)}) {
    KnownTimes owner(on_device);
    detail::Heft heft(workers);
    std::vector<detail::TaskRecord> tasks(static_cast<std::size_t>(1.6 / on_device));
    for (detail::TaskRecord& task : tasks) {
      task.codelet = affine().state().get();
      task.kinds = task.codelet->kinds;
      ASSERT_TRUE(task.follow({}, owner));
      heft.push(ReadyTask(task));
    }
    const auto gets_one = [&](const Worker& worker) { return heft.pop(worker).has_value(); };
    EXPECT_EQ(std::ranges::count_if(std::span(workers).first(3), gets_one), helpers);
    EXPECT_EQ(heft.has_task_for_cores(), helpers == 3);
    EXPECT_TRUE(gets_one(workers.back()));
  }
}

TEST_F(Heft, AChainMovesToTheFasterWorkerThoughOneTaskWouldNotPayForTheCopy) {
  // Copying 32 MiB is reckoned at 1.4 ms.
  Sleeper sleeper([](MemoryId memory, int) { return memory == MemoryId::host ? 1000us : 100us; });
  const Context context = runtime_.context({.cpus = 1});
  context.resize({.sms = 8});
  run(sleeper, context, 300, 1, 32U << 20U);
  EXPECT_GT(sleeper.runs(1), 200);
}

TEST_F(Heft, AChainOfTinyTasksEndsUpOnTheCores) {
  std::atomic<int> on_cores = 0;
  const Codelet step{
      "step", on_cpu([&](CpuTask&, VariableView<long> x) { ++*x, ++on_cores; }),
      on_cuda([](CudaTask& t, VariableView<long> x) {
        as_fake(t.queue()).enqueue_marked([x](const SmSet&) { ++*x, std::this_thread::sleep_for(100us); });
      })};
  const Context context = runtime_.context({.cpus = 2, .sms = 1});
  long value = 0;
  const auto x = runtime_.variable(value);
  for (int i = 0; i < 20'000; ++i) context.submit(step, read_write(x));
  EXPECT_EQ(*acquire(read(x)), 20'000);
  EXPECT_GT(on_cores, 10'000);
}

TEST_F(Heft, EqualDevicesShareEvenlyAfterOneHadAVerySlowStart) {
  Sleeper sleeper([](MemoryId memory, int run) { return memory == MemoryId{1} && run < 12 ? 30ms : 100us; });
  const Context context = runtime_.context({.sms = all, .gpus = {{1, all}}});
  while (sleeper.runs(1) < 12) run(sleeper, context, 20, 20);
  const std::array before{sleeper.runs(1), sleeper.runs(2)};
  run(sleeper, context, 1000, 1000);
  EXPECT_THAT((std::array{sleeper.runs(1) - before[0], sleeper.runs(2) - before[1]}), Each(::testing::Gt(300)));
}

TEST_F(Heft, NestedPartsOfAGpuGetWorkByTheirSize) {
  const Context parent = runtime_.context({.sms = 72});
  const Context small = parent.context({.sms = 8});
  const Context large = parent.context({.sms = 64});
  std::atomic<int> on_small = 0;
  for (int i = 0; i < 200; ++i) {
    parent.submit(marked(), [&](const SmSet& sms) {
      on_small += sms.size() == 8 ? 1 : 0;
      std::this_thread::sleep_for(64'000us / sms.size());
    });
  }
  parent.wait();
  EXPECT_THAT(on_small.load(), AllOf(::testing::Gt(5), ::testing::Lt(70)));
}

}  // namespace
}  // namespace smlease::testing
