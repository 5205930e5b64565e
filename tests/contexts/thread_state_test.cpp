// What one task does to its thread reaches no other, and parallel libraries keep to the lease. These use real cores.
#include "support/tasks.hpp"

#include <smlease/drivers/cpu/affinity.hpp>

#include <dlfcn.h>
#include <gmock/gmock.h>
#include <sched.h>

#include <cfenv>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <mutex>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace smlease::testing {
namespace {

using detail::thread_affinity;

Runtime runtime_on_real_cores() { return Runtime({.gpus = 0, .opencl = 0, .models = ""}); }

void change_floating_point_modes() {
  std::fesetround(FE_UPWARD);
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | 0x8040U);  // Denormals become zero.
#endif
}

bool has_usual_floating_point_modes() {
  const volatile float tiny = 1e-38F;
  return std::fegetround() == FE_TONEAREST && tiny * 0.01F > 0;
}

TEST(ThreadState, FloatingPointModesReachNoOtherTaskCallbackOrDeviceBody) {
  const Runtime runtime = fake_runtime({.cores = 1, .gpus = 1});
  const Action check = [] { EXPECT_TRUE(has_usual_floating_point_modes()); };
  const Context context = runtime.context({.cpus = 1});
  const Context gpu = runtime.context({.sms = 8});
  for (int i = 0; i < 50; ++i) {
    context.submit(call(), change_floating_point_modes);
    context.submit({.whole_lease = i % 10 == 0}, call(), check);
  }
  // The thread that takes over the core starts from this one.
  context.submit(call(), [&] { change_floating_point_modes(), context.submit(call(), check).wait(); });
  acquire(read(runtime.token()), [](auto) { change_floating_point_modes(); });
  acquire(read(runtime.token()), [&](auto) { check(); });
  gpu.run([](CudaTask&) { change_floating_point_modes(); });
  gpu.run([&](CudaTask&) { check(); });
  runtime.wait();
}

TEST(ThreadState, TasksHaveTheFloatingPointModesOfTheThreadThatMadeTheRuntime) {
  std::fesetround(FE_DOWNWARD);
  const Runtime runtime = fake_runtime();
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(runtime.context({.cpus = 1}).run([] { return std::fegetround(); }), FE_DOWNWARD);
}

TEST(ThreadState, AnotherContextFindsTheAffinityAndTheSignalMaskRestored) {
  const Runtime runtime = runtime_on_real_cores();
  const CpuSet everywhere = thread_affinity();
  const Context first = runtime.context({.cpus = 1, .shares = true});
  const Context second = runtime.context({.cpus = first.lease().cpus, .shares = true});
  const Task spoiler = first.submit(call(), [&] {
    detail::set_thread_affinity(everywhere);
    sigset_t all_signals{};
    sigfillset(&all_signals);
    pthread_sigmask(SIG_BLOCK, &all_signals, nullptr);
  });
  second.submit({.after = {spoiler}}, call(), [&] {
    EXPECT_EQ(thread_affinity(), second.lease().cpus);
    sigset_t blocked{};
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    EXPECT_EQ(sigismember(&blocked, SIGTERM), 0);
  });
  runtime.wait();
}

struct OpenMpCase {
  const char* name;
  const char* library;
  const char* variable;
  const char* value;

  friend std::ostream& operator<<(std::ostream& out, const OpenMpCase& self) { return out << self.name; }
};

/// A library reads its variables once, so each case has a process of its own.
class OpenMpInALease : public ::testing::TestWithParam<OpenMpCase> {
 protected:
  struct Region {
    int threads = 0;
    CpuSet cpus;
  };

  void expect_of_new_process(const std::function<bool()>& body) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_EXIT(std::_Exit(body() ? 0 : 1), ::testing::ExitedWithCode(0), "");
  }

  void SetUp() override {
    if (*GetParam().library == '\0') GTEST_SKIP() << "that OpenMP library is not installed";
  }

  void load() {
    setenv(GetParam().variable, GetParam().value, 1);  // NOLINT(concurrency-mt-unsafe)
    library_ = dlopen(GetParam().library, RTLD_NOW);
  }

  /// `#pragma omp parallel num_threads(threads)`, where 0 leaves the clause out.
  [[nodiscard]] Region region(unsigned threads) const {
    static std::mutex mutex;
    const auto body = [](void* argument) {
      const std::scoped_lock lock(mutex);
      auto& seen = *static_cast<Region*>(argument);
      seen = {seen.threads + 1, seen.cpus | thread_affinity()};
    };
    using Parallel = void(void (*)(void*), void*, unsigned, unsigned);
    std::unique_lock lock(mutex);
    Region seen;
    lock.unlock();
    reinterpret_cast<Parallel*>(dlsym(library_, "GOMP_parallel"))(body, &seen, threads, 0);
    lock.lock();
    return seen;
  }

  /// Regions of several sizes, in a plain task or on the whole lease.
  [[nodiscard]] bool regions_keep_to(const Context& context, bool whole_lease) const {
    bool kept = true;
    const Action regions = [&] {
      for (const unsigned threads : {0, 4, 2, 5, 0}) {
        const Region seen = region(threads);
        std::cerr << seen.threads << " threads on " << seen.cpus.to_string() << '\n';
        kept &= seen.cpus == context.lease().cpus && std::cmp_equal(seen.threads, std::max(threads, 1U));
      }
    };
    context.submit({.whole_lease = whole_lease}, call(), regions).wait();
    return kept;
  }

  void* library_ = nullptr;
};

TEST_P(OpenMpInALease, TheMachineKeepsAllItsCores) {
  expect_of_new_process([this] {
    const CpuSet before = thread_affinity();
    load();
    static_cast<void>(region(1));
    return std::ssize(Runtime({.cpus = before.size(), .gpus = 0, .opencl = 0, .models = ""}).machine().cores) ==
           before.size();
  });
}

TEST_P(OpenMpInALease, NoRegionLeavesIt) {
  expect_of_new_process([this] {
    const Runtime runtime = runtime_on_real_cores();
    const Context context = runtime.context({.cpus = CpuSet::of({runtime.machine().cores.back().id})});
    context.submit(call(), [] {}).wait();
    load();
    return regions_keep_to(context, false) && regions_keep_to(context, true) && regions_keep_to(context, false);
  });
}

TEST_P(OpenMpInALease, ATaskThatUsesItFirstLeavesTheProgramAllCores) {
  expect_of_new_process([this] {
    const CpuSet before = thread_affinity();
    const Runtime runtime = runtime_on_real_cores();
    load();
    runtime.context({.cpus = 1}).submit(call(), [this] { static_cast<void>(region(0)); }).wait();
    return reinterpret_cast<int (*)()>(dlsym(library_, "omp_get_num_procs"))() == before.size();
  });
}

INSTANTIATE_TEST_SUITE_P(Libraries, OpenMpInALease,
                         ::testing::Values(OpenMpCase{"Gcc", "libgomp.so.1", "OMP_NUM_THREADS", "3"},
                                           OpenMpCase{"GccBinding", "libgomp.so.1", "OMP_PROC_BIND", "true"},
                                           OpenMpCase{"GccOnOnePlace", "libgomp.so.1", "OMP_PLACES", "threads(1)"},
                                           OpenMpCase{"Llvm", LLVM_OPENMP, "OMP_NUM_THREADS", "3"},
                                           OpenMpCase{"LlvmBinding", LLVM_OPENMP, "OMP_PROC_BIND", "true"}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace smlease::testing
