"""Tasks in asyncio."""

from __future__ import annotations

import asyncio
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from smlease._core import Task


async def result_of(task: Task) -> Any:
    """What ``await task`` does. Cancelling it leaves the task alone."""
    if not task.done():
        loop, done = asyncio.get_running_loop(), asyncio.Event()

        def wake(_error: BaseException | None) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(done.set)

        task.when_done(wake)
        await done.wait()
    return task.result()
