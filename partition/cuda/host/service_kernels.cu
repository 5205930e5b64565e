// The library's own kernels. They are built into an image that the driver loads, so the library needs no CUDA runtime.
#include <smlease/partition/cuda/device/state.cuh>

/// Marks the SMs that its blocks land on, and holds each for long enough that later blocks go elsewhere.
extern "C" __global__ void mark_sms(unsigned* seen, unsigned hold_cycles) {
  using namespace smlease::detail;
  if (is_leader()) seen[min(sm_id(), U32{kMostSmIds})] = 1;
  for (const U32 start = cycles(); cycles() - start < hold_cycles;) __nanosleep(100);
}

/// Ends every kernel of the context, which nothing on the host can do.
extern "C" __global__ void stop_device() { __trap(); }
