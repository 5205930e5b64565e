"""The code keeps to the layers that docs/architecture.md lists."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = re.findall(r"^\| `(\w+)/` \|", (ROOT / "docs" / "architecture.md").read_text(), re.MULTILINE)


def test_the_page_lists_the_layers_that_are_built():
    assert f"set(SMLEASE_LAYERS {' '.join(LAYERS)})" in (ROOT / "cmake" / "BuildSettings.cmake").read_text()


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_includes_none_below_it(layer):
    below = set(LAYERS[LAYERS.index(layer) + 1 :])
    if "contexts" in below:
        below.add("smlease")  # smlease.hpp brings the contexts.
    for source in (ROOT / layer).rglob("*.[ch][pu]*"):
        assert not below & set(re.findall(r"^#include <smlease/(\w+)", source.read_text(), re.MULTILINE)), source
