// The library's own kernels. They are built into an image that the driver loads, so the library needs no CUDA runtime.
// They use nothing that the toolkit's oldest architecture lacks.
#include <smlease/partition/cuda/device/state.cuh>

using namespace smlease::detail;

/// Marks the SMs that its blocks land on. They stay until `expected` SMs have one, so that the blocks still to be
/// placed go elsewhere, also to SMs that are full of other work for now.
extern "C" __global__ void mark_sms(SmsSeen* sms, U32 expected, U32 least_cycles, U32 most_cycles) {
  if (is_first_thread()) {
    if (atomicExch(&sms->seen[min(sm_id(), U32{kMostSmIds})], 1) == 0) atomicAdd(&sms->count, 1);
    const volatile U32& count = sms->count;
    for (const U32 start = cycles(); cycles() - start < (count < expected ? most_cycles : least_cycles);) {
    }
  }
  __syncthreads();
}

/// Ends every kernel of the context, which nothing on the host can do.
extern "C" __global__ void stop_device() { __trap(); }
