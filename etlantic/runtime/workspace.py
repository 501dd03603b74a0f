"""Engines and outputs, which last for one run or for a whole debug session."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Generic, TypeVar

from etlantic.graph import OutputRef
from etlantic.runtime.share import Share
from etlantic.sdk import Engine, Frame, Profile

T = TypeVar("T")


class Once(Generic[T]):
    """A value made on first use, by one thread."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make
        self._made: list[T] = []
        self._lock = threading.Lock()

    def __call__(self) -> T:
        with self._lock:
            if not self._made:
                self._made.append(self._make())
            return self._made[0]


class Workspace:
    def __init__(
        self, profile: Profile, caches_steps: bool = False, share: Share | None = None
    ) -> None:
        self._profile = profile
        self.caches_steps = caches_steps
        """Whether step outputs are computed at once, so that later runs need not compute them."""
        self.share = share
        """Set if other processes do the rest of the run."""
        self.outputs: dict[OutputRef, Once[Frame]] = {}
        self._engines: dict[str, Engine] = {}
        self._holds: list[AbstractContextManager[Frame]] = []

    def engine(self, name: str) -> Engine:
        if name not in self._engines:
            self._engines[name] = self._profile.start_engine(name)
        return self._engines[name]

    def enter(self, hold: AbstractContextManager[Frame]) -> Frame:
        held = hold.__enter__()
        self._holds.append(hold)
        return held

    def release(self) -> Iterator[Exception]:
        """Give up everything held, and yield what went wrong in doing so."""
        exits: list[Callable[[], object]] = [
            partial(hold.__exit__, None, None, None) for hold in reversed(self._holds)
        ]
        self._holds.clear()
        self.outputs.clear()  # They are in cycles, so their rows would wait for the collector.
        exits += [storage.release for storage in self._profile.stores_in_use()]
        for finish in (*exits, *(engine.close for engine in self._engines.values())):
            try:
                finish()
            except Exception as error:  # noqa: BLE001 - the caller reports it
                yield error
