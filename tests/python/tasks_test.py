import numpy as np
import pytest
import smlease as sl


@pytest.fixture
def context(runtime):
    return runtime.context("main", cpus="all")


def fail_half_way(values):
    values[:2] = 7
    raise ValueError("half way")


def test_closing_a_handle_raises_what_failed_to_write_it(runtime, context):
    with pytest.raises(sl.TaskError, match="half way"), runtime.array(np.zeros(4)) as x:
        context.submit(fail_half_way, sl.read_write(x))
    y = runtime.array(np.zeros(4))
    context.submit(fail_half_way, sl.write(y))
    with pytest.raises(sl.TaskError) as raised:
        y.close()
    assert isinstance(raised.value.__cause__, ValueError)


@pytest.mark.parametrize("lease", [{"cpus": 1}, {"opencl": 1}])
def test_an_interrupt_is_not_replaced_and_loses_no_finished_work(lease):
    runtime = sl.Runtime(gpus=0, models="", opencl=lease.get("opencl", 0) and None)
    if "opencl" in lease and not runtime.machine.opencl:
        pytest.skip("needs OpenCL")
    total, parked = np.zeros(8, np.float32), runtime.context()
    with pytest.raises(KeyboardInterrupt), runtime.array(total) as y, runtime.context(**lease) as context, parked:
        x = runtime.array(np.ones(8, np.float32))
        for _ in range(10):
            context.submit(sl.axpy, 1.0, sl.read(x), sl.read_write(y))
        context.wait()
        context.submit(sl.axpy, 1.0, sl.read(x), sl.read_write(y), after=[parked.submit(int)])
        raise KeyboardInterrupt
    assert (total == 10).all()
