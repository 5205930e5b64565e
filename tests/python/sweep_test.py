"""`smlease sweep` on this machine."""

import os
import signal
from pathlib import Path

import pytest
import smlease as sl
from conftest import eventually


def test_points_are_merged_and_a_later_attempt_measures_only_what_is_missing(sweep, runtime):
    if len(runtime.machine.cpus) < 2:
        pytest.skip("needs two cores")
    assert "different machines" not in sweep.run("--gpus", "0", "--cpus", "1", "--no-report")
    before = sl.load("out")
    Path("out/points/1.json").unlink()
    output = sweep.run("--gpus", "0", "--cpus", "2")

    assert "2 of 3 points were measured earlier" in output
    assert (sl.load("out").throughput == before.throughput).tolist() == [True, False, True]
    assert sweep.seeds == [1, 2, 3]
    assert [(kind["machine"]["cores"], kind["points"]) for kind in sweep.results["machines"]] == [(1, [0, 2]), (2, [1])]
    assert "2 different machines" in output
    assert "Different machines" in Path("out/report.html").read_text()
    assert "different scenario" in sweep.run("--set", "seconds=1", status=2)


@pytest.mark.parametrize(("retries", "status", "seeds"), [("1", 0, [1, 2, 3]), ("0", 1, [2, 3])])
def test_a_point_that_dies_is_tried_again_and_loses_no_other(sweep, retries, status, seeds):
    process = sweep.start("--gpus", "0", "--retries", retries, "--no-report")
    eventually(Path("out/points/experiment.json").exists)
    child = eventually(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text)
    os.kill(int(child), signal.SIGKILL)
    assert "point 0" in sweep.finish(process, status).partition("smlease: ")[2]
    assert (sweep.seeds, sweep.results["complete"]) == (seeds, status == 0)
