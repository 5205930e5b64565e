"""What compiling and submitting a Kernel check. None of it needs a GPU."""

import numpy as np
import pytest
import smlease as sl


def marked(parameters, body="", before=""):
    return f"{before}\n__global__ void k(SMLEASE_KERNEL_ARGS, {parameters}) {{ SMLEASE_BEGIN {body} SMLEASE_END }}"


@pytest.fixture(scope="module", autouse=True)
def kernel():
    source = marked(
        "unsigned char n, const T* __restrict__ x, __half* y", "", "#include <cuda_fp16.h>\ntemplate <class T>"
    )
    try:
        return sl.Kernel(source, "k<double>")
    except sl.ResourceError:
        pytest.skip("built without CUDA")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (marked("int* x", "*x = nope;"), r"kernel.cu\(2\).*nope"),
        (marked("int* x", "*x += 1; SMLEASE_YIELD;"), "line 2.*after writing to global memory"),
        (marked("float2 pair"), "float2"),
        ("__global__ void other() {}", '"k" is undefined'),
    ],
)
def test_a_kernel_that_could_not_run_as_written_is_refused(source, message):
    with pytest.raises(sl.UsageError, match=message):
        sl.Kernel(source, "k")


@pytest.mark.parametrize(
    "source",
    [
        marked("int* x", "*x = where();", "__device__ int where() { return blockIdx.x; }"),
        'extern "C" __global__ void k(int* x) {}',
    ],
)
def test_a_kernel_that_only_the_direct_form_can_run_takes_its_own_arguments(source, runtime):
    with pytest.raises(TypeError, match="takes 1 arguments"):
        runtime.context(cpus=1).submit(sl.Kernel(source, "k")(grid=1, block=1))


def test_arguments_are_checked_against_the_parameters(kernel, runtime):
    context, launch = runtime.context(cpus=1), kernel(grid=1, block=(4, 8))
    x, y, gaps = (runtime.array(a) for a in (np.zeros(4), np.zeros(4, np.float16), np.zeros(8)[::2]))
    for arguments, message in [
        ((1, sl.read(x)), "takes 3 arguments"),
        ((256, sl.read(x), sl.write(y)), "argument 1.*does not fit"),
        ((1.5, sl.read(x), sl.write(y)), "argument 1.*does not fit"),
        ((1, sl.read(y), sl.write(y)), "argument 2.*dtype"),
        ((1, sl.read(gaps), sl.write(y)), "contiguous"),
        ((1, sl.read(x), sl.read(y)), "argument 3.*const"),
    ]:
        with pytest.raises(TypeError, match=message):
            context.submit(launch, *arguments)
    with pytest.raises(sl.UsageError, match="only on cuda"):
        context.submit(launch, 255, sl.read(x), sl.write(y))
    with pytest.raises(sl.UsageError, match="out of range"):
        kernel(grid=1, block=2048)
