"""Kernels from source and Python functions as tasks on a GPU."""

import numpy as np
import pytest
import smlease as sl

from gpu.conftest import BLOCKS


def test_a_kernel_from_source_and_the_built_in_ones_work_on_host_and_device_arrays(runtime, torch):
    source = """__global__ void mix(SMLEASE_KERNEL_ARGS, size_t n, short a, const float* x, double b, float* y) {
      SMLEASE_BEGIN
      const size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
      if (i < n) y[i] += a * x[i] + b;
      SMLEASE_END
    }"""
    xs, ys = np.arange(1000, dtype=np.float32), torch.ones(1000, device="cuda")
    a, b, c = (torch.rand(shape, device="cuda") for shape in [(40, 72), (40, 36), (72, 36)])
    product = c + 2 * a.T @ b
    with runtime.context(sms=5) as context, runtime.array(xs) as x, runtime.array(ys) as y:
        context.submit(sl.Kernel(source, "mix")(grid=4, block=256), 1000, -3, sl.read(x), 0.5, sl.read_write(y))
        context.submit(sl.axpy, 4, sl.read(x), sl.read_write(y))
        context.submit(
            sl.gemm, 2, sl.read(runtime.array(a)), sl.read(runtime.array(b)), sl.read_write(runtime.array(c))
        )
        with sl.acquire(sl.read(y)) as host:
            assert (host == xs + 1.5).all()
    assert (ys.cpu().numpy() == xs + 1.5).all()
    torch.testing.assert_close(c, product)


def test_a_kernel_from_source_follows_a_resize_while_it_runs(runtime, record, ids_of):
    seen = np.full(100_000, -1, np.int32)
    with runtime.context(sms=3) as context:
        few = ids_of(context)
        with runtime.array(seen) as handle:
            task = context.submit(record(grid=len(seen), block=1024), 40_000, sl.write(handle))
            assert not task.wait(0.05)
            context.resize(sms=64)
        assert set(seen[:100]) <= few
        assert set(seen) == ids_of(context)


def test_a_python_function_is_a_task_on_the_gpu(runtime, torch):
    def double(stream, x, y):
        with sl.pytorch.use(stream):
            torch.mul(torch.from_dlpack(x), 2, out=torch.from_dlpack(y))

    xs, ys = np.arange(12.0).reshape(3, 4).T, np.zeros((4, 6))
    with runtime.context(sms=8) as context, runtime.array(xs) as x, runtime.array(ys[:, ::2]) as y:
        context.submit(sl.Codelet("double", cuda=double), sl.read(x), sl.write(y))
    assert (ys[:, ::2] == 2 * xs).all() and not ys[:, 1::2].any()


def test_run_gives_a_codelet_for_the_gpu_alone_the_lease_s_stream(runtime, torch, cupy_record, ids_of):
    def note_sms(stream, seen):
        cupy_record(stream, seen.data_ptr())
        return len(stream.sms)

    def fail(stream):
        raise KeyError("no luck")

    seen = torch.full((BLOCKS,), -1, dtype=torch.int32, device="cuda")
    torch.cuda.synchronize()
    with runtime.context(cpus=1, sms=16) as context:
        assert context.run(sl.Codelet("note", cuda=note_sms), seen) == 16
        assert set(seen.tolist()) == ids_of(context)
        with pytest.raises(KeyError, match="no luck"):
            context.run(sl.Codelet("fail", cuda=fail))


def test_compiled_kernels_are_replayed_as_a_graph_and_python_functions_as_tasks(runtime, torch):
    def double(stream, y):
        with sl.pytorch.use(stream):
            torch.from_dlpack(y).mul_(2)

    source = "__global__ void add(SMLEASE_KERNEL_ARGS, float* y) { SMLEASE_BEGIN ++y[threadIdx.x]; SMLEASE_END }"
    add = sl.Kernel(source, "add")(grid=1, block=64)
    xs, ys = np.ones(64, np.float32), np.zeros(64, np.float32)
    with runtime.context(sms=16) as context, runtime.array(xs) as x, runtime.array(ys) as y:
        compiled = context.record(
            lambda: (context.submit(add, sl.read_write(y)), context.submit(sl.axpy, 2, sl.read(x), sl.read_write(y)))
        )
        interpreted = context.record(lambda: context.submit(sl.Codelet("double", cuda=double), sl.read_write(y)))
        for _ in range(4):
            compiled.replay()
            interpreted.replay()
    assert (ys == 90).all()
    assert (compiled.stats().graph_launches, interpreted.stats().graph_launches) == (3, 0), (
        compiled.stats().why_no_graph
    )


def test_host_views_of_a_gpu_array_write_through_and_outlive_the_handle(runtime, torch):
    tensor, kept = torch.ones(1 << 20, device="cuda"), []
    with runtime.context(cpus=1) as context, runtime.array(tensor) as x:
        context.submit(lambda values: kept.append(np.add(values, 1, out=values)), sl.read_write(x))
        with sl.acquire(sl.read_write(x)) as acquired:
            acquired *= 3
    assert (tensor == 6).all()
    assert (kept[0] == 2).all()
    assert (acquired == 6).all()
