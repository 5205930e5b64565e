"""Ctrl-C, and the interpreter's exit. Each case is a program of its own."""

import signal
import subprocess
import sys

import pytest

START = """
import os, signal, threading, time
import numpy as np
import smlease as sl
runtime = sl.Runtime(gpus=0, opencl=0, models="")
context, parked = runtime.context(cpus=1), runtime.context()
x = runtime.array(np.zeros(4, np.float32))
def interrupt_soon():
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
"""


def run(program):
    return subprocess.run([sys.executable, "-c", START + program], capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    "wait",
    [
        "task.wait()",
        "parked.wait()",
        "runtime.wait()",
        "sl.acquire(sl.read(x)).__enter__()",
        "x.close()",
        "del x; [time.sleep(0.01) for _ in range(3000)]",
        "context.submit(len, sl.read(x)); context.close()",
        "sl.run({'seconds': 1000, 'tenants': [{'name': 'a', 'workload': lambda: None}]}, quiet=True, opencl=0)",
    ],
)
def test_ctrl_c_interrupts_a_wait_that_has_let_go_of_the_gil(wait):
    done = run(f"""
{"import smlease.experiments" if "sl.run" in wait else ""}
task = parked.submit(len, sl.write(x))
interrupt_soon()
try:
    {wait}
except KeyboardInterrupt:
    print("interrupted")
    parked.cancel()
""")
    assert (done.returncode, done.stdout) == (0, "interrupted\n"), done.stderr


@pytest.mark.parametrize(
    "setup",
    ["", "context.close(); lender = runtime.context(cpus=1, lends=True); context = runtime.context(borrows=True)"],
)
def test_pending_tasks_finish_at_exit(setup):
    done = run(f"""{setup}
for i in range(20):
    context.submit(lambda i, v: (time.sleep(0.01), print(i)), i, sl.read_write(x))""")
    assert (done.returncode, done.stdout.split(), done.stderr) == (0, [str(i) for i in range(20)], "")


def test_parked_tasks_are_cancelled_at_exit_with_those_that_follow_them():
    done = run("parked.submit(print, sl.write(x)); context.submit(print, sl.read(x))")
    assert (done.returncode, done.stdout) == (0, "")
    assert "cancelled" in done.stderr


@pytest.mark.parametrize(("end", "status"), [("1 / 0", 1), ("context.wait()", -signal.SIGINT), ("pass", 0)])
def test_an_error_or_ctrl_c_ends_the_program_without_working_off_the_queue(end, status):
    done = run(f"""
context.submit(lambda: (time.sleep(1), {status} == 1 or os.kill(os.getpid(), signal.SIGINT)))
for i in range(10_000):
    context.submit(time.sleep, 0.1)
{end}""")
    assert done.returncode == status, done.stderr


def test_daemon_threads_and_hypervisors_do_not_crash_the_exit():
    done = run("""
def busy():
    while True:
        try:
            context.submit(sl.axpy, 1, sl.read(x), sl.read_write(x)).wait()
        except sl.UsageError:
            runtime.wait(0.001)
for target in (busy, busy, parked.submit(len, ()).wait):
    threading.Thread(target=target, daemon=True).start()
supervision = runtime.supervise([context], lambda now: [1], period=1e-4)
time.sleep(0.1)
""")
    assert done.returncode == 0, done.stderr
