"""A PyTorch program that knows nothing of smlease. It builds some models, and then obeys lines of JSON."""

import gc
import json
import select
import sys
import time
from collections.abc import Callable

import torch
from models import MODELS, Step


def serve(request: Step, arrivals: list[float]) -> dict[str, object]:
    """Latencies count from each arrival. A service that falls a second behind gives up."""
    start, latencies = time.monotonic(), []
    for arrival in arrivals:
        while time.monotonic() < start + arrival:
            pass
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


def main() -> None:
    steps = {name: MODELS[name]() for name in sys.argv[1:]}
    for step in steps.values():
        for _ in range(5):
            step()
        torch.cuda.empty_cache()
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
