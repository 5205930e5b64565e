"""Writes a report's files, and never over one that smlease did not write."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from smlease.report.page import BEGINNING

CREATOR = "smlease"


def _write_whole(path: Path, contents: bytes) -> Path:
    draft = path.with_name(path.name + ".smlease-draft")
    try:
        draft.write_bytes(contents)
        return draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _contents(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _is_own_figure(path: Path, page: bytes) -> bool:
    """Those of version 0.1.0 name no creator, and are known by the page's links."""
    contents, linked = _contents(path), f'href="figures/{path.name}"'.encode() in page
    return f"/Creator ({CREATOR})".encode() in contents or (linked and b"Matplotlib" in contents)


def replace_report(folder: Path, page: str, figures: Mapping[str, bytes], known: list[str]) -> Path:
    """Also removes the earlier report's figures that have a ``known`` name. Returns the path of the page."""
    path = folder / "report.html"
    earlier = _contents(path)
    own = [file for name in known if _is_own_figure(file := folder / "figures" / f"{name}.pdf", earlier)]
    new = {folder / "figures" / f"{name}.pdf": contents for name, contents in figures.items()}
    foreign = [file for file in new if file.exists() and file not in own]
    if earlier and not earlier.startswith(BEGINNING.encode()):
        foreign.insert(0, path)
    if foreign:
        raise ValueError(f"smlease did not write {foreign[0].relative_to(folder)} and would replace it; move it first")

    (folder / "figures").mkdir(exist_ok=True)
    for file in own:
        file.unlink()
    for file, contents in new.items():
        _write_whole(file, contents)
    return _write_whole(path, page.encode())
