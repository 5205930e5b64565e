"""What Python adds to a submission, and what a stream block costs. The argument is the path of submit_benchmark."""

import contextlib
import subprocess
import sys
import time
from functools import partial

import numpy as np
import smlease as sl

TASKS = 500
SPIN = """
__global__ void spin(SMLEASE_KERNEL_ARGS, long long cycles) {
  SMLEASE_BEGIN
  for (const long long start = clock64(); clock64() - start < cycles;) {}
  SMLEASE_END
}"""


def microseconds(action, count, before=lambda: None):
    times = []
    for _ in range(count):
        before()
        start = time.perf_counter()
        action()
        times.append(1e6 * (time.perf_counter() - start))
    return np.array(times)


def submission(runtime):
    context = runtime.context(sms="all") if runtime.machine.gpus else runtime.context(cpus=1)
    x, y = (runtime.array(np.ones(256, np.float32)) for _ in range(2))

    def submit():
        for _ in range(TASKS):
            context.submit(sl.axpy, 2.0, sl.read(x), sl.read_write(y))

    return np.median(microseconds(submit, 21, before=context.wait)) / TASKS


def empty_block(context):
    with context.stream():
        pass


def spin_for(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


# A context's worker goes to sleep after 10 ms. When the caller sleeps too, its core's caches go cold.
PACES = {
    "back to back": (2000, lambda: None),
    "1 ms apart": (60, partial(spin_for, 0.001)),
    "12 ms apart": (15, partial(spin_for, 0.012)),
    "after sleeping 12 ms": (15, partial(time.sleep, 0.012)),
}


def show_blocks(name, block):
    print(name, *(f"{pace}: {np.median(microseconds(block, *how)):.1f} us" for pace, how in PACES.items()), sep="; ")


def blocks(runtime):
    with runtime.context(sms="all") as plain:
        show_blocks("stream block", partial(empty_block, plain))
        if torch := sys.modules.get("torch"):
            side = torch.cuda.Stream()

            def pytorch_block():
                with sl.pytorch.stream(plain):
                    pass

            def pytorch_alone():
                side.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(side):
                    pass
                side.synchronize()

            show_blocks("smlease.pytorch.stream", pytorch_block)
            show_blocks("PyTorch alone, with the same ordering", pytorch_alone)

    serve = runtime.context(sms="all", lends=True)
    batch = runtime.context(borrows=True)
    spin = sl.Kernel(SPIN, "spin")(grid=100_000, block=256)
    batch.submit(spin, 0).wait()
    for _ in range(5000):
        batch.submit(spin, 20_000)
    show_blocks("stream block of a lender beside a busy borrower", partial(empty_block, serve))
    assert batch.stats().finished < batch.stats().submitted, "the borrower ran out of work"
    batch.cancel()
    with contextlib.suppress(sl.TaskError):
        batch.wait()


def main(program):
    from_cpp = float(subprocess.check_output([program]))
    runtime = sl.Runtime(opencl=0, models="")
    print(f"submitting axpy: {submission(runtime):.2f} us from Python, {from_cpp:.2f} us from C++")
    if runtime.machine.gpus:
        blocks(runtime)


if __name__ == "__main__":
    with contextlib.suppress(ImportError):
        import torch  # noqa: F401
    main(sys.argv[1])
