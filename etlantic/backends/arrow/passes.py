"""Passes over a stream that may be left half done, holding a connection or a file."""

from __future__ import annotations

import threading
from collections.abc import Generator, Iterator
from dataclasses import replace

import pyarrow as pa

from etlantic.sdk import Batches, Code, fault


class Passes:
    """Ends them with the run. The garbage collector would do so late, and in any order."""

    def __init__(self) -> None:
        self._open: list[_Pass] = []

    def watching(self, frame: Batches) -> Batches:
        def start() -> _Pass:
            self._open.append(begun := _Pass(iter(frame)))
            return begun

        return replace(frame, open=start)

    def close(self) -> None:
        while self._open:
            self._open.pop().close()


class _Pass(Iterator[pa.RecordBatch]):
    def __init__(self, batches: Iterator[pa.RecordBatch]) -> None:
        self._batches = batches
        self._reading = threading.Lock()
        self._closed = False

    def __next__(self) -> pa.RecordBatch:
        if self._closed:  # Never a plain end, which a writer would take for all of the rows.
            raise fault(Code.CANCELLED, "The run that was reading these rows has ended.")
        try:
            with self._reading:
                return next(self._batches)
        finally:
            if self._closed:
                self.close()

    def close(self) -> None:
        """A writer's thread may be reading ahead. It then closes the pass when it has its batch."""
        self._closed = True
        if self._reading.acquire(blocking=False):
            try:
                if isinstance(self._batches, Generator):
                    self._batches.close()
            finally:
                self._reading.release()
