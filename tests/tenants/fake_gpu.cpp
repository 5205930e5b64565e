#include "fake_gpu.hpp"

#include <algorithm>
#include <thread>

namespace smlease::testing {

bool all_done(const FakeSteps& steps) {
  return std::ranges::all_of(steps, [](const auto& step) { return !step || step->done; });
}

FakeGpu& FakeGpu::get() {
  static auto& gpu = *new FakeGpu;
  return gpu;
}

FakeGpu::FakeGpu() {
  std::thread([this] { serve(); }).detach();
}

CUstream FakeGpu::make_stream(CUgreenCtx green, bool blocking) {
  return &streams_.emplace_back(CUstream_st{green, blocking});
}

CUstream_st& FakeGpu::stream(CUstream handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY) return streams_.front();
  if (handle != CU_STREAM_PER_THREAD) return *handle;
  thread_local CUstream own = make_stream(nullptr, true);
  return *own;
}

std::shared_ptr<FakeStep> FakeGpu::queue(CUstream_st& stream, std::function<bool()> run, FakeSteps after) {
  CUstream_st& legacy = streams_.front();
  for (const CUstream_st& other : streams_) {
    const bool implied = &stream == &legacy ? other.blocking : stream.blocking && &other == &legacy;
    if (implied || &other == &stream) after.push_back(other.last);
  }
  changed_.notify_all();
  return stream.last = steps_.emplace_back(std::make_shared<FakeStep>(FakeStep{std::move(run), std::move(after)}));
}

bool FakeGpu::is_capturing() const {
  return std::ranges::any_of(streams_, [](const CUstream_st& stream) { return stream.capture != nullptr; });
}

void FakeGpu::await(std::unique_lock<std::mutex>& lock, const FakeSteps& steps) {
  changed_.wait(lock, [&] { return all_done(steps); });
}

// It starts late and takes the newest step that may run, which brings out any order that is missing.
void FakeGpu::serve() {
  for (auto lock = this->lock();;) {
    changed_.wait(lock, [this] { return !steps_.empty(); });
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    lock.lock();
    for (auto next = steps_.end(); next != steps_.begin();) {
      FakeStep& step = **--next;
      if (!all_done(step.after) || !step.run()) continue;
      step = {.run = {}, .done = true, .time = std::chrono::steady_clock::now()};
      steps_.erase(next);
      next = steps_.end();
    }
    changed_.notify_all();
  }
}

}  // namespace smlease::testing
