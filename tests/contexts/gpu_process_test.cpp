// What a runtime on a real GPU shares with the rest of its process: faults, other users of CUDA, and the way out.
#include "gpu_fixture.hpp"

#include <smlease/contexts/held_stream.hpp>
#include <smlease/partition/cuda/driver_api.hpp>

#include <cublas_v2.h>
#include <gmock/gmock.h>

#include <atomic>
#include <iostream>
#include <thread>

namespace smlease::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

/// Large enough to be pinned.
constexpr int kPinnedBlocks = 4096;
constexpr std::size_t kPinnedValues = std::size_t{kPinnedBlocks} * gpu_kernels::kThreads;

class GpuProcess : public RuntimeOnGpu {
 protected:
  /// Unlike the other GPU tests, these leave CUDA to load each kernel at its first launch.
  static void SetUpTestSuite() {}

  /// Runs `body` in a process of its own, which ends as if `main` had returned.
  static void in_own_process(const std::function<void()>& body, const char* output = "") {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto run = [&] {
      body();
      const auto& result = *::testing::UnitTest::GetInstance()->current_test_info()->result();
      for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
      std::exit(HasFailure() ? 1 : 0);  // NOLINT(concurrency-mt-unsafe)
    };
    EXPECT_EXIT(run(), ::testing::ExitedWithCode(0), output);
  }

  void expect_trap_to_reach_everyone(const Updater& trapping) const {
    const auto names_the_trap = ThrowsMessage<Error>(AllOf(HasSubstr("GPU 0 (" + gpu().name()), HasSubstr("trapped")));
    const Runtime own({.gpus = 1, .opencl = 0, .models = ""});
    const auto group = [&](int number) { return gpu().groups()[number]; };
    const Context culprit = own.context({.name = "culprit", .sms = group(0)});
    const Context busy = own.context({.name = "busy", .sms = group(1)});
    const Context idle = own.context({.name = "idle", .sms = group(2)});
    const Context lender = own.context({.name = "lender", .sms = group(3), .lends = true});
    const Context borrower = own.context({.name = "borrower", .borrows = true});
    const Context cores = own.context({.name = "cores", .cpus = 1});

    Chain stranded(own, 1);
    stranded.submit(idle, marked_).wait();
    stranded.submit(idle, library_).wait();
    Chain fatal(own, 1);
    Chain long_one(own, 1000);
    Chain borrowed(own, 1000);
    const Values starts(kHardwareIds);
    // What a context makes for its first tasks may wait for running kernels.
    fatal.submit(culprit, trapping).wait();
    long_one.submit(busy, marked_).wait();
    borrowed.submit(borrower, marked_).wait();
    for (int i = 0; i < 3; ++i) {
      long_one.submit(busy, marked_, {.cycles = 100'000'000, .starts = starts.data()});
      borrowed.submit(borrower, marked_, {.cycles = 100'000'000, .starts = starts.data()});
    }
    ASSERT_TRUE(eventually([&] { return counted(starts) == (group(1) | group(3)); }));
    fatal.submit(culprit, trapping, {.traps = true});

    for (const Context& context : {culprit, busy, borrower}) {
      EXPECT_THAT([&] { context.wait(); }, names_the_trap) << context.name();
    }
    for (const Context& context : {culprit, busy, borrower, idle, lender}) {
      for (const Updater& codelet : {marked_, library_}) {
        EXPECT_THAT([&] { Chain(own, 1).submit(context, codelet).wait(); }, names_the_trap) << context.name();
      }
    }
    EXPECT_THAT([&] { idle.run([](CudaTask& task) { static_cast<void>(task.cublas()); }); }, names_the_trap);
    EXPECT_THAT([&] { static_cast<void>(stranded.is_right()); }, names_the_trap);
    EXPECT_THAT(
        [&] {
          const HeldStream stream = lender.stream();
          static_cast<void>(stream.get());
          stream.wait();
        },
        names_the_trap);
    EXPECT_THAT([&] { Chain(own, 1).submit(own.context({.sms = group(4)}), marked_).wait(); }, names_the_trap);
    EXPECT_TRUE(busy.resize({.sms = 0}).wait_for(10s));
    EXPECT_EQ(cores.run([] { return 7; }), 7);

    const Runtime later({.opencl = 0, .models = ""});
    EXPECT_THAT([&] { return later.context({.sms = 8}); }, names_the_trap);
    EXPECT_EQ(later.context({.cpus = 1}).run([] { return 7; }), 7);
  }
};

TEST_F(GpuProcess, ATrapInAMarkedKernelReachesEveryContextOnTheGpu) {
  in_own_process([&] { expect_trap_to_reach_everyone(marked_); });
}

TEST_F(GpuProcess, ATrapOnAStreamReachesEveryContextOnTheGpu) {
  in_own_process([&] { expect_trap_to_reach_everyone(library_); });
}

TEST_F(GpuProcess, ASecondRuntimeComesAndGoesWhileTheFirstFillsItsSms) {
  const Context first = runtime().context({.sms = SmSet::range(0, gpu().sm_count() / 2)});
  Chain ours(runtime(), blocks_to_fill(first.lease().sms));
  std::atomic<bool> done = false;
  std::thread other([&] {
    const Runtime second({.gpus = 1, .opencl = 0, .green_budget = 0, .models = ""});
    const Context context = second.context({.sms = gpu().sms() - first.lease().sms});
    Chain theirs(second, 1000);
    for (int i = 0; i < 100; ++i) theirs.submit(context, i % 2 == 0 ? marked_ : library_);
    EXPECT_TRUE(theirs.is_right());
    done = true;
  });
  for (Task last = ours.submit(first, marked_); !done;) {
    std::exchange(last, ours.submit(first, marked_, {.cycles = 60'000'000})).wait();
  }
  other.join();
  EXPECT_TRUE(ours.is_right());
}

TEST_F(GpuProcess, TheApplicationsOwnCudaCodeRunsBesideTasks) {
  const Context context = runtime().context({.sms = gpu().sm_count() / 2});
  Chain chain(runtime(), 1000);
  cudaStream_t own = nullptr;
  cublasHandle_t cublas = nullptr;
  check(cudaStreamCreate(&own));
  ASSERT_EQ(cublasCreate(&cublas), CUBLAS_STATUS_SUCCESS);
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 20; ++i) chain.submit(context, i % 3 == 0 ? library_ : marked_, {.cycles = 20'000});
    context.resize({.sms = 9 + round});
    cudaStream_t stream = round % 2 == 0 ? own : cudaStreamLegacy;
    const Values memory(std::vector<unsigned>(1000, std::bit_cast<unsigned>(1.5F)));
    float sum = 0;
    cublasSetStream(cublas, stream);
    EXPECT_EQ(cublasSasum(cublas, 1000, reinterpret_cast<float*>(memory.data()), 1, &sum), CUBLAS_STATUS_SUCCESS);
    EXPECT_EQ(sum, 1500);
    check(cudaDeviceSynchronize());
  }
  EXPECT_TRUE(chain.is_right());
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  cublasDestroy(cublas);
  check(cudaStreamDestroy(own));
}

TEST_F(GpuProcess, TasksDoNotSpoilAGraphThatTheApplicationCaptures) {
  const Context context = runtime().context({.sms = gpu().groups().front()});
  const Values values(1);
  Chain chain(runtime(), 1000);
  cudaStream_t own = nullptr;
  cudaGraph_t graph = nullptr;
  check(cudaStreamCreate(&own));
  check(cudaStreamBeginCapture(own, cudaStreamCaptureModeGlobal));
  check(cudaMemsetAsync(values.data(), 0, sizeof(unsigned), own));
  for (int i = 0; i < 10; ++i) chain.submit(context, i % 2 == 0 ? library_ : marked_);
  EXPECT_NO_THROW(context.wait());
  ASSERT_EQ(cudaStreamEndCapture(own, &graph), cudaSuccess);
  EXPECT_TRUE(chain.is_right());
  check(cudaGraphDestroy(graph));
  check(cudaStreamDestroy(own));
}

TEST_F(GpuProcess, AThreadKeepsItsOwnContextOrNone) {
  const auto expect_kept = [&](CUcontext own) {
    const auto current = [] {
      CUcontext context = nullptr;
      SMLEASE_CU(cuCtxGetCurrent, &context);
      return context;
    };
    {
      const Runtime other({.gpus = 1, .opencl = 0, .green_budget = 0, .models = ""});
      const Context context = other.context({.sms = all});
      Chain chain(other, kPinnedBlocks);
      chain.submit(context, marked_);
      context.run([](cudaStream_t) {});
      EXPECT_TRUE(chain.is_right());
      EXPECT_EQ(current(), own);
      HeldStream stream = context.stream();
      EXPECT_EQ(current(), gpu().context());
      stream.end();
      EXPECT_EQ(current(), own);
      context.resize({.sms = 1}).wait();
      static_cast<void>(context.stats());
    }
    EXPECT_EQ(current(), own);
  };
  std::thread([&] {
    expect_kept(nullptr);
    CUcontext own = nullptr;
    // The first form of cuCtxCreate, which every toolkit's driver has.
    const auto create =
        reinterpret_cast<CUresult (*)(CUcontext*, unsigned, CUdevice)>(detail::find_driver_symbol("cuCtxCreate_v2"));
    ASSERT_EQ(create(&own, 0, 0), CUDA_SUCCESS);
    expect_kept(own);
    SMLEASE_CU(cuCtxDestroy, own);
  }).join();
}

TEST_F(GpuProcess, MemoryThatTheApplicationHasPinnedStaysItsToUnpin) {
  const Context context = runtime().context({.sms = all});
  for (const std::size_t pinned : {kPinnedValues, kPinnedValues / 2}) {
    std::vector<unsigned> values(kPinnedValues, 1);
    check(cudaHostRegister(values.data(), pinned * sizeof(unsigned), cudaHostRegisterDefault));
    context.submit(marked_, Update{.blocks = kPinnedBlocks, .number = 4},
                   read_write(runtime().vector(std::span{values})));
    EXPECT_EQ(std::ranges::count(values, 7U), std::ssize(values));
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
    EXPECT_EQ(cudaHostUnregister(values.data()), cudaSuccess);
  }
}

TEST_F(GpuProcess, MemoryIsTheApplicationsToPinOnceItsHandleHasGone) {
  std::vector<unsigned> values(kPinnedValues, 1);
  runtime()
      .context({.sms = all})
      .submit(marked_, Update{.blocks = kPinnedBlocks, .number = 4}, read_write(runtime().vector(std::span{values})));
  EXPECT_EQ(cudaHostRegister(values.data(), values.size() * sizeof(unsigned), cudaHostRegisterDefault), cudaSuccess);
  EXPECT_EQ(cudaHostUnregister(values.data()), cudaSuccess);
}

/// Made before `main` and before the kernels are registered, and so destroyed after CUDA and they have gone.
struct Survivors {
  Survivors() = default;
  Survivors(const Survivors&) = delete;
  Survivors& operator=(const Survivors&) = delete;
  ~Survivors() {
    if (!context) return;
    context = {};
    handle = {};
    std::cerr << std::ranges::count(values, expected) << " values came home\n";
  }

  std::vector<unsigned> values;
  unsigned expected = 1;
  Vector<unsigned> handle;
  Context context;
} survivors;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

class GpuExit : public GpuProcess {
 protected:
  void leave_behind(unsigned tasks, unsigned cycles) const {
    survivors.values.assign(kPinnedValues, survivors.expected);
    survivors.handle = runtime().vector(std::span{survivors.values});
    survivors.context = runtime().context({.sms = gpu().groups().front()});
    for (unsigned number = 1; number <= tasks; ++number) {
      survivors.context.submit(number % 2 == 0 ? library_ : marked_,
                               Update{.blocks = kPinnedBlocks, .number = number, .cycles = cycles},
                               read_write(survivors.handle));
      survivors.expected = 3 * survivors.expected + number;
    }
  }
};

TEST_F(GpuExit, ContentsComeHomeAfterMain) {
  in_own_process(
      [&] {
        leave_behind(2, 0);
        survivors.context.wait();
      },
      "^1048576 values came home\n$");
}

TEST_F(GpuExit, TasksThatMainHasLeftBehindStillRun) {
  in_own_process([&] { leave_behind(20, 200'000); }, "^1048576 values came home\n$");
}

}  // namespace
}  // namespace smlease::testing
