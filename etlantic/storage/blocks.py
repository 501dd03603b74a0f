"""A file of any size, a block at a time: cut at line ends, parsed in threads, and kept on disk."""

from __future__ import annotations

import tempfile
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, TypeVar

import pyarrow as pa

from etlantic.diagnostics import limits
from etlantic.sdk import arrow

T = TypeVar("T")
Block = TypeVar("Block")

BLOCK_BYTES = 4 * 2**20
IN_MEMORY_BYTES = 16 * 2**20
"""The rows of a larger file go to a `Spool`."""
_MOST_THREADS = 8


def whole_lines(file: IO[bytes], size: int, label: str) -> Iterator[bytes]:
    """Blocks of about `size` bytes."""
    rest = b""
    while data := file.read(size):
        if end := data.rfind(b"\n") + 1 or data.rfind(b"\r", 0, -1) + 1:
            yield rest + memoryview(data)[:end]
            rest = data[end:]
        else:
            limits.ROW_BYTES.check(len(rest := rest + data), label)
    if rest:
        yield rest


def ahead(work: Callable[[Block], T], blocks: Iterable[Block]) -> Iterator[tuple[Block, Future[T]]]:
    """Each block in order, while the next few are worked on too."""
    threads = min(pa.cpu_count(), _MOST_THREADS)
    started: deque[tuple[Block, Future[T]]] = deque()
    with ThreadPoolExecutor(threads, "etlantic-parse") as pool:
        for block in blocks:
            started.append((block, pool.submit(work, block)))
            if len(started) > threads:
                yield started.popleft()
        yield from started


class Spool:
    """Rows in a temporary file that has no name, so that not even a killed process leaves it."""

    def __init__(self, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        self.schema = arrow.from_schema(schema)
        file = tempfile.TemporaryFile(buffering=2**16)  # noqa: SIM115 - open while it has readers
        weakref.finalize(self, file.close)
        with pa.ipc.new_file(file, schema) as writer:
            for table in tables:
                writer.write_table(table)
        file.flush()
        self._stored = pa.ipc.open_file(pa.PythonFile(file, "r"))

    def read(self, columns: Sequence[str]) -> pa.RecordBatchReader:
        schema = arrow.to_schema({name: self.schema[name] for name in columns})
        return pa.RecordBatchReader.from_batches(schema, self._batches(columns))

    def _batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for index in range(self._stored.num_record_batches):
            yield self._stored.get_batch(index).select(columns)
