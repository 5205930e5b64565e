"""Figures across the points of a sweep or study. Each function draws on the axes that it is given."""

from __future__ import annotations

from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from smlease.report.style import (
    INK,
    MODE_COLOURS,
    MUTED,
    error_bar,
    hollow,
    line_styles,
    log_ticks,
    ratio_text,
    short,
    time_text,
)
from smlease.results import Point, Results, enough_samples, interval, mean, value_text


def along(results: Results, path: str) -> list[Point]:
    """The points at which every other swept field has its first value."""
    first = results.points[0].values
    return [point for point in results.points if {**point.values, path: None} == {**first, path: None}]


def curve(axes: Axes, results: Results, points: list[Point], path: str, tenant: str) -> None:
    """A service's p99, or a closed loop's throughput, against one swept field."""
    numeric = all(isinstance(point.values[path], (int, float)) for point in points)
    if numeric:
        points = sorted(points, key=lambda point: point.values[path])
    places = [point.values[path] if numeric else place for place, point in enumerate(points)]
    rows = [(x, row) for x, point in zip(places, points, strict=True) for row in point.rows if row["tenant"] == tenant]
    closed = all(row["closed"] for _, row in rows)
    metric = "relative_throughput" if closed else "relative_p99"

    styles = line_styles(results)
    for rank, (label, joined) in enumerate(styles.items()):
        # Nothing lies between two categories, so their marks stand side by side without a line.
        style = joined if numeric else {**joined, "linestyle": "none"}
        shift = 0 if numeric else 0.4 * (rank - (len(styles) - 1) / 2) / len(styles)
        own = [(x + shift, row) for x, row in rows if row["label"] == label]
        xs = [x for x, _ in own]
        ys = np.array([mean(row, metric) for _, row in own])
        axes.plot(xs, ys, markersize=5, **style)
        if few := [i for i, (_, row) in enumerate(own) if not closed and not enough_samples(row["fewest_samples"], 99)]:
            marks = {**hollow(style), "linestyle": "none", "label": None}
            axes.plot(np.take(xs, few), ys[few], markersize=5, **marks)
        for (x, row), y in zip(own, ys, strict=True):
            error = interval(row, metric)
            error_bar(axes, (x, max(y - error, y / 2)), (x, y + error), style)
        if lost := [x for x, row in own if row["saturated"] and not closed]:
            top_edge = {"transform": axes.get_xaxis_transform(), "clip_on": False, "in_layout": False, "scaley": False}
            axes.plot(lost, [1 - 0.04 * rank] * len(lost), "x", color=style["color"], **top_edge)

    axes.set(xlabel=short(path), ylabel=f"{short(tenant, 18)} {'throughput' if closed else 'p99'}, relative to alone")
    if not numeric:
        names = [short(value_text(point.values[path]), 24) for point in points]
        axes.set_xticks(places, names, rotation=20, ha="right")
    elif places[0] > 0 and places[-1] >= 50 * places[0]:
        axes.set_xscale("log")
        log_ticks(axes.xaxis, "{:g}".format)
    known = [value for _, row in rows if np.isfinite(value := mean(row, metric))]
    if closed:
        axes.set_ylim(0, 1.05 * max([1, *known]))
    else:
        axes.set_ylim(min([1, *known]) / 1.1, max([1.5, *known]) * 1.3)
        axes.set_yscale("log")
        log_ticks(axes.yaxis, ratio_text)


def capacity(axes: Axes, results: Results) -> None:
    """The share of requests in time at each load that was tried, with each label's highest load marked."""
    tenant = results.study["tenant"]
    for label, style in line_styles(results).items():
        rows = [row for row in results.record["summary"] if row["label"] == label and row["tenant"] == tenant]
        tried = sorted((*row["point"].values(), mean(row, "deadlines_met")) for row in rows)
        axes.plot(*np.transpose(tried), markersize=4, **style)
        if highest := results.study.get(f"load of {label}"):
            axes.axvline(highest, color=style["color"], linewidth=1, linestyle=":")
    axes.axhline(results.study["percent"] / 100, color=INK, linewidth=1, linestyle="--", label="target")
    axes.set(xlabel=f"load of {short(tenant, 18)}", ylabel="requests in time", xlim=(0, None), ylim=(-0.03, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def scaling(axes: Axes, results: Results) -> None:
    """The time of a request against the size of the lease, with the knee marked."""
    units = results.study["units"]
    rows = [point.rows[0] for point in results.points]
    sizes = np.array([mean(row, "sms_granted" if units == "SMs" else "cpus_granted") for row in rows])
    times = np.array([1e6 / mean(row, "throughput") for row in rows])
    axes.loglog(sizes, times[0] * sizes[0] / sizes, ":", color=MUTED, label="perfect scaling")
    axes.loglog(sizes, times, "o-", markersize=4, color=MODE_COLOURS["fixed"], label="measured")
    if "knee" in results.study:
        knee = results.study["knee"]
        ring = {"markersize": 13, "markerfacecolor": "none", "markeredgewidth": 2, "color": MODE_COLOURS["elastic"]}
        axes.plot(knee, times[sizes == knee][0], "o", label=f"knee: {knee} {units}", **ring)
    axes.set(xlabel=units, ylabel="time a request")
    log_ticks(axes.xaxis, "{:g}".format)
    if sizes[-1] < 5 * sizes[0]:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    log_ticks(axes.yaxis, time_text)


def slowdown_matrix(results: Results, label: str) -> tuple[list[str], np.ndarray]:
    """The workloads of a study of pairs, and the slowdown of each row's beside each column's."""
    cells = defaultdict(list)
    for point in results.points:
        a, b = (value_text(point.values[f"{tenant}.workload"]) for tenant in "ab")
        for row in point.trials.get(label, []):
            cells[(a, b) if row["tenant"] == "a" else (b, a)].append(mean(row, "slowdown"))
    names = list(dict.fromkeys(victim for victim, _ in cells))
    return names, np.array([[np.mean(cells.get((victim, other), np.nan)) for other in names] for victim in names])


def pairs(axes: Axes, results: Results, label: str) -> None:
    """Who slows whom in one mode. All modes share one scale of colours."""
    names, matrix = slowdown_matrix(results, label)
    darkest = np.nanmax([2.5, *(mean(row, "slowdown") for row in results.record["summary"])])
    shades = np.log(matrix) / np.log(darkest)
    axes.imshow(shades, cmap="Oranges", vmin=0, vmax=1)
    for (row, column), slowdown in np.ndenumerate(matrix):
        colour = "white" if shades[row, column] > 0.65 else INK
        axes.text(column, row, f"{slowdown:.2f}", ha="center", va="center", color=colour, size=9)
    ticks = [short(name.removeprefix("{kind: ").removesuffix("}"), 22) for name in names]
    axes.set_xticks(range(len(names)), ticks, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), ticks)
    axes.set(xlabel="beside", ylabel="slowdown of", title=short(label))
    axes.grid(visible=False)
    axes.spines[:].set_visible(False)
