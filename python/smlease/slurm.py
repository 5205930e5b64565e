"""Runs the points of ``smlease sweep`` as Slurm job arrays, and waits for them. The command calls this module."""

from __future__ import annotations

import argparse
import hashlib
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import submitit

BAD_INPUT = 2
INTERRUPTED = 130
LARGEST_ARRAY = 1000  # Within Slurm's default MaxArraySize.
LONGEST_PAUSE = 30
FAILED_QUERIES = 8
RESERVED = ("array", "job-name", "output", "error", "nodes", "ntasks")
# What the jobs would inherit from a job around the sweep, what would override their options, and what would make
# squeue and scancel pass over them.
MISLEADING_VARIABLES = re.compile("SLURM_ARRAY_.*|SBATCH_(ARRAY_INX|JOB_NAME|OUTPUT|ERROR|WAIT)|SQUEUE_.*|SCANCEL_.*")


def sbatch_options(settings: list[str], cpus: int | None, gpus: int) -> dict[str, str | bool]:
    """The user's ``KEY=VALUE`` or ``KEY`` on top of the defaults. Each becomes one line of the job's script."""
    given: dict[str, str | bool] = {}
    for setting in settings:
        key, has_value, value = setting.partition("=")
        key = key.replace("_", "-")
        if not re.fullmatch("[a-z][a-z-]*", key) or not value.isprintable():
            raise ValueError(f"{setting!r} is not an option of sbatch, such as partition=gpu or exclusive")
        if key in RESERVED:
            raise ValueError(f"the sweep sets sbatch's {key} itself")
        given[key] = value if has_value else True
    defaults: dict[str, str | bool] = {"time": "60"}
    if "cpus-per-gpu" not in given:
        defaults["cpus-per-task"] = str(cpus or 8)
    if gpus > 0 and not any(key.startswith(("gpus", "tres-per-task")) or key == "gres" for key in given):
        defaults["gres"] = f"gpu:{gpus}"
    return {key.replace("-", "_"): value for key, value in (defaults | given).items()}


def _jobs_in(listing: str) -> Iterator[tuple[str, str]]:
    cluster = ""
    for line in filter(None, map(str.strip, listing.splitlines())):
        if line.startswith("CLUSTER:"):
            cluster = line.removeprefix("CLUSTER:").strip()
        else:
            yield cluster, line


class Jobs:
    """The user's jobs for one folder of results, known by a name that is made from its path."""

    def __init__(self, folder: Path, clusters: str | None = None) -> None:
        self.clusters = clusters
        self.folder = folder.resolve()
        if not str(self.folder).isprintable() or set("%\\") & set(str(self.folder)):
            raise ValueError(f"Slurm cannot write to {str(self.folder)!r}: the path has %, \\ or a control character")
        self.name = "smlease-" + hashlib.sha256(bytes(self.folder)).hexdigest()[:12]

    def submit(self, commands: list[list[str]], options: dict[str, str | bool]) -> None:
        executor = submitit.SlurmExecutor(self.folder / "slurm")
        # Without srun the point has the job's whole allocation, whatever this version of Slurm hands on to steps.
        executor.update_parameters(
            job_name=self.name, use_srun=False, stderr_to_stdout=True, additional_parameters=options
        )
        for first in range(0, len(commands), LARGEST_ARRAY):
            executor.submit_array([partial(subprocess.check_call, c) for c in commands[first : first + LARGEST_ARRAY]])

    def _queued(self) -> list[tuple[str, str]]:
        """Each job's cluster, or "" for the local one, and its id."""
        # Without --all, squeue leaves out hidden partitions.
        query = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i", f"--name={self.name}"]
        query += [f"--clusters={self.clusters}"] if self.clusters else []
        for attempt in range(FAILED_QUERIES):
            answer = subprocess.run(query, capture_output=True, text=True)
            if answer.returncode == 0:
                return list(_jobs_in(answer.stdout))
            time.sleep(min(2**attempt, LONGEST_PAUSE))
        raise RuntimeError(f"squeue fails: {answer.stderr.strip()}")

    def wait(self) -> None:
        """Asks squeue, since submitit's own waiting needs an accounting database to see a job that was killed."""
        began, shown = time.monotonic(), 0
        while left := len(self._queued()):
            if left != shown:
                print(f"points in Slurm's queue: {left}", file=sys.stderr)
            shown = left
            time.sleep(min(0.5 + (time.monotonic() - began) / 20, LONGEST_PAUSE))

    def cancel(self) -> None:
        for cluster, array in dict.fromkeys((cluster, job.partition("_")[0]) for cluster, job in self._queued()):
            clusters = cluster or self.clusters
            subprocess.run(["scancel", *([f"--clusters={clusters}"] if clusters else []), array])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--point", action="append", required=True)
    parser.add_argument("--sbatch", action="append", default=[])
    parser.add_argument("--cpus", type=int)
    parser.add_argument("--gpus", type=int, default=1)
    parser.add_argument("command", nargs="+", help="measures the point whose number is put after it")
    line = parser.parse_args()
    for name in list(filter(MISLEADING_VARIABLES.fullmatch, os.environ)):
        del os.environ[name]
    try:
        options = sbatch_options(line.sbatch, line.cpus, line.gpus)
        clusters = options.get("clusters") or options.get("cluster") or os.environ.get("SBATCH_CLUSTERS")
        jobs = Jobs(line.folder, clusters if isinstance(clusters, str) else None)
        try:
            jobs.wait()  # For those of a sweep that was killed.
            jobs.submit([[*line.command, point] for point in line.point], options)
            jobs.wait()
        except KeyboardInterrupt:
            jobs.cancel()
            return INTERRUPTED
    except (OSError, RuntimeError, ValueError) as error:
        print(f"smlease: {error}", file=sys.stderr)
        return BAD_INPUT
    return 0


if __name__ == "__main__":
    sys.exit(main())
