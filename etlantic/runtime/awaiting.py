"""Let the runtime's threads call async user code."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Awaitable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from etlantic.diagnostics import Code, fault
from etlantic.plan import Cancellation
from etlantic.runtime.workspace import Once

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


class Awaiter:
    """Uses the caller's event loop under `arun`. Otherwise it starts one on a thread of its own,
    since the caller's thread may already be running one, as a notebook's does."""

    def __init__(self, loop: AbstractEventLoop | None) -> None:
        self._loop = Once(lambda: loop or self._start())
        self._own: tuple[AbstractEventLoop, threading.Thread] | None = None

    def resolve(self, value: Any, cancellation: Cancellation | None = None) -> Any:
        """`value`, awaited if it is awaitable."""
        if not inspect.isawaitable(value):
            return value
        import asyncio  # Only a pipeline with async code pays for loading it.
        from concurrent.futures import CancelledError

        future = asyncio.run_coroutine_threadsafe(_awaited(value), self._loop())
        try:
            with cancellation.calling(future.cancel) if cancellation else nullcontext():
                return future.result()
        except CancelledError:
            raise fault(Code.CANCELLED, "The call was cancelled.") from None
        finally:
            future.cancel()

    def close(self) -> None:
        if self._own:
            loop, thread = self._own
            loop.call_soon_threadsafe(loop.stop)
            thread.join(timeout=5)

    def _start(self) -> AbstractEventLoop:
        import asyncio

        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        loop = runner.get_loop()

        def serve() -> None:
            with runner:  # On leaving, it cancels and awaits the tasks that remain.
                loop.run_forever()

        self._own = loop, threading.Thread(target=serve, name="etlantic-loop", daemon=True)
        self._own[1].start()
        return loop


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value
