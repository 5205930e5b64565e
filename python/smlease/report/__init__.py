"""Draws a folder of results as report.html, and each figure as a PDF."""

from __future__ import annotations

import io
import warnings
from pathlib import Path

import matplotlib

from smlease.report.figures import MOST_PANELS, exhibits
from smlease.report.page import page
from smlease.report.style import SETTINGS
from smlease.results import Results

_FIGURES = ["frontier", "latency", "timeline", "scale", "pairs", *(f"sweep-{n + 1}" for n in range(MOST_PANELS))]


def _write_whole(path: Path, contents: bytes) -> Path:
    draft = path.with_name(path.name + ".part")
    try:
        draft.write_bytes(contents)
        return draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_report(folder: str | Path) -> Path:
    """Returns the path of the page."""
    results = Results(folder)
    figures = results.folder / "figures"
    figures.mkdir(exist_ok=True)
    for name in _FIGURES:
        (figures / f"{name}.pdf").unlink(missing_ok=True)

    drawn = []
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser has fonts for the page's figures.
        for exhibit in exhibits(results):
            figure, pdf, svg = exhibit.draw(), io.BytesIO(), io.BytesIO()
            figure.savefig(pdf, format="pdf")
            _write_whole(figures / f"{exhibit.name}.pdf", pdf.getvalue())
            figure.savefig(svg, format="svg")
            drawn.append((exhibit, svg.getvalue()))

    return _write_whole(results.folder / "report.html", page(results, drawn).encode())
