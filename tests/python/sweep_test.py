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


# Slurm as seen from inside an array job, with a hidden partition on another cluster. Jobs run here, a little later.
SBATCH = """#!/bin/bash
cp "$1" job.sh && touch queued
(sleep 1; SLURM_JOB_ID=100 bash job.sh; rm queued) > job.log 2>&1 &
echo "Submitted batch job 100 on cluster far"
"""
SQUEUE = """#!/bin/bash
[[ " $* " == *" --all "* && " $* " == *" --clusters=far "* && -z $SQUEUE_PARTITION ]] || exit 0
echo "CLUSTER: far"
if [[ -e queued ]]; then echo 100; fi
"""


def test_a_job_on_slurm_is_waited_for_wherever_it_runs_and_whoever_submits_it(sweep, tmp_path, monkeypatch):
    pytest.importorskip("submitit")
    (tmp_path / "bin").mkdir()
    for name, script in (("sbatch", SBATCH), ("squeue", SQUEUE), ("srun", "#!/bin/sh\n")):
        (tmp_path / "bin" / name).write_text(script)
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    for name, value in (("SLURM_ARRAY_JOB_ID", "7"), ("SLURM_ARRAY_TASK_ID", "1"), ("SQUEUE_PARTITION", "other")):
        monkeypatch.setenv(name, value)
    sweep.run("--set", "sweep.seed=[1]", "--retries", "0", "--no-report", "--slurm", "clusters=far", "cpus-per-gpu=2")
    assert sweep.seeds == [1]
    assert "cpus-per-task" not in (tmp_path / "job.sh").read_text()
