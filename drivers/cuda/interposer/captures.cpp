#include <smlease/drivers/cuda/interposer/captures.hpp>

#include <smlease/partition/cuda/driver_api.hpp>

#include <algorithm>

namespace smlease::interposer {

// Like all of the interposer's state it is never destroyed, since programs call CUDA while they exit.
Captures& Captures::get() {
  static auto& captures = *new Captures;
  return captures;
}

// The legacy stream gives an error while a stream that it waits for is capturing. Its call is then the driver's to
// refuse.
bool Captures::is_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = SMLEASE_CU_ENTRY(cuStreamIsCapturing)(stream, &status);
  return result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

Captures::Origin Captures::origin(CUstream stream) {
  return {stream, stream == CU_STREAM_PER_THREAD ? std::this_thread::get_id() : std::thread::id()};
}

bool Captures::any_on_this_thread() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(origins_, [](const auto& entry) { return entry.second == std::this_thread::get_id(); });
}

void Captures::add(CUstream stream) {
  const std::scoped_lock lock(mutex_);
  origins_.emplace(origin(stream), std::this_thread::get_id());
  any_ = true;
}

void Captures::remove_if_ended(CUstream stream) {
  if (!is_capturing(stream)) remove(stream);
}

void Captures::remove(CUstream stream) {
  if (!any()) return;
  const std::scoped_lock lock(mutex_);
  origins_.erase(origin(stream));
  any_ = !origins_.empty();
}

}  // namespace smlease::interposer
