#pragma once

/// Marks the members of views that CUDA kernels may call.
#ifdef __CUDACC__
#define SMLEASE_HOST_DEVICE __host__ __device__
#else
#define SMLEASE_HOST_DEVICE
#endif
