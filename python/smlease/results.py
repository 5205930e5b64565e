"""Reads the files that ``smlease run`` writes. docs/file-formats.md describes them."""

from __future__ import annotations

import csv
import json
import os
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

FORMAT = 1
SAMPLES_BEYOND = 5  # A percentile with fewer samples than this beyond it is not to be trusted.

Record = dict[str, Any]


def mean(row: Record, metric: str) -> float:
    """A summary row's mean across repeats, or NaN."""
    value = row[metric]["mean"] if metric in row else None
    return float("nan") if value is None else float(value)


def interval(row: Record, metric: str) -> float:
    """Half the width of its 95% interval, or 0 where there is none."""
    return float(row[metric]["ci95"] or 0)


def enough_samples(samples: float, percentile: float) -> bool:
    return samples * (100 - percentile) >= 100 * SAMPLES_BEYOND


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

    @property
    def has_requests(self) -> bool:
        """False for a ``results.json`` that was saved alone."""
        return (self.folder / "requests.csv").exists()

    def checked_table(self, table: str) -> Path:
        """The path of runs.csv or requests.csv. Raises ``ValueError`` unless it has the rows that were measured."""
        if table == "requests":
            _ = self._requests
        elif sum(1 for _ in self._rows(table)) != sum(len(run["tenants"]) for run in self.record["runs"]):
            raise self._damaged(table, "it does not have a row for each run and tenant")
        return self.folder / f"{table}.csv"

    def requests(self, point: Point, label: str, tenant: str, repeat: int | None = None) -> np.ndarray:
        """Rows of arrival in seconds and latency in microseconds, of one repeat or of all."""
        repeats = self._requests.get((point.index, label, tenant), {})
        chosen = [values for number, values in repeats.items() if repeat in (None, number)]
        return np.concatenate([np.empty(0), *chosen]).reshape(-1, 2)

    def _damaged(self, table: str, cause: str) -> ValueError:
        advice = "the command that made it writes it again from points/"
        return ValueError(f"{self.folder / table}.csv is damaged, or not of {self.file.name}: {cause}; {advice}")

    def _rows(self, table: str) -> Iterator[list[str]]:
        with (self.folder / f"{table}.csv").open(encoding="utf-8", errors="replace", newline="") as file:
            size = os.fstat(file.fileno()).st_size
            if os.pread(file.fileno(), 1, max(size - 1, 0)) != b"\n":
                raise self._damaged(table, "it ends inside a line")
            lines = csv.reader(file)
            width = len(next(lines))
            try:
                for cells in filter(None, lines):
                    if len(cells) != width:
                        raise csv.Error(f"expected {width} cells")
                    yield cells
            except csv.Error as error:
                raise self._damaged(table, f"line {lines.line_num}: {error}") from None

    @cached_property
    def _requests(self) -> dict[tuple[int, str, str], dict[int, array[float]]]:
        runs: dict[tuple[str, ...], array[float]] = defaultdict(lambda: array("d"))
        requests: dict[tuple[int, str, str], dict[int, array[float]]] = defaultdict(dict)
        for cells in self._rows("requests"):
            try:
                runs[tuple(cells[1:5])].extend((float(cells[5]), float(cells[6])))
            except (ValueError, IndexError):
                raise self._damaged("requests", f"{','.join(cells)[:100]!r} is not a request") from None
        self._check_counts({key: len(values) // 2 for key, values in runs.items()})
        for (point, label, repeat, tenant), values in runs.items():
            requests[int(point), without_guard(label), without_guard(tenant)][int(repeat)] = values
        return requests

    def _check_counts(self, counts: dict[tuple[str, ...], int]) -> None:
        found = Counter({tuple(map(without_guard, key)): count for key, count in counts.items()})
        expected = set()
        for run in self.record["runs"]:
            for tenant in run["tenants"]:
                own, alone = (
                    (str(run["point_index"]), label, str(run["repeat"]), tenant["name"])
                    for label in (run["label"], "alone")
                )
                expected |= {own, alone}
                # A point may have several runs alone of one tenant.
                if found[own] != tenant["completed"] or found[alone] < tenant["alone_latency_us"]["samples"]:
                    raise self._damaged("requests", f"it lacks or adds requests of {own[3]!r} under {own[1]!r}")
        if found.keys() - expected:
            raise self._damaged("requests", "it has requests of other runs")
