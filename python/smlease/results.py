"""Reads the files that ``smlease run`` writes. docs/file-formats.md describes them."""

from __future__ import annotations

import csv
import json
import re
from array import array
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

FORMAT = 1

Record = dict[str, Any]


def mean(row: Record, metric: str) -> float:
    """A summary row's mean across repeats, or NaN."""
    value = row[metric]["mean"]
    return float("nan") if value is None else float(value)


def interval(row: Record, metric: str) -> float:
    """Half the width of its 95% interval, or 0 where there is none."""
    return float(row[metric]["ci95"] or 0)


def value_text(value: Any) -> str:
    """A swept value as a scenario would spell it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {value_text(item)}" for key, item in value.items()) + "}"
    return value if isinstance(value, str) else json.dumps(value)


@dataclass(frozen=True)
class Point:
    """One combination of the swept values."""

    index: int
    values: Record
    rows: list[Record]

    @property
    def name(self) -> str:
        return ", ".join(f"{path} = {value_text(value)}" for path, value in self.values.items())

    @property
    def trials(self) -> dict[str, list[Record]]:
        """The tenants' summary rows for each label."""
        trials = defaultdict(list)
        for row in self.rows:
            trials[row["label"]].append(row)
        return dict(trials)

    @property
    def services(self) -> list[str]:
        """The tenants whose latency is of interest: those with open arrivals, or else all."""
        rows = [row for row in self.rows if not row["closed"]] or self.rows
        return list(dict.fromkeys(row["tenant"] for row in rows))


def without_guard(name: str) -> str:
    """A name without the apostrophe that keeps a spreadsheet from running it."""
    return name[1:] if re.match(r"'[' \t\r\n]*[=+\-@]", name) else name


class Results:
    """A folder of results, given as such or by its JSON file."""

    def __init__(self, folder: str | Path) -> None:
        self.file = Path(folder) if Path(folder).is_file() else Path(folder, "results.json")
        self.folder = self.file.parent
        try:
            self.record: Record = json.loads(self.file.read_bytes())
            version = self.record["format"]
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise ValueError(f"{self.file} does not hold results of smlease: {error}") from None
        if version != FORMAT:
            raise ValueError(f"{self.file} has format {version!r}; this version reads format {FORMAT}")

    @property
    def study(self) -> Record:
        return self.record["study"]

    @cached_property
    def points(self) -> list[Point]:
        points: dict[int, Point] = {}
        for row in self.record["summary"]:
            points.setdefault(row["point_index"], Point(row["point_index"], row["point"], [])).rows.append(row)
        return list(points.values())

    @cached_property
    def labels(self) -> dict[str, str]:
        """The sharing mode of each label."""
        return {row["label"]: row["sharing"] for row in self.record["summary"]}

    def first_runs(self, point: Point) -> list[Record]:
        """The first repeat of each trial."""
        return [run for run in self.record["runs"] if run["point_index"] == point.index and run["repeat"] == 0]

    def requests(self, point: Point, label: str, tenant: str, repeat: int | None = None) -> np.ndarray:
        """Rows of arrival in seconds and latency in microseconds, of one repeat or of all."""
        repeats = self._requests.get((point.index, label, tenant), {})
        chosen = [values for number, values in repeats.items() if repeat in (None, number)]
        return np.concatenate([np.empty(0), *chosen]).reshape(-1, 2)

    @cached_property
    def _requests(self) -> dict[tuple[int, str, str], dict[int, array[float]]]:
        runs: dict[tuple[str, ...], array[float]] = defaultdict(lambda: array("d"))
        path = self.folder / "requests.csv"
        if path.exists():
            with path.open(encoding="utf-8", errors="replace", newline="") as file:
                lines = csv.reader(file)
                next(lines, None)
                for _, point, label, repeat, tenant, arrival, latency in lines:
                    runs[point, label, tenant, repeat].extend((float(arrival), float(latency)))
        requests: dict[tuple[int, str, str], dict[int, array[float]]] = defaultdict(dict)
        for (point, label, tenant, repeat), values in runs.items():
            requests[int(point), without_guard(label), without_guard(tenant)][int(repeat)] = values
        return requests
