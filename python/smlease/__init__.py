"""Leases of CPU cores, OpenCL devices and GPU SMs, and experiments with them. docs/python.md is the manual."""

from ctypes import CDLL
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

# The interposer must be in the process before the CUDA driver is, and `import torch` loads that.
for _library in Path(__file__).parent.glob("native/lib/libsmlease_partition.so.*"):
    CDLL(str(_library)).smlease_load_interposer()

if TYPE_CHECKING:
    from smlease import pytorch as pytorch
    from smlease._core import *  # noqa: F403
    from smlease.codelet import Codelet as Codelet
    from smlease.experiments import Workload as Workload
    from smlease.experiments import run as run
    from smlease.frames import load as load
    from smlease.frames import plot as plot

    __version__: str
else:
    _MODULES = {
        "Codelet": "codelet",
        "Workload": "experiments",
        "run": "experiments",
        "load": "frames",
        "plot": "frames",
    }

    # Names are imported on first use, so that the command can draw reports without the compiled module or pandas.
    def __getattr__(name: str) -> Any:
        if find_spec(f"smlease.{name}"):
            return import_module(f"smlease.{name}")
        if name.startswith("_") and name != "__version__":
            raise AttributeError(f"module 'smlease' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"smlease.{_MODULES.get(name, '_core')}"), name)
        return value

    def __dir__() -> list[str]:
        return [*_MODULES, *(name for name in dir(import_module("smlease._core")) if not name.startswith("_"))]
