"""What the formats that keep no types have in common.

Every value is read and checked before the engine sees a row, so a bad file fails at its source.
"""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TypeVar

import pyarrow as pa

from etlantic.sdk import Engine, Frame, Schema, arrow
from etlantic.storage import blocks
from etlantic.storage.files import File
from etlantic.storage.reading import Reading
from etlantic.storage.rows import folded
from etlantic.storage.values import Spelling

T = TypeVar("T")
Pass = Callable[[], Iterator[pa.Table]]
"""Gives the file's rows, in at least one table. A later pass knows what the earlier ones saw."""


class TextFile(File):
    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        decimal: str | None = None,
        date_format: str | None = None,
    ) -> None:
        super().__init__(path)
        self._spelling = Spelling(decimal, date_format)

    @abstractmethod
    def _names(self, expected: Schema) -> list[str]:
        """The columns in the file."""

    @abstractmethod
    def _reader(self, schema: Schema | None, reading: Reading) -> Pass: ...

    def _frame(self, engine: Engine, schema: Schema | None) -> Frame:
        if self.path.stat().st_size <= blocks.IN_MEMORY_BYTES:
            return super()._frame(engine, schema)
        spool = self._settled(schema, blocks.Spool)
        return engine.scan_stored(spool.read, spool.schema)

    def _load(self, schema: Schema | None) -> pa.Table:
        return self._settled(schema, lambda _, tables: pa.concat_tables(tables))

    def _settled(
        self, schema: Schema | None, keep: Callable[[pa.Schema, Iterable[pa.Table]], T]
    ) -> T:
        """The rows of the first pass in which no block overturned how earlier ones were read."""
        reading = Reading(self._spelling)
        read = self._reader(schema, reading)
        while True:
            first = next(tables := read())
            kept = keep(first.schema, chain([first], alike := _Alike(first.schema, tables)))
            if reading.holds() and alike.all:
                return kept

    def _stored(self, expected: Schema) -> pa.Table:
        present = set(map(folded, self._names(expected)))
        if not present:
            return arrow.to_schema(expected).empty_table()
        return self._load(
            {name: type_ for name, type_ in expected.items() if folded(name) in present}
        )


class _Alike:
    """The tables up to the first with another schema. The rest are read for what they show."""

    def __init__(self, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
        self._schema = schema
        self._tables = tables
        self.all = True

    def __iter__(self) -> Iterator[pa.Table]:
        for table in self._tables:
            self.all &= table.schema == self._schema
            if self.all:
                yield table
