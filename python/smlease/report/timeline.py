"""Who held which SMs, or cores, over the first moments of a run."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.ticker import MaxNLocator

from smlease.report.style import INK, TENANT_COLOURS, short
from smlease.results import Point, Record, Results

REQUESTS_SHOWN = 12
Box = list[tuple[float, float]]


def _box(start: float, end: float, bottom: float, top: float) -> Box:
    return [(1e3 * start, bottom), (1e3 * end, bottom), (1e3 * end, top), (1e3 * start, top)]


def _spans(run: Record, tenant: int) -> Iterator[tuple[float, Record]]:
    """Each of a tenant's holdings, with the time at which it ends."""
    holdings = [holding for holding in run["timeline"]["holdings"] if holding["tenant"] == tenant]
    return zip([holding["time"] for holding in holdings[1:]] + [run["timeline"]["end"]], holdings, strict=False)


def _count(ranges: list[list[int]]) -> int:
    return sum(last - first for first, last in ranges)


def _shade(axes: Axes, boxes: list[Box], colour: str, strength: float, label: str) -> None:
    if boxes:
        face = [1 - strength * (1 - channel) for channel in to_rgb(colour)]
        layer = {"linewidth": 0, "antialiased": False, "zorder": 1 + strength}
        axes.add_collection(PolyCollection(boxes, facecolor=face, label=label, **layer))


def _draw_sms(axes: Axes, run: Record) -> tuple[int, list[float]]:
    """Returns the number of SMs, and the times at which loans were called back."""
    height, reclaims = 1, []
    for index, tenant in enumerate(run["tenants"]):
        spans = list(_spans(run, index))
        for kind, strength, verb in (("sms", 0.35, "owns"), ("loan", 1, "borrows")):
            boxes = [_box(holding["time"], end, *sms) for end, holding in spans for sms in holding[kind]]
            height = max([height, *(int(box[2][1]) for box in boxes)])
            _shade(
                axes, boxes, TENANT_COLOURS[index % len(TENANT_COLOURS)], strength, f"{short(tenant['name'])} {verb}"
            )
        reclaims += [end for (end, was), (_, now) in pairwise(spans) if _count(now["loan"]) < _count(was["loan"])]
    return height, reclaims


def _draw_cores(axes: Axes, run: Record) -> int:
    cores = sorted({core for tenant in run["tenants"] for core in tenant["granted"]["cpus"]})
    for index, tenant in enumerate(run["tenants"]):
        boxes = [_box(0, run["seconds"], row, row + 1) for row in map(cores.index, tenant["granted"]["cpus"])]
        _shade(axes, boxes, TENANT_COLOURS[index % len(TENANT_COLOURS)], 0.35, f"{short(tenant['name'])} owns")
    return max(1, len(cores))


def span(results: Results, point: Point, runs: list[Record]) -> tuple[float, float]:
    """Times between which a dozen requests arrive, and of which all the runs have a record."""
    start = max(run["timeline"]["start"] for run in runs)
    end = max(start + 1e-6, min(run["timeline"]["end"] for run in runs))
    arrivals = results.requests(point, runs[0]["label"], point.services[0], repeat=0)[:, 0]
    later = arrivals[arrivals > start][REQUESTS_SHOWN:]
    return start, end if len(later) == 0 or any(run.get("hypervisor") for run in runs) else min(end, later[0])


def timeline(axes: Axes, results: Results, point: Point, run: Record, times: tuple[float, float]) -> None:
    """Leases in light colours and loans in strong ones. Above them are the services' requests and the reclaims."""
    on_gpu = bool(run["timeline"]["holdings"])
    height, reclaims = _draw_sms(axes, run) if on_gpu else (_draw_cores(axes, run), [])
    level = 1.04 * height
    if reclaims:
        axes.plot([1e3 * time for time in reclaims], [level] * len(reclaims), "v", color=INK, ms=4, label="reclaim")
    for index, tenant in enumerate(run["tenants"]):
        if tenant["arrivals"] == "closed":
            continue
        level += 0.09 * height
        requests = results.requests(point, run["label"], tenant["name"], repeat=0)
        shown = requests[(requests[:, 0] >= times[0]) & (requests[:, 0] < times[1])][:2000]
        boxes = [
            _box(arrival, arrival + latency / 1e6, level - 0.03 * height, level + 0.03 * height)
            for arrival, latency in shown
        ]
        _shade(axes, boxes, TENANT_COLOURS[index % len(TENANT_COLOURS)], 0.9, f"{short(tenant['name'])} request")
    axes.set(xlim=(1e3 * times[0], 1e3 * times[1]), ylim=(0, level + 0.05 * height), title=short(run["label"]))
    axes.set(xlabel="milliseconds", ylabel="SMs" if on_gpu else "cores")
    axes.set_yticks([tick for tick in MaxNLocator(4, integer=True).tick_values(0, height) if 0 <= tick <= height])
    axes.spines["left"].set_bounds(0, height)
    axes.grid(visible=False)
