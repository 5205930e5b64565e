"""Which of the project's files includes which. A file is named by its path in the checkout."""

import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAYERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs" / "architecture.md").read_text(), re.MULTILINE)


def files_in(*folders):
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    return sorted(str(path.relative_to(ROOT)) for path in paths if path.suffix in (".cpp", ".hpp", ".cu", ".cuh"))


@cache
def included_by(file):
    names = re.findall(r"^#include <smlease/(.+)>", (ROOT / file).read_text(), re.MULTILINE)
    return set(names) - {"version.hpp"}  # The build writes that one.


def closure(headers):
    """The headers, and all that they include directly or not."""
    found, new = set(), set(headers)
    while new:
        found |= new
        new = {included for header in new for included in included_by(header)} - found
    return found
