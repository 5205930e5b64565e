#include "faults/sweep.hpp"

#include <gmock/gmock.h>

#include <cstdio>
#include <cstdlib>
#include <future>
#include <utility>

namespace smlease::testing {
namespace {

const auto kNamesTheFailure = ::testing::HasSubstr("fake device");

/// Takes what the library writes to `stderr`. A sanitizer's reports still get out, as they go to the descriptor.
class Eavesdropper {
 public:
  Eavesdropper() = default;
  Eavesdropper(const Eavesdropper&) = delete;
  Eavesdropper& operator=(const Eavesdropper&) = delete;
  ~Eavesdropper() {
    std::fclose(std::exchange(stderr, original_));
    std::free(text_);
  }

  [[nodiscard]] std::string heard() const {
    std::fflush(stderr);
    return {text_, size_};
  }

 private:
  char* text_ = nullptr;
  std::size_t size_ = 0;
  std::FILE* original_ = std::exchange(stderr, open_memstream(&text_, &size_));
};

struct Injection {
  std::size_t device = 0;
  std::size_t operation = 0;
  int nth = 0;  // Zero for none.
  bool lasts = false;

  [[nodiscard]] std::string to_string() const {
    return "call " + std::to_string(nth) + " of operation " + std::to_string(operation) + " on device " +
           std::to_string(device) + (lasts ? " faults it" : " fails");
  }
};

using DeviceCounts = std::array<FakeCounts, 2>;

DeviceCounts run_injected(const SweptProgram& program, const Injection& injection) {
  SCOPED_TRACE(injection.to_string());
  const Hardware hardware = fake_hardware({.cores = 1, .gpus = 1, .sms = 32, .opencl = 1, .max_lag = 1});
  const std::array devices{&as_fake(*hardware.gpus[0]), &as_fake(*hardware.opencl[0])};
  const auto operation = static_cast<Operation>(injection.operation);
  (devices.at(injection.device)->*(injection.lasts ? &FakeDevice::fault_at : &FakeDevice::fail))(operation,
                                                                                                 injection.nth);

  const Eavesdropper eavesdropper;
  Trial trial(hardware);
  trial.succeeds([&] { program(trial); });
  trial.let_go();
  EXPECT_TRUE(eventually([&] { return hardware.gpus[0].use_count() == 1; })) << "the runtime has not ended";
  if (trial.owes_message()) {
    EXPECT_THAT(eavesdropper.heard(), kNamesTheFailure);
  }
  EXPECT_TRUE(injection.nth > 0 || (!trial.saw_error() && eavesdropper.heard().empty())) << eavesdropper.heard();

  const DeviceCounts counts{devices[0]->counts(), devices[1]->counts()};
  for (const FakeCounts& left : counts) {
    EXPECT_THAT(
        (std::array{left.live_allocations, left.pinned_bytes, left.live_queues, left.live_leases, left.misuses}),
        ::testing::Each(0U));
  }
  return counts;
}

DeviceCounts run_in_time(const SweptProgram& program, const Injection& injection) {
  auto counts = std::async(std::launch::async, run_injected, program, injection);
  if (counts.wait_for(2 * kPatience) == std::future_status::ready) return counts.get();
  ADD_FAILURE() << "the program hangs when " << injection.to_string();
  std::fflush(stdout);
  std::abort();
}

}  // namespace

bool Trial::succeeds(const std::function<void()>& action) try {
  action();
  return true;
} catch (const Error& error) {
  EXPECT_THAT(error.what(), kNamesTheFailure);
  saw_error_ = true;
  return false;
}

void Trial::expect(const Vector<int>& handle, const std::vector<int>& expected) {
  succeeds([&] {
    const auto view = acquire(read(handle));
    EXPECT_EQ(std::vector(view.begin(), view.end()), expected) << handle.name();
  });
}

void Trial::expect_at_home(const std::vector<int>& values, const std::vector<int>& expected) {
  if (!succeeds([&] { runtime().wait(); })) return;
  EXPECT_EQ(values, expected);
}

void Trial::let_go() {
  if (!runtime_) return;
  int value = 1;
  const Context cores = runtime().context({.cpus = 1});
  cores.submit(call(), [&] { ++value; }).wait();
  EXPECT_EQ(value, 2);
  runtime_.reset();
}

void Trial::expect_after_shutdown(const std::vector<int>& values, const std::vector<int>& expected) {
  owes_message_ |= values != expected;
}

std::array<int, kOperations> count_calls(const SweptProgram& program) {
  const DeviceCounts counts = run_in_time(program, {});
  std::array<int, kOperations> sums{};
  std::ranges::transform(counts[0].calls, counts[1].calls, sums.begin(), std::plus());
  return sums;
}

void sweep_failures(const SweptProgram& program) {
  const DeviceCounts clean = run_in_time(program, {});
  int runs = 0;
  for (std::size_t device = 0; device < clean.size(); ++device) {
    for (std::size_t operation = 0; operation < kOperations; ++operation) {
      for (int nth = 1; nth <= clean[device].calls[operation] && !::testing::Test::HasFailure(); ++nth, runs += 2) {
        for (const bool lasts : {false, true}) run_in_time(program, {device, operation, nth, lasts});
      }
    }
  }
  std::printf("%d runs\n", runs);
}

}  // namespace smlease::testing
