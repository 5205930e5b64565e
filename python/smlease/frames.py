"""Results as DataFrames, and the report's figures on one's own axes."""

from __future__ import annotations

import difflib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd

from smlease.results import Record, Results, without_guard

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_NAMES = ("label", "tenant")


def _unknown(what: str, name: str, known: list[str]) -> ValueError:
    advice = "".join(f" did you mean {nearest!r}?" for nearest in difflib.get_close_matches(name, known, 1))
    return ValueError(f"unknown {what} {name!r};{advice} Known: {', '.join(known) or 'none'}")


def _open(source: str | os.PathLike[str] | pd.DataFrame) -> Results:
    return Results(source.attrs["results"] if isinstance(source, pd.DataFrame) else Path(source))


def _summary(results: Results) -> pd.DataFrame:
    caveats = {
        (run["point_index"], run["label"], tenant["name"]): tenant["caveat"]
        for run in results.record["runs"]
        for tenant in run["tenants"]
        if tenant.get("caveat")
    }

    def flatten(row: Record) -> Record:
        flat: Record = {}
        for key, value in row.items():
            if key == "point":
                flat |= {f"swept_{path}" if path in row else path: item for path, item in value.items()}
            elif isinstance(value, dict):
                for column, part in ((key, "mean"), (f"{key}_ci95", "ci95")):
                    flat[column] = float("nan" if value[part] is None else value[part])
            else:
                flat[key] = value
        return flat | {"caveat": caveats.get((row["point_index"], row["label"], row["tenant"]), "")}

    return pd.DataFrame(map(flatten, results.record["summary"]))


def load(
    source: str | os.PathLike[str] | pd.DataFrame, table: Literal["summary", "runs", "requests"] = "summary"
) -> pd.DataFrame:
    """A table of the results in a folder, in a saved ``results.json``, or behind a DataFrame from here.

    ``summary`` has a row for each point, label and tenant, ``runs`` one for each repeat of those, and ``requests`` one
    for each request. The last two need the folder.
    """
    results = _open(source)
    if table == "summary":
        frame = _summary(results)
    elif table in ("runs", "requests"):
        names = dict.fromkeys(_NAMES, without_guard)
        frame = pd.read_csv(results.checked_table(table), converters=names, keep_default_na=False, na_values=[""])
        frame = frame.rename(columns=without_guard)
    else:
        raise _unknown("table", table, ["summary", "runs", "requests"])
    frame.attrs = {"results": str(results.file.absolute()), "machine": results.record["machine"]}
    return frame


def plot(
    source: str | os.PathLike[str] | pd.DataFrame, figure: str, axes: Axes, panel: int = 0, *, legend: bool = True
) -> None:
    """Draws one panel of a figure of the report. Without ``legend``, its lines still have labels for your own."""
    from smlease.report.figures import exhibits
    from smlease.report.style import legend_entries

    known = {exhibit.name: exhibit.panels for exhibit in exhibits(_open(source))}
    if figure not in known:
        raise _unknown("figure", figure, list(known))
    if not 0 <= panel < len(known[figure]):
        raise ValueError(f"the panels of {figure!r} go from 0 to {len(known[figure]) - 1}")
    _, draw = known[figure][panel]
    draw(axes)
    if legend and (entries := legend_entries([axes])):
        axes.legend(entries.values(), entries.keys(), loc="best")
