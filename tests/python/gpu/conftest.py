"""Fixtures for a real GPU, which tell where kernels ran. The tests of a library that is missing skip themselves."""

import numpy as np
import pytest
import smlease as sl

BLOCKS = 4096
RECORD = """
  unsigned sm;
  asm volatile("mov.u32 %0, %%smid;" : "=r"(sm));
  for (const long long start = clock64(); clock64() - start < cycles;) {}
  if (threadIdx.x == 0) seen[blockIdx.x] = sm;
"""
MARKED = (
    f"__global__ void record(SMLEASE_KERNEL_ARGS, long long cycles, int* seen) {{ SMLEASE_BEGIN {RECORD} SMLEASE_END }}"
)
PLAIN = f'extern "C" __global__ void record(long long cycles, int* seen) {{ {RECORD} }}'


@pytest.fixture(scope="package")
def runtime():
    runtime = sl.Runtime(opencl=0, models="")
    if not runtime.machine.gpus or runtime.machine.gpus[0].sm_count < 100:
        pytest.skip("needs a GPU of 100 SMs or more")
    return runtime


@pytest.fixture(scope="package")
def torch(runtime):
    return pytest.importorskip("torch")


@pytest.fixture(scope="package")
def record(runtime):
    return sl.Kernel(MARKED, "record")


@pytest.fixture
def ids_of(runtime, record):
    """The hardware's ids of a context's SMs, as a marked kernel finds them."""

    def find(context):
        seen = np.full(BLOCKS, -1, np.int32)
        with runtime.array(seen) as handle:
            context.submit(record(grid=BLOCKS, block=256), 20_000, sl.write(handle)).wait()
        assert len(set(seen)) == len(context.lease().sms)
        return set(seen.tolist())

    return find


@pytest.fixture(scope="package")
def cupy_record(runtime):
    """Launches a CuPy kernel on a stream, which records its SMs in an array."""
    cupy = pytest.importorskip("cupy")
    kernel = cupy.RawKernel(PLAIN, "record")

    def launch(stream, address):
        with cupy.cuda.Stream.from_external(stream):
            kernel((BLOCKS,), (256,), (np.int64(20_000), np.uint64(address)))

    return launch
