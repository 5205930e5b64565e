"""A marked kernel is compiled from a string, and runs on 5 SMs."""

import sys

import numpy as np
import smlease as sl

saxpy = sl.Kernel(
    """__global__ void saxpy(SMLEASE_KERNEL_ARGS, size_t n, float a, const float* x, float* y) {
      SMLEASE_BEGIN
      const size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
      if (i < n) y[i] += a * x[i];
      SMLEASE_END
    }""",
    "saxpy",
)

runtime = sl.Runtime(opencl=0)
if not runtime.machine.gpus:
    print("This example needs a GPU.")
    sys.exit(77)

n = 1 << 20
xs, ys = np.ones(n, np.float32), np.ones(n, np.float32)
with runtime.context("batch", sms=5) as batch, runtime.array(xs) as x, runtime.array(ys) as y:
    batch.submit(saxpy(grid=(n + 255) // 256, block=256), n, 3.0, sl.read(x), sl.read_write(y))
assert (ys == 4).all()
