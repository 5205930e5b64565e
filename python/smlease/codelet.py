"""Python functions as the bodies of tasks."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

Body = Callable[..., object]


@dataclass(frozen=True)
class Codelet:
    """An operation with a function for cores, one for a GPU, or both. Timings are kept by name.

    ``cpu`` gets handles as NumPy arrays. ``cuda`` gets a ``Stream`` first and handles as DLPack objects; it only
    queues work on that stream, and the task is done when that work is.
    """

    name: str
    cpu: Body | None = None
    cuda: Body | None = None

    def __post_init__(self) -> None:
        bodies = [body for body in (self.cpu, self.cuda) if body is not None]
        if not isinstance(self.name, str) or not bodies or not all(map(callable, bodies)):
            raise TypeError("a Codelet takes a name, and a function as cpu, as cuda or as both")


def name_of(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def as_codelet(what: Codelet | Body) -> Codelet:
    """A bare function runs on a core."""
    if isinstance(what, Codelet):
        return what
    if not callable(what):
        raise TypeError(f"expected a function or a Codelet, not {type(what).__name__}")
    return Codelet(name_of(what), cpu=what)
