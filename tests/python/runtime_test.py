import ctypes
import gc
import os
import threading
import time
import traceback
import weakref

import ml_dtypes
import numpy as np
import pytest
import smlease as sl
from conftest import eventually
from threadpoolctl import threadpool_info


@pytest.fixture
def context(runtime):
    return runtime.context("main", cpus="all")


@pytest.fixture
def two_cores(runtime):
    if len(runtime.machine.cpus) < 2:
        pytest.skip("needs two cores")
    return runtime.machine.cpus[:2]


def add(amount, values):
    values += amount


def test_tasks_of_all_contexts_take_effect_in_the_order_of_submission(runtime):
    contexts = [runtime.context(cpus="all", shares=True) for _ in range(2)]
    values, expected = np.ones(4, np.int64), 1
    with runtime.array(values) as x:
        for i in range(200):
            contexts[i % 2].submit(lambda k, v: np.remainder(3 * v + k, 1009, out=v), i, sl.read_write(x))
            expected = (3 * expected + i) % 1009
    assert (values == expected).all()


@pytest.mark.parametrize("cut", [np.s_[:], np.s_[1:3, ::2], np.s_[:, 3], np.s_[2:3, :1], np.s_[:0], np.s_[1, 2, ...]])
@pytest.mark.parametrize("order", "CF")
def test_a_task_works_on_the_callers_own_memory(runtime, context, cut, order):
    whole = np.arange(24.0).reshape(4, 6).copy(order)
    expected, seen = whole.copy(), []
    expected[cut] += 1
    with runtime.array(whole[cut]) as x:
        context.submit(add, 1, sl.read_write(x))
        context.submit(seen.append, sl.read(x))
    assert (whole == expected).all()
    assert np.array_equal(seen[0], expected[cut])
    assert seen[0].size == 0 or np.shares_memory(seen[0], whole)
    assert not seen[0].flags.writeable


def test_any_dlpack_exporter_makes_a_handle_which_keeps_its_memory(runtime, context):
    class Exporter:
        def __dlpack__(self, **options):
            return np.full(3, 7, np.int16).__dlpack__(**options)

    x = runtime.array(Exporter())
    gc.collect()
    context.submit(add, 1, sl.commute(x))
    with sl.acquire(sl.read(x)) as values:
        assert values.tolist() == [8, 8, 8]


def test_an_acquired_handle_holds_later_tasks_back(runtime, context):
    values = np.zeros(1)
    with runtime.array(values) as x, sl.acquire(sl.write(x)) as host:
        task = context.submit(lambda v: np.multiply(v, 2, out=v), sl.read_write(x))
        assert not task.wait(0.05)
        host[0] = 21
    assert values[0] == 42


@pytest.mark.parametrize("lease", [{"cpus": 1}, {"opencl": 1}])
def test_built_in_kernels_agree_with_numpy(lease):
    runtime = sl.Runtime(gpus=0, models="")
    if "opencl" in lease and not runtime.machine.opencl:
        pytest.skip("needs OpenCL")
    random = np.random.default_rng(1)
    arrays = [random.random(shape, np.float32) for shape in [(5, 70), (5, 33), (70, 33), 1001, 1001]]
    a, b, c, x, y = (array.copy() for array in arrays)
    with runtime.context(**lease) as context:
        ha, hb, hc, hx, hy = handles = [runtime.array(array) for array in arrays]
        context.submit(sl.gemm, 0.5, sl.read(ha), sl.read(hb), sl.read_write(hc))
        context.submit(sl.axpy, 3, sl.read(hx), sl.read_write(hy))
    for handle in handles:
        handle.close()
    np.testing.assert_allclose(arrays[2], c + 0.5 * a.T @ b, rtol=1e-5)
    np.testing.assert_allclose(arrays[4], y + 3 * x, rtol=1e-5)


def test_a_failure_reaches_the_waiter_with_its_cause_and_skips_what_follows(runtime, context):
    def broken(values):
        raise KeyError("lost")

    x = runtime.array(np.zeros(1))
    context.submit(broken, sl.write(x))
    later = context.submit(pytest.fail, sl.read(x))
    for wait in (later.wait, context.wait):
        with pytest.raises(sl.TaskError, match=r"broken.*lost") as raised:
            wait()
        assert isinstance(raised.value.__cause__, KeyError)
    assert context.submit(lambda: None).wait()
    with pytest.raises(sl.TaskError, match="division"), runtime.context(borrows=True) as other:
        context.resize(cpus=0)
        other.resize(cpus=1)
        other.submit(lambda: 1 / 0)


def test_tasks_run_on_their_lease_before_and_after_a_resize(runtime, two_cores):
    first, second = two_cores
    a, b = runtime.context(cpus=[first]), runtime.context(cpus=[second])
    seen = []
    a.submit(lambda: seen.append(os.sched_getaffinity(0))).wait()
    assert runtime.resize({a: {"cpus": [second]}, b: {"cpus": [first]}}).wait(20)
    a.submit(lambda: seen.append(os.sched_getaffinity(0))).wait()
    assert seen == [{first}, {second}]
    assert b.lease().cpus == [first]


def test_a_context_without_a_lease_parks_its_tasks_unless_it_borrows(runtime):
    lender, parked, borrower = runtime.context(cpus="all", lends=True), runtime.context(), runtime.context(borrows=True)
    task = parked.submit(lambda: None)
    assert borrower.submit(lambda: None).wait(20)
    assert not task.wait(0.05)
    lender.set_heir(parked)
    lender.close()
    assert task.wait(20)


def test_priorities_and_explicit_order_count(runtime):
    context, order = runtime.context(), []
    first = context.submit(order.append, "low")
    context.submit(order.append, "after", after=[first], priority=9)
    context.submit(order.append, "high", priority=5)
    context.resize(cpus=1)
    context.wait()
    assert order == ["high", "low", "after"]


def test_a_task_may_wait_for_another_and_hold_the_last_reference_to_its_own_handle(runtime):
    context, values = runtime.context(cpus=1), np.zeros(1)

    def outer():
        with runtime.array(values) as x:
            context.submit(add, 1, sl.read_write(x))
        assert values[0] == 1

    context.submit(outer).wait()
    gate = threading.Event()
    x = runtime.array(values)
    context.submit(lambda v, keep: gate.wait(20), sl.read(x), [x])
    del x
    gate.set()
    assert context.wait(20)


def test_a_finished_task_lets_go_of_its_arguments(context):
    argument = np.zeros(1)
    watch = weakref.ref(argument)
    context.submit(len, argument).wait()
    del argument
    eventually(lambda: watch() is None)


def test_a_python_hypervisor_moves_cores_and_its_error_is_raised(runtime, two_cores):
    a, b = runtime.context("a", cpus=2), runtime.context("b")
    contexts = [sl.Supervised(context, cpus=(0, None)) for context in (a, b)]
    with runtime.supervise(contexts, lambda now: [2 * c.waiting for c in now.contexts]) as supervision:
        assert b.submit(lambda: None).wait(20)
    assert supervision.changes > 0

    asked = threading.Event()
    runtime.resize({a: {"cpus": 1}, b: {"cpus": 1}}).wait()
    with pytest.raises(ZeroDivisionError), runtime.supervise([a, b], lambda now: asked.set() or 1 / 0):
        assert asked.wait(20)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("runtime.context(cpus=10**6)", sl.ResourceError, "1000000"),
        ("runtime.context(cpus='most')", sl.UsageError, "'most'"),
        ("runtime.context(policy='hefty')", ValueError, "heft"),
        ("runtime.context(linger=float('nan'))", sl.UsageError, "linger"),
        ("runtime.resize({context: {'cpu': 1}})", sl.UsageError, "cpus"),
        ("runtime.array([1, 2])", TypeError, "not list"),
        ("runtime.array(np.zeros(4)[::-1])", sl.UsageError, "negative stride"),
        ("runtime.array(np.broadcast_to(np.zeros(1), 4))", sl.UsageError, "overlap"),
        ("context.wait(-1)", sl.UsageError, "timeout"),
        ("context.stream().__enter__()", sl.ResourceError, "no SMs"),
        ("context.submit(3)", TypeError, "function"),
        ("context.submit(len, x)", TypeError, r"read\(handle\)"),
        ("context.submit(len, sl.write(runtime.array(b'constant')))", sl.UsageError, "read"),
        ("context.submit(sl.Codelet('c', cuda=len))", sl.UsageError, "only on cuda"),
        ("x.close(), context.submit(len, sl.read(x))", sl.UsageError, "closed"),
        ("context.submit(sl.axpy, 1, sl.read(x))", TypeError, "3 arguments"),
        ("context.submit(sl.axpy, 'a', sl.read(x), sl.read_write(x))", TypeError, "argument 1"),
        ("context.submit(sl.axpy, 1, sl.read(x), sl.write(x))", TypeError, "read_write"),
        ("context.submit(sl.axpy, 1, sl.read(runtime.array(np.zeros(4))), sl.read_write(x))", TypeError, "dtype"),
        ("context.submit(sl.axpy, 1, sl.read(floats(5)), sl.read_write(x))", sl.UsageError, "one size"),
        ("context.submit(sl.axpy, 1, sl.read(floats(2, 2)), sl.read_write(x))", sl.UsageError, "1-D"),
        ("context.submit(sl.gemm, 1, *[sl.read(floats(2, 3))] * 2, sl.read_write(floats(2, 2)))", ValueError, "shapes"),
    ],
)
def test_misuse_is_named(runtime, context, call, error, message):
    def floats(*shape):
        return runtime.array(np.zeros(shape, np.float32))

    with pytest.raises(error, match=message):
        eval(call, {"sl": sl, "np": np, "runtime": runtime, "context": context, "floats": floats, "x": floats(4)})


def test_a_stalled_wait_and_a_backlog_say_what_is_in_the_way(capfd):
    runtime = sl.Runtime(gpus=0, opencl=0, models="", patience=0)
    empty = runtime.context("empty")
    task = empty.submit(lambda: None)
    (entry,) = runtime.backlog().tasks
    assert (entry.context, entry.state, entry.waits_for) == ("empty", "parked", None)
    assert "the lease is empty" in str(empty.backlog())

    said = []

    def rescue():
        deadline = time.monotonic() + 20
        while not any(said) and time.monotonic() < deadline:
            time.sleep(0.01)
            said.append(capfd.readouterr().err)
        empty.resize(cpus=1)

    rescuer = threading.Thread(target=rescue)
    rescuer.start()
    task.wait()
    rescuer.join()
    assert "in context 'empty' is parked" in "".join(said)


def test_a_handled_failure_keeps_its_traceback_but_nothing_alive(runtime):
    context, arrays = runtime.context(cpus=1), []

    def inner():
        local = np.ones(10)
        arrays.append(weakref.ref(local))
        raise KeyError("inner")

    def make_task():
        captured = np.ones(10)
        arrays.append(weakref.ref(captured))

        def task():
            try:
                inner()
            except KeyError as error:
                raise ValueError(captured.size) from error

        return task

    for _ in range(3):
        context.submit(make_task())
    with pytest.raises(sl.TaskError) as raised:
        context.wait()
    text = "".join(traceback.format_exception(raised.value))
    assert 'in inner\n    raise KeyError("inner")' in text
    assert "in task\n    raise ValueError(captured.size) from error" in text
    gc.collect()
    assert [array() for array in arrays] == [None] * 6


class Retyped:
    """A NumPy array's memory under another of DLPack's type codes, as PyTorch would export it."""

    def __init__(self, array, code):
        self.array, self.code = array, code

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__()
        pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_uint8.from_address(tensor + 20).value = self.code  # After `data`, `device` and `ndim`.
        return capsule


@pytest.mark.parametrize(("name", "code"), [("bfloat16", 4), ("float8_e4m3fn", 10)])
def test_types_that_numpy_lacks_reach_a_task_as_their_values(runtime, name, code):
    values = np.array([[1, 2], [3, 4]], getattr(ml_dtypes, name))
    with runtime.array(Retyped(values.view(f"u{values.itemsize}"), code)) as x:
        runtime.context(cpus=1).submit(lambda a: np.add(a, a, out=a), sl.read_write(x)).wait()
        with sl.acquire(sl.read(x)) as seen:
            assert (seen.dtype, seen.tolist(), seen.flags.writeable) == (values.dtype, [[2, 4], [6, 8]], False)


def test_a_type_that_cannot_be_shown_is_named(runtime):
    with runtime.array(Retyped(np.zeros(2, np.uint8), 3)) as x, pytest.raises(sl.UsageError, match="type 3 of 8 bits"):
        sl.acquire(sl.read(x)).__enter__()


def test_numpys_blas_keeps_to_the_lease_and_has_its_threads_back_afterwards(runtime, two_cores):
    def blas_threads():
        return max((pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"), default=1)

    def multiply():
        process, thread = time.process_time(), time.thread_time()
        matrix @ matrix
        seen.append((blas_threads(), (time.thread_time() - thread) / (time.process_time() - process)))

    matrix, seen, before = np.ones((1000, 1000)), [], blas_threads()
    context = runtime.context(cpus=1)
    for whole_lease in (False, True):
        context.submit(multiply, whole_lease=whole_lease).wait()
    assert all(threads == 1 and share > 0.8 for threads, share in seen), seen
    eventually(lambda: blas_threads() == before)

    context.resize(cpus="all").wait()
    if set(context.lease().cpus) == os.sched_getaffinity(0):
        context.submit(multiply, whole_lease=True).wait()
        assert seen[-1][0] == before
