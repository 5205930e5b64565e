// The device behind the fake CUDA driver: a thread that runs host functions as kernels, in any order that the streams
// allow.
#pragma once

#include <cuda.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace smlease::testing {

inline constexpr int kFakeSms = 32;

/// What a `CUfunction` points to. It is given the launch's one argument and its SMs, and is tried again if it says
/// false.
using FakeKernel = bool(std::uint64_t argument, int sms);

struct FakeStep {
  std::function<bool()> run;
  std::vector<std::shared_ptr<FakeStep>> after{};
  bool done = false;
  std::chrono::steady_clock::time_point time{};
};
using FakeSteps = std::vector<std::shared_ptr<FakeStep>>;

}  // namespace smlease::testing

struct CUctx_st {
  int sms = 0;
};
struct CUgreenCtx_st : CUctx_st {};

struct CUevent_st {
  smlease::testing::FakeSteps steps;
};

struct CUstream_st {
  CUgreenCtx green = nullptr;
  bool blocking = false;
  std::shared_ptr<smlease::testing::FakeStep> last{};
  CUgraph capture = nullptr;
  CUgraphNode last_captured = nullptr;
};

namespace smlease::testing {

class FakeGpu {
 public:
  [[nodiscard]] static FakeGpu& get();

  [[nodiscard]] CUctx_st* primary() { return &primary_; }

  /// Held by every driver call, and by the device while it runs a step.
  [[nodiscard]] std::unique_lock<std::mutex> lock() { return std::unique_lock(mutex_); }

  // The lock must be held for the rest.
  [[nodiscard]] CUstream make_stream(CUgreenCtx green, bool blocking);
  [[nodiscard]] CUstream_st& stream(CUstream handle);
  std::shared_ptr<FakeStep> queue(CUstream_st& stream, std::function<bool()> run, FakeSteps after = {});
  [[nodiscard]] FakeSteps unfinished() const { return {steps_.begin(), steps_.end()}; }
  [[nodiscard]] bool is_capturing() const;
  void await(std::unique_lock<std::mutex>& lock, const FakeSteps& steps);

 private:
  FakeGpu();
  void serve();

  CUctx_st primary_{kFakeSms};
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<CUstream_st> streams_{{}};  // The first is the legacy one. They are never destroyed.
  std::list<std::shared_ptr<FakeStep>> steps_;
};

[[nodiscard]] bool all_done(const FakeSteps& steps);

/// Adds a kernel to the graph that the stream is capturing.
void capture_kernel(CUstream_st& stream, CUfunction function, std::uint64_t argument);

}  // namespace smlease::testing
