"""The one scheduler. It knows units and their order, and nothing of what they do."""

from __future__ import annotations

import contextvars
import heapq
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from etlantic.plan import Unit


class Scheduler:
    """Runs each unit once those before it have ended, at most `limit` at a time.

    The calling thread works too. Units that ask for it always run there, because user code may
    rely on thread-local state, and a plan with nothing to overlap starts no thread at all.
    """

    def __init__(self, units: Sequence[Unit], work: Callable[[Unit], None], limit: int) -> None:
        self._units = units
        self._work = work
        self._limit = limit
        self._reserve_caller = limit > 1 and any(unit.on_caller_thread for unit in units)
        self._unmet = [len(unit.after) for unit in units]
        self._followers: dict[str, list[int]] = {unit.id: [] for unit in units}
        for index, unit in enumerate(units):
            for earlier in unit.after:
                self._followers[earlier].append(index)
        self._for_caller: list[int] = []
        self._for_anyone: list[int] = []
        for index, unmet in enumerate(self._unmet):
            if not unmet:
                self._make_ready(index)
        self._ended: set[str] = set()
        self._pooled = 0
        self._waiting = 0
        self._stopped = False
        self._crash: BaseException | None = None
        self._changed = threading.Condition()
        self._context = contextvars.copy_context()
        # Threads start on demand; a waiting unit holds one without counting towards the limit.
        self._pool = ThreadPoolExecutor(len(units) + 1, "etlantic")

    def run(self) -> None:
        while (unit := self._next_for_caller()) is not None:
            self._work(unit)
            with self._changed:
                self._end(unit)
        if self._crash is not None:
            raise self._crash

    def wait_for(self, ids: Iterable[str]) -> None:
        """From inside a unit, wait until others have ended, lending them its place meanwhile."""
        wanted = set(ids)
        with self._changed:
            if wanted <= self._ended:
                return
            self._waiting += 1
            try:
                self._dispatch()
                self._changed.wait_for(lambda: self._stopped or wanted <= self._ended)
            finally:
                self._waiting -= 1

    def stop(self) -> None:
        """Start nothing more. Safe to call from any thread."""
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def join(self) -> None:
        self._pool.shutdown()

    def _next_for_caller(self) -> Unit | None:
        with self._changed:
            while not self._stopped and len(self._ended) < len(self._units):
                queue = self._for_caller if self._reserve_caller else self._for_anyone
                unit = self._units[heapq.heappop(queue)] if queue else None
                self._dispatch()
                if unit is not None:
                    return unit
                self._changed.wait()
            return None

    def _dispatch(self) -> None:
        while self._for_anyone and not self._stopped:
            if self._pooled - self._waiting >= self._limit - 1:
                return
            self._pooled += 1
            unit = self._units[heapq.heappop(self._for_anyone)]
            self._pool.submit(self._context.copy().run, self._work_in_pool, unit)

    def _work_in_pool(self, unit: Unit) -> None:
        try:
            self._work(unit)
        except BaseException as error:  # noqa: BLE001 - run() raises it on the calling thread
            self._crash = self._crash or error
            self.stop()
        with self._changed:
            self._pooled -= 1
            self._end(unit)
            self._dispatch()

    def _end(self, unit: Unit) -> None:
        self._ended.add(unit.id)
        for index in self._followers[unit.id]:
            self._unmet[index] -= 1
            if not self._unmet[index]:
                self._make_ready(index)
        self._changed.notify_all()

    def _make_ready(self, index: int) -> None:
        reserved = self._reserve_caller and self._units[index].on_caller_thread
        heapq.heappush(self._for_caller if reserved else self._for_anyone, index)
