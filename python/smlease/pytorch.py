"""Keeps PyTorch, and with it Triton, inside a lease."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import torch

from smlease._core import Context, SideStream, Stream

_capturing = threading.Lock()  # PyTorch allows one capture at a time.


@lru_cache(256)
def _external(address: int, gpu: int) -> torch.cuda.Stream:
    return torch.cuda.ExternalStream(address, device=gpu)


# The next two are classes that set the stream themselves, because torch.cuda.stream costs more than a whole block.
class use:
    """For ``with``: makes a block's or a task's stream PyTorch's current one."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def __enter__(self) -> None:
        self._before = torch.cuda.current_stream(self._stream.gpu)
        torch.cuda.set_stream(_external(self._stream.ptr, self._stream.gpu))

    def __exit__(self, *exception: object) -> None:
        torch.cuda.set_stream(self._before)


class stream:
    """``context.stream()`` as PyTorch's current stream. Its work follows that of the stream that was current."""

    def __init__(self, context: Context, *, wait: bool = True) -> None:
        self._context, self._wait = context, wait

    def __enter__(self) -> Stream:
        self._before = torch.cuda.current_stream(self._context.gpu)
        self._block = self._context.stream(after=self._before.cuda_stream, wait=self._wait)
        held = self._block.__enter__()
        torch.cuda.set_stream(_external(held.ptr, held.gpu))
        return held

    def __exit__(self, *exception: object) -> None:
        torch.cuda.set_stream(self._before)
        self._block.__exit__(*exception)


class _Capture(NamedTuple):
    graph: torch.cuda.CUDAGraph
    result: Any
    stream: SideStream  # PyTorch keeps cuBLAS's workspace by stream, so no other work may get this one's address.


class Graph:
    """A function without arguments as a CUDA graph that follows resizes.

    It keeps a graph for each set of SMs. The first call on one runs the function and captures it, which takes
    milliseconds. Later ones replay it, and return the same tensors each time.
    """

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function = function
        self._captures: dict[tuple[object, ...], _Capture] = {}

    def __call__(self, stream: Stream) -> Any:
        partition = (stream.gpu, stream.partition, *stream.sms)
        with use(stream):
            if capture := self._captures.get(partition):
                capture.graph.replay()
                return capture.result
            result, self._captures[partition] = self._run_and_capture(stream)
            return result

    def _run_and_capture(self, stream: Stream) -> tuple[Any, _Capture]:
        owner = stream.side_stream()
        current, side = torch.cuda.current_stream(stream.gpu), _external(owner.ptr, stream.gpu)
        graph = torch.cuda.CUDAGraph()
        side.wait_stream(current)
        with _capturing, torch.cuda.stream(side):
            try:
                result = self._function()
            finally:
                current.wait_stream(side)
            # torch.cuda.graph would wait for the whole device, and forbid what other contexts' threads do meanwhile.
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                return result, _Capture(graph, self._function(), owner)
            finally:
                graph.capture_end()
