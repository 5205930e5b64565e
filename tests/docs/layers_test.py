"""The code keeps to the layers that docs/architecture.md lists, and their subfolders form no cycle."""

from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import PurePath

import pytest
from includes import LAYERS, ROOT, files_in, included_by


def test_the_page_lists_the_layers_that_are_built():
    assert f"set(SMLEASE_LAYERS {' '.join(LAYERS)})" in (ROOT / "cmake" / "BuildSettings.cmake").read_text()


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_includes_none_below_it(layer):
    below = set(LAYERS[LAYERS.index(layer) + 1 :])
    if "contexts" in below:
        below.add("smlease.hpp")  # It brings the contexts.
    for file in files_in(layer):
        assert not below & {PurePath(header).parts[0] for header in included_by(file)}, file


def subfolders_that_part(file, header):
    """The two subfolders of their common folder in which they lie, or nothing if one lies in that folder itself."""
    ours, theirs = PurePath(file).parent.parts, PurePath(header).parent.parts
    for depth, (our, their) in enumerate(zip(ours, theirs, strict=False), start=1):
        if our != their:
            return "/".join(ours[:depth]), "/".join(theirs[:depth])
    return None


@pytest.mark.parametrize("layer", LAYERS)
def test_subfolders_do_not_include_each_other_even_by_way_of_others(layer):
    uses = defaultdict(dict)
    for file in files_in(layer):
        for header in sorted(included_by(file)):
            if pair := subfolders_that_part(file, header):
                uses[pair[0]][pair[1]] = f"{file} includes {header}"
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as cycle:
        pytest.fail("\n".join(uses[user][used] for used, user in pairwise(cycle.args[1])), pytrace=False)
