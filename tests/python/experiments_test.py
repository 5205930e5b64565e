import ctypes
import hashlib
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import smlease as sl
from matplotlib.figure import Figure
from smlease.report import write_report


def scenario(*workloads, **fields):
    tenants = [{"name": name, "workload": workload} for name, workload in zip(["NA", "=b"], workloads, strict=False)]
    return {"seconds": 0.2, "repeats": 1, "sharing": ["shared"], "tenants": tenants, **fields}


def counted(*workloads, **fields):
    """A scenario that measures some requests, however busy the machine is."""
    return scenario(*workloads, seconds=60, requests=4, **fields)


def run(source, **options):
    return sl.run(source, gpus=0, opencl=0, quiet=True, **options)


def nap(milliseconds=1):
    assert isinstance(milliseconds, int)
    time.sleep(milliseconds / 1000)


def hold_the_gil():
    ctypes.PyDLL(None).usleep(30_000)


@pytest.fixture
def two_cores(runtime):
    if len(runtime.machine.cpus) < 2:
        pytest.skip("needs two cores")


def test_a_functions_parameters_can_be_swept_and_results_load_in_every_form():
    frame = run(counted(nap, sweep={"NA.workload.milliseconds": np.array([2, 20])}), out="out")
    assert frame["NA.workload.milliseconds"].tolist() == [2, 20]
    assert (frame.p50_us >= [2000, 20_000]).all()
    assert frame.verified.all()

    shutil.copy("out/results.json", "kept.json")
    for source in ("out", Path("kept.json"), frame):
        pd.testing.assert_frame_equal(sl.load(source), frame)
    assert sl.load(frame, "runs").p50_us.tolist() == pytest.approx(frame.p50_us.tolist())
    requests = sl.load("out", "requests").query("label == 'shared' and tenant == 'NA'")
    assert len(requests) == frame.fewest_samples.sum()

    axes = Figure().subplots()
    sl.plot(frame, "sweep-1", axes)
    assert [text.get_text() for text in axes.get_legend().texts] == ["shared"]
    with pytest.raises(ValueError, match="sweep-1"):
        sl.plot(frame, "pie", axes)


def test_names_stay_text_in_frames_and_on_ones_own_axes():
    labels = ["$\\q$", "=a", "'=a"]
    frame = run(counted(nap, sharing=[{"mode": "shared", "label": label} for label in labels]))
    assert sl.load(frame, "runs").label.tolist() == frame.label.tolist() == labels
    figure = Figure()
    sl.plot(frame, "latency", figure.subplots(), legend=False)
    assert figure.axes[0].get_legend() is None
    assert len(figure.legend().texts) == 4
    figure.draw_without_rendering()  # It fails on a formula that is wrong.


def test_the_samples_of_format_1_load_whole():
    sample = Path(__file__).parents[1] / "experiments/format-1/results"
    for table in ("summary", "runs", "requests"):
        frame = sl.load(sample, table)
        assert len(frame) == len((sample / f"{table}.csv").read_text().splitlines()) - 1
        assert set(frame.tenant) == {"serve", "=batch"}
    shutil.copytree(sample, "cut")
    for table in ("runs", "requests"):
        file = Path(f"cut/{table}.csv")
        file.write_text("".join(file.read_text().splitlines(keepends=True)[:-1]))
        with pytest.raises(ValueError, match="is damaged"):
            sl.load("cut", table)
    for damaged in ("", "[]", "[" * 100_000, '{"format": 2}'):
        Path("results.json").write_text(damaged)
        with pytest.raises(ValueError, match=r"results\.json"):
            sl.load(".")


def test_a_file_names_python_code_and_its_results_are_never_reused():
    Path("s.yaml").write_text("{seconds: 0.1, repeats: 1, sharing: [fixed], tenants: [{name: a, workload: mine}]}")
    order = []
    steps = sl.Workload(lambda: order.append(1), lambda: order.append(2))
    run("s.yaml", workloads={"mine": steps}, out="out")
    assert order == [1, 2] * max(1, len(order) // 2)
    with pytest.raises(sl.UsageError, match="earlier results"):
        run("s.yaml", workloads={"mine": nap}, out="out")


def test_a_python_hypervisor_divides_the_cores(two_cores):
    seen = set()

    def keep(now):
        seen.add((now.resource, *(context.name for context in now.contexts)))
        return [context.held for context in now.contexts]

    frame = run(
        counted(
            hold_the_gil, {"kind": "gemm", "n": 64}, sharing=["elastic"], hypervisor={"kind": keep, "period_us": 5e3}
        )
    )
    assert seen == {("cpus", "NA", "=b")}
    assert sl.load(frame, "runs").tenant.tolist() == frame.tenant.tolist() == ["NA", "=b"]


def test_each_run_has_a_fresh_hypervisor_whose_parameters_can_be_swept():
    starts = []

    class Counting:
        def __init__(self, step=1):
            self.step, self.calls = step, 0

        def __call__(self, now):
            if self.calls == 0:
                starts.append(self.step)
            self.calls += 1
            return [context.held for context in now.contexts]

    elastic = scenario(nap, sharing=["elastic"], repeats=2)
    run(elastic | {"hypervisor": Counting(7)})
    run(elastic | {"hypervisor": {"kind": Counting}, "sweep": {"hypervisor.step": [2, 3]}})
    assert starts == [7, 7, 2, 2, 3, 3]


def test_a_python_sharing_policy_has_parameters_and_returns_ranges():
    seen = set()

    def first_units(now, count=1):
        (tenant,) = now.tenants
        seen.add((count, now.resource, tenant.lease == range(now.units), tenant.closed))
        return [range(min(count, now.units))]

    directed = scenario(nap, sharing=["policy"])
    run(directed | {"sharing_policy": first_units, "sweep": {"sharing_policy.count": [2, 3]}})
    assert seen == {(2, "cpus", True, True), (3, "cpus", True, True)}
    with pytest.raises(sl.UsageError, match="list of ranges"):
        run(directed | {"sharing_policy": lambda now: [now.units]})


def test_arrivals_can_be_a_frame_or_an_array():
    stamps = pd.DataFrame({"size": 5, "time": pd.to_datetime("2024-03-01") + pd.to_timedelta([0, 10, 40], "ms")})
    for arrivals in ({"data": stamps}, {"data": np.array([5, 10, 30]), "values": "gaps", "unit": "ms"}):
        frame = run(scenario(nap) | {"tenants": [{"name": "a", "workload": nap, "arrivals": arrivals}]})
        assert sl.load(frame, "requests").query("label == 'shared'").arrival_s.tolist() == [0, 0.01, 0.04]


def test_a_tenant_in_its_own_process_has_this_interpreter(monkeypatch):
    monkeypatch.setenv("SMLEASE_PYTHON", "/nowhere/python")
    Path("mine.py").write_text("import sys\ndef make():\n    print(sys.prefix)\n    return lambda: None\n")
    assert run(counted({"kind": "python", "call": "mine.py:make"}), out="out").throughput.item() > 0
    assert next(Path("out/logs").iterdir()).read_text().splitlines()[1:] == [sys.prefix]


def test_tenants_that_only_sleep_do_not_fight_for_the_gil(two_cores):
    sleepers = counted({"kind": nap, "milliseconds": 100}, {"kind": nap, "milliseconds": 130}, sharing=["fixed"])
    assert not run(sleepers).caveat.any()


def test_results_say_when_tenants_fought_for_the_gil(two_cores):
    assert not run(counted(hold_the_gil, {"kind": "gemm", "n": 64}, sharing=["fixed"])).caveat.any()
    frame = run(counted(hold_the_gil, hold_the_gil, sharing=["fixed"]), out="out")
    assert frame.caveat.str.contains("GIL").any()  # The GIL is not fair: it may hold up only one of them.
    assert "through the GIL" in write_report("out").read_text()


def test_results_say_when_a_pool_computed_outside_the_leases(two_cores):
    block = bytes(1 << 22)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # Its thread starts here, and so may use any core.
        frame = run(scenario(lambda: pool.submit(hashlib.sha256, block).result(), nap, sharing=["fixed"], seconds=1))
    assert frame.query("label == 'fixed'").caveat.str.contains("threads that no lease holds").all()
    frame = run(scenario(lambda: hashlib.sha256(block), nap, sharing=["fixed"]))
    assert not frame.caveat.str.contains("no lease").any()


def test_failures_wrong_results_and_bad_input_raise():
    with pytest.raises(sl.TaskError) as raised:
        run(scenario(lambda: 1 / 0))
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    with pytest.raises(sl.Error, match="off by one"):
        run(scenario(sl.Workload(nap, check=lambda: "off by one")), out="out")
    assert not sl.load("out").verified.any()
    with pytest.raises(sl.UsageError, match="milliseconds"):
        run(scenario({"kind": nap, "miliseconds": 3}))
    with pytest.raises(sl.UsageError, match="needs cuda"):
        run(scenario(sl.Codelet("c", cuda=nap)))
