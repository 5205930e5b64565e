#include "faults/soak.hpp"

#include <smlease/contexts/held_stream.hpp>

#include <gtest/gtest.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

namespace smlease::testing {
namespace {

using Dice = std::minstd_rand;

constexpr int kSoakRounds = 10;
constexpr int kWarmUpRounds = 3;

// The runtime keeps a fixed number of the latest lease events and reclaims, which a short run does not reach.
[[maybe_unused]] constexpr std::int64_t kBytesPerRecord = 256;

/// Values with a handle over them, and what a serial run makes of each quarter.
class CheckedValues {
 public:
  static constexpr std::size_t kWhole = 4;

  CheckedValues(const Runtime& runtime, std::size_t size) : values_(size) {
    std::iota(values_.begin(), values_.end(), 0U);
    const auto whole = runtime.vector(std::span{values_});
    for (const auto& quarter : split(whole, blocks(kWhole))) handles_.push_back(quarter);
    handles_.push_back(whole);
  }

  /// `which` is a quarter, or `kWhole`.
  void update(const Context& context, const SoakUpdate& codelet, std::size_t which) {
    context.submit(codelet, ++number_, read_write(handles_[which]));
    for (std::size_t quarter = 0; quarter < kWhole; ++quarter) {
      if (which != quarter && which != kWhole) continue;
      factors_[quarter] *= 3;
      offsets_[quarter] = 3 * offsets_[quarter] + number_;
    }
  }

  [[nodiscard]] bool are_right() const { return match(acquire(read(handles_.back())).data()); }

  [[nodiscard]] bool come_home_right() {
    handles_.clear();
    return match(values_.data());
  }

 private:
  [[nodiscard]] bool match(const unsigned* values) const {
    const std::size_t length = values_.size() / kWhole;
    for (unsigned i = 0, quarter = 0; quarter < kWhole; ++quarter) {
      for (const std::size_t end = i + length; i < end; ++i) {
        if (values[i] != factors_[quarter] * i + offsets_[quarter]) return false;
      }
    }
    return true;
  }

  std::vector<unsigned> values_;
  std::vector<Vector<unsigned>> handles_;
  unsigned number_ = 0;
  std::array<unsigned, kWhole> factors_{1, 1, 1, 1};
  std::array<unsigned, kWhole> offsets_{};
};

struct SoakSample {
  std::int64_t resident = 0;
  std::int64_t heap = 0;  // Not a sanitizer's.
  std::int64_t device = 0;
  std::int64_t threads = 0;
  std::int64_t files = 0;
  std::int64_t records = 0;
};

std::int64_t entries_in(const char* folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }

SoakSample sample_process() {
  malloc_trim(0);
  const auto heap = mallinfo2();
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return {.resident = pages * sysconf(_SC_PAGESIZE),
          .heap = static_cast<std::int64_t>(heap.uordblks + heap.hblkhd),
          .threads = entries_in("/proc/self/task"),
          .files = entries_in("/proc/self/fd")};
}

class Soaker {
 public:
  Soaker(const Runtime& runtime, const SoakOptions& options)
      : runtime_(runtime),
        options_(options),
        share_(runtime.machine().gpus[0].sm_count / 6),
        lender_(runtime.context({.name = "lender", .sms = 2 * share_, .lends = true})),
        borrower_(runtime.context({.name = "borrower", .sms = share_ / 2, .borrows = true})),
        lenders_values_(runtime, options.unit),
        borrowers_values_(runtime, 4 * options.unit) {
    runtime.gpu_memory().set_cap(10 * options.unit * sizeof(unsigned));
  }

  void run_for(std::chrono::duration<double> length) {
    const auto end = std::chrono::steady_clock::now() + length;
    std::vector<std::jthread> threads;
    for (const auto job : {&Soaker::serve, &Soaker::borrow, &Soaker::churn, &Soaker::churn, &Soaker::churn}) {
      threads.emplace_back([this, job, end, dice = Dice(seeds_())]() mutable {
        do {
          EXPECT_NO_THROW((this->*job)(dice));
        } while (std::chrono::steady_clock::now() < end && !::testing::Test::HasFailure());
      });
    }
    threads.clear();
    EXPECT_NO_THROW(runtime_.wait());
  }

  [[nodiscard]] SoakSample sample() const {
    const auto records = std::ssize(runtime_.history()) + std::ssize(borrower_.stats().reclaims);
    SoakSample sample = sample_process();
    sample.device = options_.device_bytes();
    sample.records = records;
    return sample;
  }

  void report() const {
    const MemoryUse use = runtime_.gpu_memory().use();
    const std::size_t reclaims = borrower_.stats().reclaims.size();
    std::printf("%zu tasks, %zu contexts, %zu resizes, %zu evictions, %zu results checked; %zu reclaims on record\n",
                tasks_.load(), contexts_.load(), resizes_.load(), std::size_t{use.evictions}, checks_.load(), reclaims);
    EXPECT_GT(use.evictions, 0U);
    EXPECT_LE(use.peak, use.cap);
  }

 private:
  void submit_some(Dice& dice, const Context& context, CheckedValues& values, unsigned count) {
    const bool in_parts = dice() % 2 == 0;
    for (unsigned i = 0; i < count; ++i) {
      values.update(context, dice() % 4 == 0 ? options_.library : options_.marked,
                    in_parts ? dice() % CheckedValues::kWhole : CheckedValues::kWhole);
    }
    tasks_ += count;
  }

  void check(bool right) {
    EXPECT_TRUE(right);
    ++checks_;
  }

  void serve(Dice& dice) {
    submit_some(dice, lender_, lenders_values_, 1 + dice() % 4);
    lender_.wait();
    if (dice() % 4 == 0) check(lenders_values_.are_right());
    if (dice() % 8 == 0) options_.use_stream(lender_.stream());
    std::this_thread::sleep_for(std::chrono::microseconds(dice() % 500));
  }

  void borrow(Dice& dice) {
    submit_some(dice, borrower_, borrowers_values_, 32);
    check(borrowers_values_.are_right());
  }

  void churn(Dice& dice) {
    const auto some_sms = [&] { return 2 + static_cast<int>(dice() % (share_ - 1)); };
    const std::vector<std::string> policies = policy_names();
    CheckedValues values(runtime_, options_.unit << dice() % 3);
    const unsigned role = dice() % 3;
    const Context context = runtime_.context(
        {.sms = some_sms(), .lends = role == 0, .borrows = role == 1, .policy = policies[dice() % policies.size()]});
    for (const int sms : {dice() % 4 == 0 ? 0 : some_sms(), some_sms()}) {
      submit_some(dice, context, values, 6);
      context.resize({.sms = sms});
      ++resizes_;
    }
    if (dice() % 2 == 0) {
      submit_some(dice, context.context({.sms = context.lease().sms.size() / 2}), values, 6);
      ++contexts_;
    }
    if (dice() % 4 == 0) {
      values.update(runtime_.context({.cpus = 1, .shares = true}), on_a_core_, dice() % CheckedValues::kWhole);
      ++contexts_;
    }
    submit_some(dice, context, values, 6);
    check(values.come_home_right());
    context.wait();
    ++contexts_;
  }

  const Runtime& runtime_;
  const SoakOptions& options_;
  const SoakUpdate on_a_core_{"on a core", on_cpu([](CpuTask&, unsigned number, VectorView<unsigned> values) {
                                for (unsigned& value : values) value = 3 * value + number;
                              })};
  const int share_;  // The most SMs that a short-lived context takes.
  const Context lender_;
  const Context borrower_;
  CheckedValues lenders_values_;
  CheckedValues borrowers_values_;
  std::mt19937 seeds_{1};
  std::atomic<std::size_t> tasks_ = 0;
  std::atomic<std::size_t> contexts_ = 0;
  std::atomic<std::size_t> resizes_ = 0;
  std::atomic<std::size_t> checks_ = 0;
};

// A driver pools a library handle and a workspace for each queue that has been in use at once, some 100 MiB with
// cuBLAS. Chance reaches that peak too late for any warm-up, so this has as many in use as the soak's 8 contexts can
// have.
void fill_library_pools(const Runtime& runtime, const SoakOptions& options) {
  constexpr int kMostQueues = 8 * 4;
  CheckedValues values(runtime, options.unit);
  std::vector<Context> contexts(kMostQueues);
  for (Context& context : contexts) {
    context = runtime.context({.sms = runtime.machine().gpus[0].groups.front(), .shares = true});
    values.update(context, options.library, CheckedValues::kWhole);
    context.wait();
  }
  EXPECT_TRUE(values.are_right());
}

void expect_flat(const SoakSample& warm, const SoakSample& later, const SoakOptions& options) {
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // They keep what is freed, in a heap of their own.
  const std::int64_t for_records = kBytesPerRecord * (later.records - warm.records);
  EXPECT_LE(later.resident - warm.resident - for_records, options.resident_slack);
  EXPECT_LE(later.heap - warm.heap - for_records, options.heap_slack);
#endif
  EXPECT_LE(later.device - warm.device, options.device_slack);
  EXPECT_LE(later.threads - warm.threads, 5);  // The system may list the threads that have just been joined.
  EXPECT_LE(later.files, warm.files);
}

}  // namespace

void soak(const Runtime& runtime, const SoakOptions& options) {
  const char* const seconds = std::getenv("SMLEASE_SOAK_SECONDS");
  const auto length = seconds != nullptr ? std::chrono::duration<double>(std::stod(seconds)) : options.length;
  const auto mib = [](std::int64_t bytes) { return static_cast<double>(bytes) / (1 << 20); };

  // Left to itself, malloc keeps megabytes of freed memory in each thread's arena, out of reach of `malloc_trim`.
  mallopt(M_TRIM_THRESHOLD, 128 << 10);
  fill_library_pools(runtime, options);
  Soaker soaker(runtime, options);
  std::vector<SoakSample> samples;
  std::printf("seconds  resident MiB  heap MiB  device MiB  threads  files  records\n");
  for (int round = 1; round <= kSoakRounds && !::testing::Test::HasFailure(); ++round) {
    soaker.run_for(length / kSoakRounds);
    const SoakSample& now = samples.emplace_back(soaker.sample());
    std::printf("%7.1f %13.1f %9.2f %11.1f %8ld %6ld %8ld\n", length.count() * round / kSoakRounds, mib(now.resident),
                mib(now.heap), mib(now.device), now.threads, now.files, now.records);
    std::fflush(stdout);
  }
  soaker.report();
  if (samples.size() == kSoakRounds) expect_flat(samples[kWarmUpRounds - 1], samples.back(), options);
}

}  // namespace smlease::testing
