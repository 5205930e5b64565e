"""`smlease sweep --slurm`, on the cluster of with_slurm.sh: one node with one pretended GPU."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import eventually

pytestmark = pytest.mark.skipif("SMLEASE_TEST_CLUSTER" not in os.environ, reason="run it through with_slurm.sh")

SLURM = ("--no-report", "--slurm", "cpus-per-task=1")


def queue(*options):
    return subprocess.check_output(["squeue", "--array", "--noheader", *options], text=True).split()


def test_the_daemons_listen_on_loopback_only():
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    assert {fields[1].partition(":")[0] for fields in sockets if fields[3] == "0A"} == {"0100007F"}


def test_each_point_has_the_gpu_to_itself_and_a_killed_one_is_tried_again(sweep):
    process = sweep.start("--set", "name=$(touch oops)", *SLURM, "comment=it's; `touch oops`")
    eventually(lambda: len(queue("--format=%i")) == 3)
    jobs = queue("--format=%i")
    assert len({job.partition("_")[0] for job in jobs}) == 1
    assert all(request.endswith("gpu:1") for request in queue("--format=%b"))
    subprocess.run(["scancel", max(jobs)], check=True)

    assert "trying again: point 2" in sweep.finish(process)
    assert sweep.seeds == [1, 2, 3]
    assert sweep.results["scenario"]["name"] == "$(touch oops)"
    assert not list(Path().rglob("oops"))
    assert "3 of 3 points were measured earlier" in sweep.run("--set", "name=$(touch oops)", *SLURM)


def test_a_folders_name_stays_text_in_the_jobs_script(sweep):
    folder = Path("""it's "$(touch oops)" #; `touch oops`""")
    sweep.run("--out", folder, "--set", "seed=1", *SLURM)
    assert (folder / "results.json").exists()
    assert len(list(folder.glob("slurm/*.out"))) == 1
    assert not list(Path().rglob("oops"))


def test_a_point_that_cannot_run_fails_alone(sweep):
    Path("s.yaml").write_text(Path("s.yaml").read_text().replace("seed: [1, 2, 3]", "cpus: [100000, 1]"))
    assert "point 0 failed" in sweep.run("--out", "out", "--retries", "0", *SLURM, status=1)
    assert [run["point_index"] for run in sweep.results["runs"]] == [1]
    assert not sweep.results["complete"]
    assert any("the leases come to" in log.read_text() for log in Path("out/slurm").glob("*.out"))


def test_ctrl_c_cancels_the_jobs(sweep):
    process = sweep.start(*SLURM, "hold")
    eventually(lambda: len(queue("--format=%i")) == 3)
    os.killpg(process.pid, signal.SIGINT)
    sweep.finish(process, -signal.SIGINT)
    eventually(lambda: not queue())


def test_the_jobs_of_a_killed_sweep_are_taken_up(sweep):
    first = sweep.start(*SLURM, "hold")
    eventually(lambda: len(list(Path("out/slurm").glob("*_submitted.pkl"))) == 3)
    os.killpg(first.pid, signal.SIGKILL)
    sweep.finish(first, -signal.SIGKILL)
    earlier = queue("--format=%i")
    second = sweep.start(*SLURM)
    assert second.stdout.readline() == "points in Slurm's queue: 3\n"
    assert queue("--format=%i") == earlier
    subprocess.run(["scontrol", "release", *earlier], check=True)
    sweep.finish(second)
    assert sweep.seeds == [1, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*SLURM, "partition=none"), "nvalid partition"),
        ((*SLURM, "comment=a\ntouch oops"), "not an option"),
        ((*SLURM, "array=1-5"), "itself"),
        (("--out", "a\ntouch oops", *SLURM), "control character"),
    ],
)
def test_bad_options_are_refused(sweep, arguments, message):
    assert message in sweep.run(*arguments, status=2)
    assert not queue()
