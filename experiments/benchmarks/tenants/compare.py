"""A service beside a training job, as two stock PyTorch programs, in each way of sharing a GPU.

Every figure is relative to the same program alone without smlease, with the same arrivals. The batch job's share is its
throughput over the time that the service leaves idle when it is alone.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

TENANT = [sys.executable, str(Path(__file__).with_name("tenant.py"))]

# The options of `smlease exec` for the service and for the batch job. The baseline `mps` uses it only for the daemon.
MODES = {
    "time_slice": (None, None),
    "mps": ("--mps", "--mps"),
    "exec": ("--sms all --lends", "--borrows"),
    "exec_mps": ("--mps --sms all --lends", "--mps --borrows"),
}


class Tenant:
    def __init__(self, command: list[str], models: list[str], environment: dict[str, str]) -> None:
        self.process = subprocess.Popen(
            [*command, *TENANT, *models], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )

    def receive(self) -> Any:
        return json.loads(self.process.stdout.readline())

    def ask(self, **order: object) -> Any:
        print(json.dumps(order), file=self.process.stdin, flush=True)
        return self.receive()

    def step_time(self, model: str, seconds: float = 0.4) -> float:
        self.ask(model=model)
        time.sleep(seconds)
        return float(np.median(np.diff(self.ask())))

    def end(self) -> None:
        self.process.communicate()


def start_pair(mode: str, arguments: argparse.Namespace) -> tuple[Tenant, Tenant]:
    environment = os.environ | {"SMLEASE_DOMAIN": f"benchmark-{'mps' if 'mps' in mode else mode}"}
    commands = [[arguments.smlease, "exec", *options.split(), "--"] if options else [] for options in MODES[mode]]
    if mode == "mps":  # Its best setting has the batch job at a low priority.
        outside = ["env", "-u", "SMLEASE_TENANT", f"LD_LIBRARY_PATH={os.environ.get('LD_LIBRARY_PATH', '')}"]
        commands = [commands[0] + outside, [*commands[1], *outside, "CUDA_MPS_CLIENT_PRIORITY=1"]]
    models = arguments.services + arguments.overheads, arguments.jobs + arguments.overheads
    service, job = (Tenant(command, names, environment) for command, names in zip(commands, models, strict=True))
    return service, job


def run_together(pair: tuple[Tenant, Tenant], service: str, job: str, arrivals: list[float]) -> tuple[Any, float]:
    """The service's latencies, and the batch job's steps a second meanwhile."""
    pair[1].ask(model=job)
    served = pair[0].ask(model=service, arrivals=arrivals)
    times = pair[1].ask()
    first, last = np.interp([served["start"], served["end"]], times, range(len(times)))
    return served["latencies"], (last - first) / (served["end"] - served["start"])


def compare(
    pairs: dict[str, tuple[Tenant, Tenant]], service: str, arguments: argparse.Namespace, steps: dict[str, float]
) -> None:
    plain = pairs["time_slice"][0]
    length = plain.step_time(service)
    for load in arguments.loads:
        count = round(arguments.seconds * load / length)
        gaps = np.random.default_rng(arguments.seed).exponential(size=count)
        arrivals = list(np.cumsum(gaps) / gaps.sum() * arguments.seconds)
        alone = np.percentile(plain.ask(model=service, arrivals=arrivals)["latencies"], [50, 99])
        for job in arguments.jobs:
            row = f"{service} ({length * 1e3:.1f} ms, {count} requests at {load:.0%}) beside {job}"
            for mode in arguments.modes:
                latencies, rate = run_together(pairs[mode], service, job, arrivals)
                median, tail = np.percentile(latencies, [50, 99]) / alone
                row += f" | {mode}: p50 {median:.2f} p99 {tail:.2f} share {rate * steps[job] / (1 - load):.0%}"
            print(row, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--smlease", default="smlease")
    parser.add_argument("--modes", nargs="*", default=list(MODES), choices=MODES)
    parser.add_argument("--services", nargs="*", default=["bert", "bert-batch", "bert-eager", "decoder"])
    parser.add_argument("--jobs", nargs="*", default=["resnet", "gpt2", "resnet-graph"])
    parser.add_argument(
        "--overheads", nargs="*", default=["launches"], help="also timed in each role, with the other idle"
    )
    parser.add_argument("--loads", nargs="*", type=float, default=[0.3, 0.5])
    parser.add_argument("--seconds", type=float, default=3)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    pairs = {mode: start_pair(mode, arguments) for mode in dict.fromkeys(["time_slice", *arguments.modes])}
    tenants = [tenant for pair in pairs.values() for tenant in pair]
    try:
        for tenant in tenants:
            tenant.receive()
        steps = {model: pairs["time_slice"][1].step_time(model) for model in arguments.jobs + arguments.overheads}
        for model, plain in steps.items():
            row = f"{model} alone ({plain * 1e3:.1f} ms)"
            for mode in (mode for mode in arguments.modes if mode.startswith("exec")):
                row += f" | {mode}: as a borrower {pairs[mode][1].step_time(model) / plain:.3f}"
                if model in arguments.overheads:
                    row += f", as a lender {pairs[mode][0].step_time(model) / plain:.3f}"
            print(row, flush=True)
        for service in arguments.services:
            compare(pairs, service, arguments, steps)
    finally:
        for tenant in tenants:
            tenant.end()


if __name__ == "__main__":
    main()
