"""Stream blocks that lend and borrow SMs."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import smlease as sl
from conftest import eventually

from gpu.conftest import BLOCKS


def test_a_block_holds_its_sms_until_its_work_is_done(runtime, torch, record):
    serve, batch = runtime.context(sms="all", lends=True), runtime.context(borrows=True)
    seen = np.full(2_000_000, -1, np.int32)
    torch.cuda._sleep(1)
    with serve, batch, runtime.array(seen) as handle:
        task = batch.submit(record(grid=len(seen), block=1024), 40_000, sl.write(handle))
        eventually(lambda: batch.lease().loan)
        with sl.pytorch.stream(serve, wait=False) as stream:
            assert not batch.lease().loan
            torch.cuda._sleep(200_000_000)
        time.sleep(0.02)
        assert not batch.lease().loan and not stream.wait(0)
        assert task.wait(20) and stream.wait(0)
        with pytest.raises(sl.UsageError, match="is over"):
            stream.__cuda_stream__()
    assert seen.min() >= 0


def test_a_borrowers_graph_gives_way_between_its_kernels(runtime, torch):
    counter, side = torch.zeros(1 << 26, device="cuda"), torch.cuda.Stream()
    counter.add_(0).mul_(1)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        for _ in range(500):
            counter.mul_(-1)
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                counter[0:1].sub_(1)
            counter[1:].sub_(1)
            torch.cuda.current_stream().wait_stream(side)
            counter.mul_(-1)

    def replay():
        with sl.pytorch.stream(batch):
            graph.replay()
            return counter.min().item(), counter.max().item()

    def count_so_far():
        with sl.pytorch.stream(service):
            return abs(counter[0].item())

    with runtime.context(sms="all", lends=True) as service, runtime.context(borrows=True) as batch:
        count_so_far()
        with ThreadPoolExecutor() as pool:
            replayed = pool.submit(replay)
            eventually(count_so_far)
            with sl.pytorch.stream(service):
                before = count_so_far()
                time.sleep(0.1)
                assert count_so_far() - before < 20
                assert before < 400
            assert replayed.result() == (500, 500)


def test_a_borrowers_long_kernel_gives_way_between_its_blocks(runtime, torch):
    pytest.importorskip("triton")
    from triton_kernel import count_slowly

    counts, blocks = torch.zeros(1 << 20, device="cuda", dtype=torch.int32), 1 << 20

    def count():
        with sl.pytorch.stream(batch):
            count_slowly[(blocks,)](counts, 40_000)
            return counts.sum().item()

    def counted_so_far():
        with sl.pytorch.stream(service):
            return counts.sum().item()

    with runtime.context(sms="all", lends=True) as service, runtime.context(borrows=True) as batch:
        assert [count(), count(), counted_so_far()] == [blocks, 2 * blocks, 2 * blocks]
        with ThreadPoolExecutor() as pool:
            counted = pool.submit(count)
            eventually(lambda: counted_so_far() > 2 * blocks)
            with sl.pytorch.stream(service):
                time.sleep(0.3)
                assert counted_so_far() < 3 * blocks
            assert counted.result() == 3 * blocks


@pytest.mark.parametrize("as_task", [False, True])
def test_unmarked_work_borrows_and_gives_way_between_its_kernels(runtime, torch, as_task):
    counter, launched = torch.zeros(1 << 26, device="cuda"), []

    def count():
        for _ in range(3000):
            launched.append(counter.add_(1))

    def in_task(stream):
        with sl.pytorch.use(stream):
            count()

    def in_block():
        with sl.pytorch.stream(batch):
            count()

    serve, batch = runtime.context(sms="all", lends=True), runtime.context(borrows=True)
    with serve, batch, ThreadPoolExecutor() as pool:
        work = pool.submit(batch.submit(sl.Codelet("count", cuda=in_task)).wait if as_task else in_block)
        eventually(lambda: len(launched) > 100)
        with sl.pytorch.stream(serve):
            before = counter[0].item()
            time.sleep(0.05)
            assert counter[0].item() - before <= 2 and before < 3000
        work.result()
    assert (counter == 3000).all()


def test_a_borrower_s_block_uses_the_loan_when_it_has_it_and_else_its_own_sms(runtime, torch, cupy_record, ids_of):
    seen = torch.full((2, BLOCKS), -1, dtype=torch.int32, device="cuda")
    with runtime.context(sms=16) as neighbour:
        own = ids_of(neighbour)
    batch, serve = runtime.context(sms=16, borrows=True), runtime.context(sms="all", lends=True)
    with batch, serve, batch.stream() as stream:
        cupy_record(stream, seen[0].data_ptr())
        with serve.stream():
            cupy_record(stream, seen[1].data_ptr())
    assert (len(set(seen[0].tolist())), set(seen[1].tolist())) == (runtime.machine.gpus[0].sm_count, own)


def test_a_lender_that_waits_for_its_borrower_does_not_hang(runtime, torch):
    serve, batch = runtime.context(sms="all", lends=True), runtime.context(borrows=True)
    with serve, batch, sl.pytorch.stream(serve), sl.pytorch.stream(batch):
        assert torch.ones(4, device="cuda").sum().item() == 4


def test_a_program_that_loads_cuda_first_is_told_what_to_do(torch):
    program = """import ctypes; ctypes.CDLL("libcuda.so.1")
import smlease as sl
runtime = sl.Runtime(opencl=0, models="")
serve, batch = runtime.context(sms="all", lends=True), runtime.context(borrows=True)
with serve.stream(): print("a block runs", flush=True)
with batch.stream(): pass"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert done.stdout == "a block runs\n" and "import smlease before torch" in done.stderr
