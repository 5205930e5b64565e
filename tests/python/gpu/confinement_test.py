"""Other libraries' kernels keep to the lease of their stream block."""

import time

import pytest
import smlease as sl

from gpu.conftest import BLOCKS


@pytest.mark.parametrize("sms", [16, 64, "all"])
def test_cupy_stays_inside_the_lease(runtime, torch, cupy_record, ids_of, sms):
    seen = torch.full((BLOCKS,), -1, dtype=torch.int32, device="cuda")
    with runtime.context(sms=sms) as context:
        with context.stream() as stream:
            cupy_record(stream, seen.data_ptr())
        assert set(seen.tolist()) == ids_of(context)
        assert stream.sms == context.lease().sms


@pytest.mark.parametrize("sms", [16, 64, "all"])
def test_triton_stays_inside_the_lease(runtime, torch, ids_of, sms):
    pytest.importorskip("triton")
    from triton_kernel import record_sms

    with runtime.context(sms=sms) as context:
        with sl.pytorch.stream(context):
            seen = torch.full((16 * BLOCKS,), -1, dtype=torch.int32, device="cuda")
            record_sms[(len(seen),)](seen)
        assert set(seen.tolist()) == ids_of(context)


def test_a_matmul_cannot_outrun_its_lease(runtime, torch):
    a = torch.randn(4096, 4096, dtype=torch.bfloat16, device="cuda")
    expected, rates = a @ a, []
    with runtime.context(sms="all") as context:
        for sms in ("all", 64, 16):
            context.resize(sms=sms).wait()
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            with sl.pytorch.stream(context):
                torch.testing.assert_close(a @ a, expected)
                start.record()
                for _ in range(20):
                    a @ a
                end.record()
            rates.append(20 * 2 * 4096**3 / start.elapsed_time(end) / 1e9)
    print("TFLOP/s on all, 64 and 16 SMs:", [round(rate) for rate in rates])
    assert rates[1] < 0.75 * rates[0] and rates[2] < 0.4 * rates[1]


@pytest.mark.parametrize("on_side_stream", [False, True])
def test_a_block_follows_the_work_that_made_its_inputs(runtime, torch, on_side_stream):
    with runtime.context(sms=16) as context, torch.cuda.stream(torch.cuda.Stream() if on_side_stream else None):
        x = torch.zeros(1, device="cuda")
        for expected in (1, 2):  # The first round may load kernels, which waits for the device.
            torch.cuda._sleep(50_000_000)
            x += 1
            with sl.pytorch.stream(context):
                y = x.clone()
            assert y.item() == expected


def test_a_stream_needs_a_whole_group_and_keeps_its_context(runtime):
    with runtime.context(sms=3) as small, pytest.raises(sl.ResourceError, match="sizes"), small.stream():
        pass
    with runtime.context(sms="all").stream(), pytest.raises(sl.ResourceError):
        runtime.context(sms=1)


def test_a_graph_follows_resizes(runtime, torch, cupy_record, ids_of):
    seen, calls = torch.zeros(BLOCKS, dtype=torch.int32, device="cuda"), torch.zeros(1, device="cuda")
    graph = sl.pytorch.Graph(lambda: (cupy_record(torch.cuda.current_stream(), seen.data_ptr()), calls.add_(1)))
    with runtime.context(sms="all") as context:
        for sms in ("all", "all", 16, 16, 64, 64, "all"):
            context.resize(sms=sms).wait()
            seen.fill_(-1)
            with context.stream() as stream:
                graph(stream)
            assert set(seen.tolist()) == ids_of(context)
    assert calls.item() == 7


def seconds_in(torch, context, action):
    """The least of three tries."""

    def once():
        start = time.perf_counter()
        with sl.pytorch.stream(context):
            action()
        return time.perf_counter() - start

    torch.cuda.synchronize()
    return min(once() for _ in range(3))


def test_a_block_holds_other_streams_and_graphs_from_elsewhere(runtime, torch, cupy_record, ids_of):
    seen = torch.full((3, BLOCKS), -1, dtype=torch.int32, device="cuda")
    cupy_record(torch.cuda.current_stream(), seen[0].data_ptr())
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        cupy_record(torch.cuda.current_stream(), seen[0].data_ptr())
    with runtime.context(sms=16) as context:
        for sms in 16, 64, 8:
            context.resize(sms=sms).wait()
            with sl.pytorch.stream(context):
                graph.replay()
                cupy_record(torch.cuda.Stream(), seen[1].data_ptr())
                cupy_record(torch.cuda.default_stream(), seen[2].data_ptr())
            assert [set(row) for row in seen.tolist()] == [ids_of(context)] * 3


def test_a_graphs_fills_and_copies_move_with_its_kernels(runtime, torch, cupy_record, ids_of):
    cupy = pytest.importorskip("cupy")
    seen, filled, copied = (torch.zeros(BLOCKS, dtype=torch.int32, device="cuda") for _ in range(3))
    given, answer = torch.arange(BLOCKS, dtype=torch.int32).pin_memory(), torch.zeros_like(seen).cpu().pin_memory()

    def work():
        stream = torch.cuda.current_stream()
        cupy_record(stream, seen.data_ptr())
        cupy.cuda.runtime.memsetAsync(filled.data_ptr(), 1, filled.nbytes, stream.cuda_stream)
        copied.copy_(given, non_blocking=True)
        filled.copy_(copied.add_(filled))
        answer.copy_(filled, non_blocking=True)

    work()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        work()
    with runtime.context(sms=16) as context:
        for sms in 16, 64:
            context.resize(sms=sms).wait()
            given += 1
            with sl.pytorch.stream(context):
                graph.replay()
            assert torch.equal(answer, given + 0x01010101)
            assert set(seen.tolist()) == ids_of(context)


def test_cudnn_keeps_to_the_lease_on_streams_of_its_own(runtime, torch):
    model, inputs = torch.nn.LSTM(1024, 1024, 4).cuda(), torch.randn(32, 256, 1024, device="cuda")
    with runtime.context(sms=64) as context:
        wide = seconds_in(torch, context, lambda: model(inputs)[0].sum().backward())
        context.resize(sms=8).wait()
        assert seconds_in(torch, context, lambda: model(inputs)[0].sum().backward()) > 3 * wide


def test_a_cooperative_kernel_that_is_sized_for_the_whole_gpu_runs(runtime, torch):
    layer = torch.nn.BatchNorm2d(64).cuda().to(memory_format=torch.channels_last)
    images = torch.randn(128, 64, 112, 112, device="cuda", dtype=torch.half).to(memory_format=torch.channels_last)
    expected = layer(images)
    with runtime.context(sms=16) as context, sl.pytorch.stream(context):
        result = layer(images)
        result.sum().backward()
    assert torch.equal(result, expected)


def test_a_backward_pass_follows_the_lease_of_its_own_block(runtime, torch):
    weight, losses = torch.randn(4096, 4096, device="cuda", requires_grad=True), []
    with runtime.context(sms=64) as closed, sl.pytorch.stream(closed):
        losses += [(weight @ weight).sum() for _ in range(3)]
    with runtime.context(sms=64) as context:
        with sl.pytorch.stream(context):
            losses += [(weight @ weight).sum() for _ in range(6)]
        wide = seconds_in(torch, context, lambda: losses.pop().backward())
        context.resize(sms=16).wait()
        for _ in "of this context", "of the closed one":
            assert seconds_in(torch, context, lambda: losses.pop().backward()) > 2.5 * wide


def test_resizes_cost_pytorch_no_memory(runtime, torch):
    reserved = []
    with runtime.context(sms=8) as context:
        for sms in range(8, 121, 8):
            context.resize(sms=sms).wait()
            with sl.pytorch.stream(context):
                torch.ones(1 << 26, device="cuda")
            reserved.append(torch.cuda.memory_reserved())
    assert reserved[-1] == reserved[0]
