// When the system has no thread to give, every step ends, with its work done or an error that says so.
#include "support/tasks.hpp"

#include <smlease/interfaces/order/node.hpp>

#include <gmock/gmock.h>
#include <pthread.h>

#include <filesystem>
#include <optional>

namespace smlease::testing {
namespace {

using ::testing::HasSubstr;

constexpr const char* kOutOfThreads = "run out of threads";

/// While this lives, a new thread wants a larger stack than the address space holds.
class NoThreads {
 public:
  NoThreads() {
    pthread_getattr_default_np(&usual_);
    pthread_attr_t huge;
    pthread_attr_init(&huge);
    pthread_attr_setstacksize(&huge, std::size_t{1} << 60U);
    pthread_setattr_default_np(&huge);
    pthread_attr_destroy(&huge);
  }
  NoThreads(const NoThreads&) = delete;
  NoThreads& operator=(const NoThreads&) = delete;
  ~NoThreads() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }

 private:
  pthread_attr_t usual_{};
};

class OutOfThreads : public ::testing::Test {
 protected:
  Runtime runtime_ = fake_runtime({.cores = 3, .gpus = 1});
  Context busy_ = runtime_.context({.cpus = 1});
  Context empty_ = runtime_.context({});
  std::optional<NoThreads> no_threads_{std::in_place};
};

TEST_F(OutOfThreads, ANewRuntimeOrLeaseIsRefusedAndNothingChanges) {
  const Task parked = empty_.submit(call(), [] {});
  EXPECT_THAT(message_of<ResourceError>([] { (void)fake_runtime(); }), HasSubstr(kOutOfThreads));
  EXPECT_THAT(message_of<ResourceError>([&] { (void)runtime_.context({.cpus = 1}); }), HasSubstr(kOutOfThreads));
  EXPECT_THAT(message_of<ResourceError>([&] { empty_.resize({.cpus = 2}); }), HasSubstr(kOutOfThreads));
  EXPECT_THAT(message_of<ResourceError>([&] { (void)runtime_.context({.sms = 8}); }), HasSubstr(kOutOfThreads));
  EXPECT_THAT(message_of<ResourceError>([&] { empty_.resize({.sms = 8}); }), HasSubstr(kOutOfThreads));
  EXPECT_TRUE(empty_.lease().empty());
  no_threads_.reset();
  empty_.resize({.cpus = 2, .sms = all}).wait();
  EXPECT_TRUE(parked.wait_for(kPatience));
}

TEST_F(OutOfThreads, AHypervisorIsRefusedAndCanBeStartedLater) {
  const auto supervise = [&] { (void)runtime_.supervise({.contexts = {{busy_}}}); };
  EXPECT_THAT(message_of<ResourceError>(supervise), HasSubstr(kOutOfThreads));
  no_threads_.reset();
  EXPECT_NO_THROW(supervise());
}

TEST_F(OutOfThreads, EachWaitInATaskThrowsAndTheCoreGoesOn) {
  const Task parked = empty_.submit(call(), [] {});
  busy_.submit(call(), [&] {
    for (int attempt = 0; attempt < 2; ++attempt) {
      EXPECT_THAT(message_of<ResourceError>([&] { parked.wait(); }), HasSubstr(kOutOfThreads));
    }
    EXPECT_THAT(message_of<ResourceError>([&] { busy_.run([] { ADD_FAILURE(); }); }), HasSubstr(kOutOfThreads));
  });
  busy_.wait();
  EXPECT_THAT(message_of<TaskError>([&] { busy_.run([] {}); }), HasSubstr(kOutOfThreads));
  EXPECT_TRUE(busy_.submit(call(), [] {}).wait_for(kPatience));
  empty_.cancel();
  EXPECT_THAT(message_of<TaskError>([&] { parked.wait(); }), HasSubstr("cancelled"));
}

TEST_F(OutOfThreads, AHandlesEndInATaskStillWaitsForItsTasks) {
  no_threads_.reset();
  const Context other = runtime_.context({.cpus = 1});
  no_threads_.emplace();
  busy_.submit(call(), [&] {
    long value = 1;
    {
      const auto x = runtime_.variable(value);
      other.submit({.after = {other.submit(call(), [] { std::this_thread::sleep_for(kMoment); })}}, affine(), 2L, 3L,
                   read_write(x));
    }
    EXPECT_EQ(value, 5);
  });
  busy_.wait();
}

TEST_F(OutOfThreads, AContextThatATaskDropsClosesOnceThereIsAThread) {
  std::atomic<bool> closed = false;
  Context dropped = runtime_.context({.on_close = [&] { closed = true; }});
  busy_.submit(call(), [&] { dropped = {}; }).wait();
  no_threads_.reset();
  runtime_.wait();
  EXPECT_TRUE(closed);
}

// Stacks can take the last of the address space, so a look at the unfinished tasks may fail half way.
TEST(OutOfMemory, ALookThatThrowsLeavesTheTaskUnlocked) {
  detail::Node task;
  ASSERT_TRUE(task.follow({}));
  EXPECT_THROW(detail::Node::if_in_use(task.ref(), [] { throw std::bad_alloc(); }), std::bad_alloc);
  EXPECT_TRUE(detail::Node::if_in_use(task.ref(), [] {}));
}

TEST_F(OutOfThreads, ThoseThatABurstOfWaitsNeededAreGivenBack) {
  no_threads_.reset();
  const auto threads = [] { return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task")); };
  const auto before = threads();
  const Task parked = empty_.submit(call(), [] {});
  for (int i = 0; i < 20; ++i) busy_.submit(call(), [&] { parked.wait(); });
  ASSERT_TRUE(eventually([&] { return threads() >= before + 20; }));
  empty_.resize({.cpus = 1});
  runtime_.wait();
  EXPECT_TRUE(eventually([&] { return threads() <= before + 1; }));
}

}  // namespace
}  // namespace smlease::testing
