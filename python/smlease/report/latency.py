"""Figures of what sharing does to latency. Each function draws on the axes that it is given."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator

from smlease.report.style import INK, MUTED, error_bar, hollow, line_styles, log_ticks, ratio_text, short, time_text
from smlease.results import Point, Record, Results, enough_samples, interval, mean

CURVE_POINTS = 200


def pareto_front(outcomes: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """Those of the (throughput, latency) pairs that no other beats in both, by rising throughput."""
    front: list[tuple[float, float]] = []
    for throughput, latency in sorted(outcomes, key=lambda outcome: (-outcome[0], outcome[1])):
        if math.isfinite(latency) and (not front or latency < front[-1][1]):
            front.append((throughput, latency))
    return front[::-1]


def _trade_off(rows: list[Record], services: list[str], only: str | None) -> tuple[float, float, float]:
    """The other tenants' summed throughput, and the worst p99 of the services, or `only`'s, with its interval."""
    others = [row for row in rows if row["tenant"] not in services] or rows
    throughput = sum(mean(row, "relative_throughput") for row in others)
    served = [row for row in rows if row["tenant"] in ([only] if only else services)]
    if any(row["saturated"] for row in served):
        return throughput, math.inf, 0
    worst = max(served or rows, key=lambda row: mean(row, "relative_p99"))
    return throughput, mean(worst, "relative_p99"), interval(worst, "relative_p99")


def _throughput_interval(rows: list[Record], services: list[str]) -> float:
    """Of the sum. The tenants' errors are not independent, and together they come to at most this."""
    return sum(
        interval(row, "relative_throughput") for row in [row for row in rows if row["tenant"] not in services] or rows
    )


def frontier(axes: Axes, results: Results, points: list[Point], only: str | None = None) -> None:
    """Tail latency against throughput for each trial, with a line through those that nothing beats."""
    services = points[0].services
    shown = [only] if only else services
    widths = [_throughput_interval(rows, services) for point in points for rows in point.trials.values()]
    trials = [(label, *_trade_off(rows, services, only)) for point in points for label, rows in point.trials.items()]
    # Every point has the same scale, so that panels can be compared.
    heights = [_trade_off(rows, point.services, only)[1] for point in results.points for rows in point.trials.values()]
    finite = [height for height in heights if math.isfinite(height)]
    bottom, top = min([1, *finite]) / 1.12, max([1.5, *finite]) * 1.15
    band = (top / bottom) ** 0.14 if math.inf in heights else 1

    styles = line_styles(results)
    few = [
        any(row["tenant"] in shown and not enough_samples(row["fewest_samples"], 99) for row in rows)
        for point in points
        for rows in point.trials.values()
    ]
    for (label, throughput, latency, error), width, too_few in zip(trials, widths, few, strict=True):
        style = {**styles[label], "linestyle": "none", "markersize": 8, "markeredgecolor": "white", "zorder": 3}
        height = top * math.sqrt(band) if math.isinf(latency) else latency
        axes.plot(throughput, height, clip_on=False, **(hollow(style) if too_few else style))
        error_bar(axes, (throughput, max(height - error, bottom)), (throughput, height + error), style)
        error_bar(axes, (throughput - width, height), (throughput + width, height), style)
    front = pareto_front((throughput, latency) for _, throughput, latency, _ in trials)
    if front:
        steps = [(0, front[0][1]), *front, (front[-1][0], top)]
        axes.step(*np.transpose(steps), where="pre", color=INK, linewidth=1, linestyle="--", label="frontier")
    if band > 1:
        axes.axhspan(top, top * band, color=MUTED, alpha=0.12, linewidth=0)
        axes.text(0.01, top * math.sqrt(band), "saturated", transform=axes.get_yaxis_transform(), va="center", size=9)

    others = " + ".join(dict.fromkeys(row["tenant"] for row in points[0].rows if row["tenant"] not in services))
    axes.set(
        yscale="log",
        ylim=(bottom, top * band),
        xlim=(0, 1.05 * np.nanmax([1, *(trial[1] for trial in trials)])),
        xlabel=f"{short(others, 26) if others else 'summed'} throughput, relative to alone",
        ylabel=f"{short(shown[0], 18) if len(shown) == 1 else 'worst'} p99, relative to alone",
    )
    log_ticks(axes.yaxis, lambda ratio: ratio_text(ratio) if ratio <= top else "")


def _tail_curve(latencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Latencies and the share of requests that take at least that long, at a bounded number of points."""
    slower = np.unique(np.geomspace(1, len(latencies), CURVE_POINTS).round().astype(int))
    slower = np.union1d(slower, np.linspace(1, len(latencies), CURVE_POINTS // 4).astype(int))
    return np.sort(latencies)[-slower], slower / len(latencies)


def distribution(axes: Axes, results: Results, point: Point, tenant: str) -> None:
    """One tenant's latencies in each mode in which it kept up, and alone, with the repeats pooled."""
    styles = line_styles(results)
    lines = {
        row["label"]: styles[row["label"]] for row in point.rows if row["tenant"] == tenant and not row["saturated"]
    }
    lines["alone"] = {"label": "alone", "color": INK, "linestyle": ":", "zorder": 3}
    axes.set(xscale="log", yscale="log", xlabel=f"latency of {short(tenant)}", ylabel="requests at least this slow")
    for label, style in lines.items():
        latencies = results.requests(point, label, tenant)[:, 1]
        if len(latencies) > 0:
            axes.plot(*_tail_curve(latencies), **{**style, "marker": ""})
    axes.set_ylim(top=1.15)
    log_ticks(axes.xaxis, time_text)
    axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    axes.yaxis.set_minor_locator(NullLocator())
