"""Who held which SMs, or cores, and whose tasks ran there, over the first moments of a run."""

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
STRENGTHS = {"owns": 0.2, "borrows": 0.45, "request": 0.7, "runs": 1}
Box = list[tuple[float, float]]


def _box(start: float, end: float, bottom: float, top: float) -> Box:
    return [(1e3 * start, bottom), (1e3 * end, bottom), (1e3 * end, top), (1e3 * start, top)]


def _periods(holdings: list[Record], tenant: int, end: float) -> list[tuple[float, Record]]:
    """Each of a tenant's holdings, with the time at which it ends."""
    own = [holding for holding in holdings if holding["tenant"] == tenant]
    return list(zip([holding["time"] for holding in own[1:]] + [end], own, strict=False))


def _ran(run: Record, tenant: int, kind: str) -> list[tuple[int | None, float, float]]:
    """The core or device, the beginning and the end of each span in which the tenant's tasks ran."""
    return [tuple(span[2:]) for span in run["timeline"].get("ran") or [] if span[:2] == [tenant, kind]]


def _within(begin: float, end: float, periods: list[tuple[float, Record]]) -> Iterator[tuple[float, float, Record]]:
    for until, holding in periods:
        if holding["time"] < end and until > begin:
            yield max(begin, holding["time"]), min(end, until), holding


def _count(ranges: list[list[int]]) -> int:
    return sum(last - first for first, last in ranges)


def _shade(axes: Axes, boxes: list[Box], run: Record, tenant: int, what: str) -> None:
    if boxes:
        strength = STRENGTHS[what]
        face = [1 - strength * (1 - channel) for channel in to_rgb(TENANT_COLOURS[tenant % len(TENANT_COLOURS)])]
        layer = {"linewidth": 0, "antialiased": False, "zorder": 1 + strength}
        label = f"{short(run['tenants'][tenant]['name'])} {what}"
        axes.add_collection(PolyCollection(boxes, facecolor=face, label=label, **layer))


def _draw_sms(axes: Axes, run: Record) -> tuple[int, list[float]]:
    """Returns the number of SMs, and the times at which loans were called back."""
    height, reclaims = 1, []
    for index in range(len(run["tenants"])):
        periods = _periods(run["timeline"]["holdings"], index, run["timeline"]["end"])
        for kind, verb in (("sms", "owns"), ("loan", "borrows")):
            boxes = [_box(holding["time"], end, *sms) for end, holding in periods for sms in holding[kind]]
            height = max([height, *(int(box[2][1]) for box in boxes)])
            _shade(axes, boxes, run, index, verb)
        # A launch whose SMs are called back waits, so it runs only where and while the tenant has some.
        parts = [part for _, begin, end in _ran(run, index, "cuda") for part in _within(begin, end, periods)]
        boxes = [_box(begin, end, *sms) for begin, end, holding in parts for sms in holding["sms"] + holding["loan"]]
        _shade(axes, boxes, run, index, "runs")
        reclaims += [end for (end, was), (_, now) in pairwise(periods) if _count(now["loan"]) < _count(was["loan"])]
    return height, reclaims


def _draw_cores(axes: Axes, run: Record) -> int:
    """Returns the number of cores."""
    granted = [{"time": 0, "tenant": i, "cpus": tenant["granted"]["cpus"]} for i, tenant in enumerate(run["tenants"])]
    holdings = run["timeline"].get("cores") or granted
    used = {core for index in range(len(granted)) for core, _, _ in _ran(run, index, "cpu") if core is not None}
    rows = {core: row for row, core in enumerate(sorted(used.union(*(holding["cpus"] for holding in holdings))))}

    def boxes(begin: float, end: float, cores: list[int], margin: float = 0) -> list[Box]:
        return [_box(begin, end, rows[core] + margin, rows[core] + 1 - margin) for core in cores]

    for index in range(len(granted)):
        periods = _periods(holdings, index, run["timeline"]["end"])
        _shade(
            axes, [box for end, held in periods for box in boxes(held["time"], end, held["cpus"])], run, index, "owns"
        )
        ran = []
        for core, begin, end in _ran(run, index, "cpu"):
            parts = _within(begin, end, periods) if core is None else [(begin, end, {"cpus": [core]})]
            ran += [box for first, last, held in parts for box in boxes(first, last, held["cpus"], 0.15)]
        _shade(axes, ran, run, index, "runs")
    return max(1, len(rows))


def span(results: Results, point: Point, runs: list[Record]) -> tuple[float, float]:
    """Times between which a dozen requests arrive, and of which all the runs have a record."""
    start = max(run["timeline"]["start"] for run in runs)
    end = max(start + 1e-6, min(run["timeline"]["end"] for run in runs))
    arrivals = results.requests(point, runs[0]["label"], point.services[0], repeat=0)[:, 0]
    later = arrivals[arrivals > start][REQUESTS_SHOWN:]
    return start, end if len(later) == 0 or any(run.get("hypervisor") for run in runs) else min(end, later[0])


def timeline(axes: Axes, results: Results, point: Point, run: Record, times: tuple[float, float]) -> None:
    """Leases and loans in light colours and tasks in strong ones. Above are the services' requests and the reclaims."""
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
        _shade(axes, boxes, run, index, "request")
    axes.set(xlim=(1e3 * times[0], 1e3 * times[1]), ylim=(0, level + 0.05 * height), title=short(run["label"]))
    axes.set(xlabel="milliseconds", ylabel="SMs" if on_gpu else "cores")
    axes.set_yticks([tick for tick in MaxNLocator(4, integer=True).tick_values(0, height) if 0 <= tick <= height])
    axes.spines["left"].set_bounds(0, height)
    axes.grid(visible=False)
