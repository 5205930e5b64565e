// What is left when `main` has ended. Each case is a process of its own.
#include "support/tasks.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>

namespace smlease::testing {
namespace {

class ExitDeathTest : public ::testing::Test {
 protected:
  ExitDeathTest() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

// The objects of a program, which a static destructor lets go of in some order.
struct StaticObjects {
  ~StaticObjects() {
    if (order.empty()) return;
    context.run([] {});
    for (const char which : order) {
      if (which == 'r') runtime.reset();
      if (which == 'c') context = {};
      if (which == 'h') handle = {};
    }
    std::fprintf(stderr, "the value is %ld", value);
  }

  std::string order;
  long value = 0;
  std::optional<Runtime> runtime;
  Context context;
  Variable<long> handle;
};

TEST_F(ExitDeathTest, AContextThatOnlyItsOwnTaskHoldsIsAwaitedAndClosed) {
  const auto program = [] {
    const Runtime runtime = fake_runtime();
    const Context context = runtime.context({.cpus = 1, .on_close = [] {
                                               std::this_thread::sleep_for(kMoment);
                                               std::fputs(" and closed", stderr);
                                             }});
    context.submit(call(), [context] {
      std::this_thread::sleep_for(kMoment);
      context.submit(call(), [context] { std::fputs("ran", stderr); });
    });
  };
  EXPECT_EXIT((program(), std::exit(0)), ::testing::ExitedWithCode(0), "ran and closed");
}

TEST_F(ExitDeathTest, TasksThatCannotRunAreNamedAndHoldNothingUp) {
  const auto program = [] {
    static const auto* const context = new Context(fake_runtime().context({.name = "empty"}));
    context->submit(call(), [] {});
  };
  EXPECT_EXIT((program(), std::exit(0)), ::testing::ExitedWithCode(0), "'call' in context 'empty' is parked");
}

TEST_F(ExitDeathTest, StaticObjectsMayGoInAnyOrder) {
  const auto program = [](const char* order) {
    static StaticObjects objects;
    objects.order = order;
    objects.runtime = fake_runtime({.gpus = 1});
    objects.context = objects.runtime->context({.cpus = 1, .sms = 8});
    objects.handle = objects.runtime->variable(objects.value);
    objects.context.run([] {});
    for (int i = 0; i < 100; ++i) objects.context.submit(affine(), 1L, 1L, read_write(objects.handle));
  };
  for (const char* order : {"rch", "rhc", "crh", "chr", "hrc", "hcr"}) {
    EXPECT_EXIT((program(order), std::exit(0)), ::testing::ExitedWithCode(0), "^the value is 100$") << order;
  }
}

TEST_F(ExitDeathTest, ContentsLeaveAGpuBeforeItsDriverShutsDown) {
  const auto program = [] {
    static StaticObjects objects;
    static const Hardware hardware = fake_hardware({.gpus = 1});
    ASSERT_EQ(std::atexit([] { as_fake(*hardware.gpus[0]).fault(); }), 0);
    objects.order = "chr";
    objects.runtime = Runtime::on(hardware);
    objects.context = objects.runtime->context({.cpus = 1, .sms = 8});
    objects.handle = objects.runtime->variable(objects.value);
    for (int i = 0; i < 100; ++i) objects.context.submit(affine(), 1L, 1L, read_write(objects.handle));
  };
  EXPECT_EXIT((program(), std::exit(0)), ::testing::ExitedWithCode(0), "^the value is 100$");
}

TEST_F(ExitDeathTest, AHookOfAContextThatATaskDroppedMayEndTheProgram) {
  const auto program = [] {
    static Gate gate;
    {
      const Context context = fake_runtime().context({.cpus = 1, .on_close = [] { std::exit(7); }});
      context.submit(call(), [context] { gate.pass(); });
    }
    gate.open();
    std::this_thread::sleep_for(kPatience);
    std::_Exit(1);
  };
  EXPECT_EXIT(program(), ::testing::ExitedWithCode(7), "");
}

// This style of death test is a plain fork, so the child has the objects and none of their threads.
TEST_F(ExitDeathTest, AChildOfAForkLetsGoOfWhatItHasInherited) {
  GTEST_FLAG_SET(death_test_style, "fast");
  long value = 0;
  Gate gate;
  std::optional runtime = fake_runtime({.gpus = 1});
  Context context = runtime->context({.cpus = 1, .sms = 8});
  Supervision supervision = runtime->supervise({.contexts = {{context}}});
  Variable<long> x = runtime->variable(value);
  context.submit({.after = {context.submit(call(), [&] { gate.pass(); })}}, affine(), 1L, 7L, read_write(x));
  const auto let_go = [&] { supervision = {}, x = {}, context = {}, runtime.reset(); };
  EXPECT_EXIT((alarm(10), let_go(), std::_Exit(0)), ::testing::ExitedWithCode(0), "");
  gate.open();
  let_go();
  EXPECT_EQ(value, 7);
}

}  // namespace
}  // namespace smlease::testing
