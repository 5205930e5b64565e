"""Runs the same work through smlease and each peer that was built, and prints one table of figures and ratios."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

TRIAL_SCALE = 0.04


@dataclass(frozen=True)
class Setting:
    program: str
    variant: str = "default"
    environment: str = ""


# Cases with equal settings share a process. The empty variant is the default policy too.
IN_A_FRESH_PROCESS = Setting("smlease", "")


@dataclass(frozen=True)
class Row:
    label: str
    case: str
    unit: str
    ours: Setting = field(default=Setting("smlease", "steal"))


# Each peer runs each case with the setting that did best in a short trial.
PEERS = {
    "bare OpenCL": [Setting("bare_opencl")],
    "oneTBB": [Setting("onetbb")],
    "Taskflow": [Setting("taskflow", variant) for variant in ("graph", "async")],
    "OpenMP": [
        Setting("openmp", environment=f"OMP_PROC_BIND={bind} OMP_WAIT_POLICY={wait}")
        for bind, wait in (("close", "active"), ("false", "passive"))
    ],
    "StarPU": [
        Setting("starpu", policy, "STARPU_SILENT=1 STARPU_OPENCL_ON_CPUS=1") for policy in ("lws", "ws", "eager")
    ],
}
CUDA_PEERS = {
    "CUDASTF": [Setting("cudastf", variant) for variant in ("one_stream", "pool")],
    "CUDASTF's graph": [Setting("cudastf", "graph")],
    "bare CUDA": [Setting("bare_cuda")],
    "cuSPARSE loop": [Setting("cusparse_cg", "loop")],
    "that loop as a graph": [Setting("cusparse_cg", "graph")],
    "cuSOLVER": [Setting("cholesky", "cusolver")],
}


def cpu_rows(cores: int) -> list[Row]:
    most = max(1, min(15, cores - 1))
    usual = min(8, most)
    counts = sorted({min(2, most), usual, most})
    return [
        *(Row(f"200k independent tasks, {n} workers", f"independent:{n}", "µs") for n in counts),
        Row(f"chain of 200k, {usual} workers", f"chain:{usual}", "µs"),
        Row(f"stencil 64 x 2000, {usual} workers", f"stencil:{usual}", "µs"),
        Row(f"Cholesky graph of 40 x 40 tiles, {usual} workers", f"cholesky_graph:{usual}", "µs"),
        Row(f"smallest task at 50% efficiency, {most} workers", f"smallest_task:{most}", "µs"),
        *(Row(f"fib(22) by recursive tasks, {n} workers", f"fibonacci:{n}", "ms") for n in sorted({1, usual, most})),
        Row(f"submit one task and wait, {usual} workers", f"round_trip:{usual}", "µs"),
        Row(f"start, one task and stop, {most} workers", f"start_cpu:{most}", "ms"),
        Row(f"speed-up of 50 µs tasks on {most} workers", f"speedup:{most}", "times"),
        Row("start of a lone task on sleeping workers", f"lone_task:{usual}", "µs"),
        Row("load of an idle runtime", "idle_load:0", "% of a core"),
        Row(f"10 million independent tasks, {usual} workers", f"stream:{usual}", "µs"),
        Row("peak memory with a chain of 10 million", f"stream_memory:{usual}", "MiB", IN_A_FRESH_PROCESS),
        *(Row(f"independent tasks from {n} threads", f"submitters:{n}", "µs") for n in (1, 2, 4) if n <= cores),
    ]


def operation_rows() -> list[Row]:
    sizes = {
        "register": ("register and drop a handle, {} at a time", 100, 20_000),
        "split": ("a part split off, written and joined, of {}", 16, 4096),
        "acquire": ("`acquire` after {} tasks", 0, 1),
        "commute": ("a commuting task, of {}", 16, 20_000),
        "reduce": ("a reducing task, of {}", 16, 20_000),
        "readers": ("a reader, of {} behind one writer", 16, 20_000),
        "handles": ("a task with {} handles", 8, 256),
        "priorities": ("a task with a priority, of {}", 10_000),
        "loop": ("a `parallel_for` that increments {} numbers", 100, 1_000_000),
        "context": ("open a context, run a task and close it", 50),
        "resize": ("resize a lease of cores, {} tasks waiting", 10_000),
        "run": ("`context.run`", 20),
    }
    return [
        *(Row(str(label).format(n), f"{case}:{n}", "µs") for case, (label, *counts) in sizes.items() for n in counts),
        *(
            Row(f"a stencil's task under the policy `{policy}`", "policy:12800", "µs", Setting("smlease", policy))
            for policy in ("fifo", "priority", "heft")
        ),
    ]


def device_rows(device: str, kernels: str, ours: Setting) -> list[Row]:
    return [
        Row(f"chain of 20k {kernels}", f"{device}_chain:0", "µs", ours),
        Row(f"20k {kernels} over 64 handles", f"{device}_spread:0", "µs", ours),
        Row(f"{kernels}, each waited for", f"{device}_round_trip:0", "µs", ours),
    ]


def cuda_rows() -> list[Row]:
    marked = Setting("smlease_cuda", "marked")
    on_stream = Setting("smlease_cuda", "stream")
    eight_queues = Setting("smlease_cuda", "marked", "CUDA_DEVICE_MAX_CONNECTIONS=8")
    tilings = {
        "1024 2 0 0 0": "tiles of 2048 x 1024",
        "1024 2 1 0 0": "those tiles, with inverses",
        "1024 2 0 0 8": "without, and the diagonal in a context of 8 SMs",
        "512 1 0 1 0": "tiles of 512, replayed",
        "512 1 1 1 0": "tiles of 512, with inverses, replayed",
        "512 1 1 0 0": "tiles of 512, with inverses, not replayed",
    }
    return [
        Row("first start in a process", "first_start:0", "ms", marked),  # Must run first.
        Row("the same with CUDA's own 8 hardware queues", "first_start:0", "ms", eight_queues),
        *device_rows("cuda", "marked CUDA kernels", marked),
        *device_rows("cuda", "CUDA kernels on `stream()`", on_stream),
        Row("replayed chain of 1000 marked CUDA kernels", "replayed_chain:0", "µs", marked),
        Row("replayed chain of 1000 CUDA kernels on `stream()`", "replayed_chain:0", "µs", on_stream),
        Row("replayed CUDA kernels on `stream()` over 64 handles", "replayed_spread:0", "µs", on_stream),
        *(
            Row(f"conjugate gradient, an iteration on 10^{power} rows", f"cg:{side}", "µs", Setting("cg", "replayed"))
            for power, side in ((4, 100), (5, 316), (6, 1000), (7, 3162))
        ),
        Row("start and stop of a `Runtime` with a GPU", "start_gpu:0", "ms", marked),
        Row("the same with a context on all cores and SMs", "start_gpu:1", "ms", marked),
        *(
            Row(f"fp64 Cholesky of 16384, {text}", "cholesky:16384", "TFLOP/s", Setting("cholesky", variant))
            for variant, text in tilings.items()
        ),
    ]


class Programs:
    """The benchmark programs in one folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.versions = dict(line.split(" ", 1) for line in (folder / "tasks_programs.txt").read_text().splitlines())
        self.failures: list[str] = []

    def run(self, setting: Setting, cases: list[str], scale: float = 1) -> dict[str, float]:
        """The figures of those cases that the program has."""
        if setting.program not in self.versions:
            return {}
        command = [str(self.folder / f"tasks_{setting.program}"), setting.variant, str(scale), *cases]
        environment = os.environ | dict(word.split("=") for word in setting.environment.split())
        result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        print(f"{setting.program} {setting.variant} {scale}:", *result.stdout.split(), file=sys.stderr, flush=True)
        if result.returncode != 0:
            self.failures.append(f"{' '.join(command)} ended with status {result.returncode}: {result.stderr.strip()}")
        return {case: float(figure) for case, figure in map(str.split, result.stdout.splitlines())}

    def run_each(self, work: list[tuple[Setting, str]]) -> dict[tuple[Setting, str], float]:
        cases = defaultdict(list)
        for setting, case in work:
            cases[setting].append(case)
        return {(setting, case): x for setting in cases for case, x in self.run(setting, cases[setting]).items()}

    def run_best(self, settings: list[Setting], cases: list[str]) -> dict[str, float]:
        if len(settings) == 1:
            return self.run(settings[0], cases)
        best: dict[str, tuple[float, Setting]] = {}
        for setting in settings:
            for case, figure in self.run(setting, cases, TRIAL_SCALE).items():
                if case not in best or figure < best[case][0]:
                    best[case] = figure, setting
        figures = self.run_each([(setting, case) for case, (_, setting) in best.items()])
        return {case: figure for (_, case), figure in figures.items()}


def table_line(row: Row, ours: float, peers: dict[str, float]) -> str:
    ranking = sorted(peers, key=lambda name: peers[name], reverse=row.unit == "TFLOP/s")
    ratio = f"{ours / peers[ranking[0]]:.2f}" if peers else ""
    others = ", ".join(f"{name} {peers[name]:.3g}" for name in ranking)
    return f"| {row.label} | {row.unit} | {ours:.3g} | {others} | {ratio} |"


def compile_seconds(include: Path) -> float:
    source = Path(__file__).parent / "ours" / "small_program.cpp"
    with tempfile.TemporaryDirectory() as folder:
        command = [os.environ.get("CXX", "c++"), "-std=c++20", "-O2", "-I", str(include), "-c", str(source)]
        before = os.times()
        subprocess.run(command, cwd=folder, check=True)
        after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the build's bin folder")
    parser.add_argument("--only", default="", metavar="REGEX", help="run only the rows whose label or case matches")
    parser.add_argument("--no-peers", action="store_true", help="measure smlease alone")
    arguments = parser.parse_args()
    programs = Programs(arguments.programs.resolve())

    machine = defaultdict(float, programs.run(Setting("smlease"), ["cores", "gpus", "opencl_devices"]))
    rows = cpu_rows(int(machine["cores"]))
    if machine["opencl_devices"]:
        rows += device_rows("opencl", "OpenCL kernels", Setting("smlease", "steal"))
    if machine["gpus"]:
        rows += cuda_rows()
    rows += operation_rows()
    rows = [row for row in rows if re.search(arguments.only, f"{row.label} {row.case}")]

    ours = programs.run_each([(row.ours, row.case) for row in rows])
    cases = list(dict.fromkeys(row.case for row in rows))
    peers = {} if arguments.no_peers or not rows else (CUDA_PEERS if machine["gpus"] else {}) | PEERS
    theirs = {name: programs.run_best(settings, cases) for name, settings in peers.items()}

    print("| work | unit | smlease | peers | ratio to the best |\n| --- | --- | --- | --- | --- |")
    for row in rows:
        if (row.ours, row.case) in ours:
            figures = {name: theirs[name][row.case] for name in theirs if row.case in theirs[name]}
            print(table_line(row, ours[row.ours, row.case], figures))
    compiling = Row("compiling a program of 30 lines", "", "s of a core")
    include = programs.folder.parent / "include"
    if include.is_dir() and re.search(arguments.only, compiling.label):
        print(table_line(compiling, compile_seconds(include), {}))

    versions = {name: programs.versions.get(settings[0].program, "not built") for name, settings in peers.items()}
    print("\n" + ", ".join(f"{name} {version}" for name, version in versions.items()))
    if peers and (limit := programs.run(PEERS["StarPU"][0], ["most_workers"])):
        print(f"This build of StarPU starts at most {limit['most_workers']:.0f} workers on cores.")
    for failure in programs.failures:
        print(failure, file=sys.stderr)
    return 1 if programs.failures else 0


if __name__ == "__main__":
    sys.exit(main())
