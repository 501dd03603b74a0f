"""Stores that keep nothing themselves."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from etlantic.sdk import (
    Code,
    DatasetBinding,
    Engine,
    Frame,
    Receipt,
    Record,
    Schema,
    Storage,
    Target,
    Version,
    WriteIntent,
    WriteMode,
    expr,
    fault,
)
from etlantic.storage.rows import as_table, conform
from etlantic.storage.target import LocalTarget


class Callback(Storage):
    """`read()` gives a frame, or anything that `Memory` takes. `write(frame)` gets the rows once
    they are computed and have passed their gate."""

    atomic = False

    def __init__(
        self, read: Callable[[], Any] | None = None, write: Callable[[Any], object] | None = None
    ) -> None:
        if read is None and write is None:
            raise fault(Code.INVALID_ARGUMENT, "Callback needs a function to read or to write.")
        self._read = read
        self._write = write
        self.write_modes = frozenset({WriteMode.APPEND, WriteMode.REPLACE} if write else ())

    @property
    def binding(self) -> DatasetBinding:
        function = self._read or self._write
        name = getattr(function, "__qualname__", type(function).__qualname__)
        return DatasetBinding("callable", name)

    def exists(self, engine: Engine) -> bool:
        return self._read is not None

    def read(
        self, engine: Engine, version: Version | None = None, *, schema: Schema | None = None
    ) -> Frame:
        if self._read is None:
            raise fault(Code.MISSING_SOURCE, f"{self.binding} has no function to read with.")
        data, label = self._read(), str(self.binding)
        if engine.is_frame(data) and not isinstance(data, list):
            return engine.accept(data, schema)
        return engine.from_arrow(conform(as_table(data, None, label), schema, label))

    def open(self, engine: Engine) -> Target:
        if self._write is None:
            return super().open(engine)
        return LocalTarget(partial(_deliver, engine, self._write))


class NoWrite(Storage):
    """Computes and counts the rows, then lets them go."""

    write_modes = frozenset(WriteMode)

    @property
    def binding(self) -> DatasetBinding:
        return DatasetBinding("no-write", "sink")

    def exists(self, engine: Engine) -> bool:
        return False

    def read(
        self, engine: Engine, version: Version | None = None, *, schema: Schema | None = None
    ) -> Frame:
        raise fault(Code.MISSING_SOURCE, "NoWrite keeps no rows to read.", "Use Memory().")

    def open(self, engine: Engine) -> Target:
        return LocalTarget(partial(_discard, engine))


def _deliver(
    engine: Engine, write: Callable[[Any], object], frame: Frame, _: WriteIntent, __: Record
) -> Receipt:
    table = engine.to_arrow(frame).read_all()
    write(engine.from_arrow(table))
    return Receipt(None, table.num_rows)


def _discard(engine: Engine, frame: Frame, _: WriteIntent, __: Record) -> Receipt:
    # For a count alone, a lazy engine would compute no column and so find no fault.
    touched = {
        f"c{index}": expr.count_if(expr.col(name).is_null())
        for index, name in enumerate(engine.schema(frame))
    }
    return Receipt(None, engine.aggregate(frame, {"rows": expr.count(), **touched})["rows"])
