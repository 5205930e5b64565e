"""A PyTorch program that knows nothing of smlease. It builds some models, and then obeys lines of JSON."""

import fcntl
import gc
import json
import select
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from models import MODELS, Step


def serve(request: Step, arrivals: list[float], pause: Callable[[float], None] | None = None) -> dict[str, Any]:
    """Latencies count from each arrival. A service that falls a second behind gives up."""
    start, latencies = time.monotonic(), []
    for arrival in arrivals:
        while (ahead := start + arrival - time.monotonic()) > 0:
            if pause:
                pause(ahead)
        request()
        latencies.append(time.monotonic() - start - arrival)
        if latencies[-1] > 1:
            break
    return {"latencies": latencies, "start": start, "end": time.monotonic()}


def repeat(step: Step, until: Callable[[], bool]) -> list[float]:
    """The times between which the steps ran."""
    times = [time.monotonic()]
    while not until():
        step()
        times.append(time.monotonic())
    return times


def warmed_up(name: str) -> Step:
    step = MODELS[name]()
    # The programs of all modes start together, and their activations would not fit the GPU at once.
    with Path(tempfile.gettempdir(), f"smlease-benchmark-{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for _ in range(3):
            step()
        torch.cuda.empty_cache()
    return step


def main() -> None:
    steps = {name: warmed_up(name) for name in sys.argv[1:]}
    gc.collect()
    gc.freeze()
    answer: object = "ready"
    while print(json.dumps(answer), flush=True) or (line := sys.stdin.readline()):
        order = json.loads(line)
        step = steps[order["model"]]
        if "arrivals" in order:
            answer = serve(step, order["arrivals"])
        else:
            step(), step()
            print(json.dumps("running"), flush=True)
            answer = repeat(step, lambda: bool(select.select([sys.stdin], [], [], 0)[0]))
            sys.stdin.readline()
            torch.cuda.empty_cache()  # The other modes' programs need the memory.


if __name__ == "__main__":
    main()
