"""The `arrow` engine. A frame is a stream of batches, so a copy needs little memory."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import pyarrow as pa

from etlantic.backends.arrow.engine import EagerEngine
from etlantic.backends.arrow.expressions import Values
from etlantic.backends.arrow.passes import Passes
from etlantic.sdk import Batches, Expr, Frame, Schema, Scratch, arrow, expr

_ACROSS_ROWS = {"occurrence", "group_size", "group_max"}
_COMBINE: dict[str, Callable[[list[Any]], Any]] = {
    "count": sum,
    "count_if": sum,
    "digest": sum,
    "max": max,
    "min": min,
    "collect": lambda lists: list(chain.from_iterable(lists)),
}


class _Tables(EagerEngine):
    """The work on one batch, or on rows that have to be seen together."""

    name = "arrow"

    def is_frame(self, value: object) -> bool:
        return isinstance(value, pa.Table)

    def _table(self, frame: pa.Table) -> pa.Table:
        return frame

    def _frame(self, table: pa.Table) -> Frame:
        return table

    def _native(self, frame: pa.Table, expression: Any) -> Values:
        import pyarrow.dataset

        return pyarrow.dataset.dataset(frame).to_table(columns={"value": expression})["value"]


class ArrowEngine(_Tables):
    """Steps take and return `Batches`; an Arrow table or batch will do as a result too."""

    def __init__(self) -> None:
        self._tables = _Tables()
        self._passes = Passes()

    def is_frame(self, value: object) -> bool:
        return isinstance(value, Batches | pa.Table | pa.RecordBatch)

    def accept(self, frame: Frame, schema: Schema | None = None) -> Batches:
        streams = isinstance(frame, Batches)
        return self._passes.watching(frame) if streams else self.from_arrow(pa.table(frame))

    def scan(
        self, read: Callable[[Sequence[str]], pa.RecordBatchReader], schema: Schema
    ) -> Batches:
        return Batches(arrow.to_schema(schema), lambda: read(list(schema)))

    def schema(self, frame: Batches) -> Schema:
        return arrow.from_schema(frame.schema)

    def select(self, frame: Batches, columns: Sequence[str]) -> Batches:
        if list(columns) == frame.schema.names:
            return frame
        return self._each(frame, lambda table: self._tables.select(table, columns))

    def with_columns(self, frame: Batches, columns: Mapping[str, Expr]) -> Batches:
        if any(part.op in _ACROSS_ROWS for value in columns.values() for part in value.walk()):
            return self._frame(self._tables.with_columns(self._table(frame), columns))
        return self._each(frame, lambda table: self._tables.with_columns(table, columns))

    def filter(self, frame: Batches, condition: Expr) -> Batches:
        if condition is expr.TRUE or condition is expr.FALSE:
            return frame if condition is expr.TRUE else self.empty(self.schema(frame))
        return self._each(frame, lambda table: self._tables.filter(table, condition))

    def limit(self, frame: Batches, rows: int) -> Batches:
        def first() -> Iterator[pa.RecordBatch]:
            wanted = rows
            for batch in frame:
                yield batch.slice(0, wanted)
                if (wanted := wanted - batch.num_rows) <= 0:
                    return

        return Batches(frame.schema, first, frame.repeatable)

    def union(self, first: Batches, second: Batches) -> Batches:
        return self._frame(self._tables.union(self._table(first), self._table(second)))

    def anti_join(self, frame: Batches, other: Batches, on: Sequence[str]) -> Batches:
        keys = self._table(self.select(other, on))
        return self._each(frame, lambda table: self._tables.anti_join(table, keys, on))

    def aggregate(self, frame: Batches, measures: Mapping[str, Expr]) -> dict[str, Any]:
        tables = chain([frame.schema.empty_table()], map(pa.table, frame))
        parts = [self._tables.aggregate(table, measures) for table in tables]
        found = {
            name: [part[name] for part in parts if part[name] is not None] for name in measures
        }
        return {
            name: _COMBINE[measure.op](found[name]) if found[name] else None
            for name, measure in measures.items()
        }

    def is_repeatable(self, frame: Batches) -> bool:
        return frame.repeatable

    def materialize(self, frame: Batches) -> Batches:
        """To a temporary file, which only this user can read."""
        path = str(self._scratch.folder / uuid.uuid4().hex)
        with pa.ipc.new_stream(path, frame.schema) as writer:
            for batch in frame:
                writer.write_batch(batch)
        return Batches(frame.schema, lambda: pa.ipc.open_stream(pa.OSFile(path)))

    def to_arrow(self, frame: Batches) -> pa.RecordBatchReader:
        return arrow.stream(pa.RecordBatchReader.from_batches(frame.schema, iter(frame)))

    def close(self) -> None:
        self._passes.close()
        if scratch := vars(self).pop("_scratch", None):
            scratch.remove()
        else:
            Scratch.sweep_temporary()

    @cached_property
    def _scratch(self) -> Scratch:
        return Scratch.temporary()

    def _table(self, frame: Batches) -> pa.Table:
        return self.to_arrow(frame).read_all()

    def _frame(self, table: pa.Table) -> Batches:
        return Batches(table.schema, table.to_batches)

    def _each(self, frame: Batches, work: Callable[[pa.Table], pa.Table]) -> Batches:
        schema = work(frame.schema.empty_table()).schema

        def batches() -> Iterator[pa.RecordBatch]:
            for batch in frame:
                yield from work(pa.table(batch)).cast(schema).to_batches()

        return Batches(schema, batches, frame.repeatable)
