"""PyTorch and CuPy run on a lease of 16 SMs."""

import sys

import smlease as sl

runtime = sl.Runtime(opencl=0)
if not runtime.machine.gpus:
    print("This example needs a GPU, PyTorch and CuPy.")
    sys.exit(77)

import cupy  # noqa: E402
import torch  # noqa: E402

model, x, w = torch.nn.Linear(1024, 1024, device="cuda"), torch.ones(64, 1024, device="cuda"), cupy.ones(4096)

serve = runtime.context("serve", sms=16, lends=True)

with sl.pytorch.stream(serve):  # PyTorch's current stream, which Triton uses too
    y = model(x)

with serve.stream() as s, cupy.cuda.Stream.from_external(s):  # s has __cuda_stream__
    z = cupy.fft.fft(w)

torch.testing.assert_close(y, model(x), atol=1e-4, rtol=1e-4)
assert z[0] == 4096
