"""The look that all figures share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from typing import Any

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import LineCollection
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from smlease.results import Results

INK = "#1f2933"
MUTED = "#7b8794"
GRID = "#e4e7eb"

# Okabe and Ito's palette, which readers with any kind of colour vision tell apart.
MODE_COLOURS = {
    "shared": "#7b8794",
    "priority": "#e69f00",
    "green": "#009e73",
    "fixed": "#0072b2",
    "elastic": "#d55e00",
    "time_slice": "#6b4c9a",
    "mps": "#5aa9a0",
    "mps_priority": "#3d9be9",
    "green_overlap": "#117733",
    "green_2sm": "#88aa22",
    "green_2sm_overlap": "#556b2f",
    "policy": "#c51b7d",
}
SPARE_COLOURS = ("#cc79a7", "#56b4e9", "#332288", "#999933", "#882255", "#44aa99", "#aa4499", "#000000", "#8c510a")
TENANT_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#7b8794")
MARKERS = "osD^vP"
DASHES = ("-", "--", "-.", ":")

SETTINGS = {
    "font.size": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.color": INK,
    "text.parse_math": True,  # For the escapes of `short`.
    "text.usetex": False,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": GRID,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
}


def short(text: str, length: int = 40) -> str:
    """A name that fits a figure and stays text: dollars would start a formula, and an underscore hide it in legends."""
    text = text if len(text) <= length else text[: length - 1] + "…"
    text = "".join(letter if letter.isprintable() else " " for letter in text).replace("$", r"\$")
    return " " + text if text.startswith("_") else text


def label_colours(results: Results) -> dict[str, str]:
    """The first label of each mode has the mode's colour, and every other label one that no mode has."""
    spare, unused = cycle(SPARE_COLOURS), dict(MODE_COLOURS)
    return {label: unused.pop(mode, "") or next(spare) for label, mode in results.labels.items()}


def line_styles(results: Results) -> dict[str, dict[str, Any]]:
    """For each label its colour, and a marker and dashes that tell it from others of its mode in print too."""
    seen: Counter[str] = Counter()
    styles, colours = {}, label_colours(results)
    for label, mode in results.labels.items():
        styles[label] = {
            "label": short(label),
            "color": colours[label],
            "marker": MARKERS[seen[mode] % len(MARKERS)],
            "linestyle": DASHES[seen[mode] % len(DASHES)],
        }
        seen[mode] += 1
    return styles


def hollow(style: dict[str, Any]) -> dict[str, Any]:
    """The marker of a percentile with too few samples."""
    return {**style, "markerfacecolor": "white", "markeredgecolor": style["color"]}


def error_bar(axes: Axes, start: tuple[float, float], end: tuple[float, float], style: dict[str, Any]) -> None:
    """An end may be NaN, for a figure that was not measured, and then nothing shows."""
    axes.add_collection(LineCollection([[start, end]], colors=style["color"], alpha=0.35), autolim=False)


def time_text(microseconds: float) -> str:
    for unit, size in (("s", 1e6), ("ms", 1e3)):
        if microseconds >= 0.9995 * size:
            return f"{microseconds / size:.3g} {unit}"
    return f"{microseconds:.3g} µs"


def ratio_text(ratio: float) -> str:
    return f"{ratio:g}\N{MULTIPLICATION SIGN}"


def log_ticks(axis: Axis, text: Any) -> None:
    """Labels a logarithmic axis, whose limits are set, at round values however narrow it is."""
    low, high = sorted(axis.get_view_interval())
    if high < 5 * low:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    else:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: text(value)))
    axis.set_minor_formatter(NullFormatter())


def legend_entries(panels: Sequence[Axes]) -> dict[str, Any]:
    """The handle for each label of any panel."""
    return {label: handle for axes in panels for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
