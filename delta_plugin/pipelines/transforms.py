"""Apply a user's transform to a stream, one batch at a time."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import pyarrow as pa

from delta_plugin.pipelines.pins import Pin
from delta_plugin.pipelines.progress import counting
from etlantic.sdk import Batches, Code, arrow, fault, needs_extra, schema

Transform = Callable[[pa.RecordBatch], Any]


def polars_transform(function: Callable[[Any], Any]) -> Transform:
    """Adapt a function of a Polars DataFrame. Both sides share the batch's buffers."""
    with needs_extra("polars"):
        import polars

    @functools.wraps(function)
    def on_arrow(batch: pa.RecordBatch) -> Any:
        result = function(polars.from_arrow(batch, rechunk=False))
        return _from_polars(result) if _is_polars(result) else result

    return on_arrow


def _is_polars(value: object) -> bool:
    return type(value).__module__.partition(".")[0] == "polars" and hasattr(value, "lazy")


def _from_polars(frame: Any) -> pa.Table:
    return pa.table(frame.collect() if hasattr(frame, "collect") else frame)


@dataclass(frozen=True)
class Reshape:
    """The step of a copy."""

    title: str
    transform: Transform | None
    before: Pin | None
    after: Pin | None
    slow_path: bool
    progress: bool | None

    def __call__(self, rows: Batches) -> Batches:
        if self.transform is None:
            self._apply(pa.RecordBatch.from_pylist([], rows.schema))
            return Batches(rows.schema, lambda: self._stream(rows, rows.schema), rows.repeatable)
        # Only a result shows the output's types, so the first is made now and kept for the write.
        results = map(self._apply, counting(rows, self.title, self.progress))
        empty = pa.RecordBatch.from_pylist([], rows.schema)
        first = next((table for table in results if table.num_rows), None)
        first = self._apply(empty) if first is None else first
        types = dict(arrow.from_schema(first.schema))
        for column in self.after.columns if self.after else ():
            types |= (
                {column.name: column.type} if types[column.name] == "void" and column.type else {}
            )
        shape, started = arrow.to_schema(types), [chain([first], results)]

        def batches() -> Iterator[pa.RecordBatch]:
            return _uniform(started.pop(), shape) if started else self._stream(rows, shape)

        return Batches(shape, batches, repeatable=False)

    def _stream(self, rows: Batches, shape: pa.Schema) -> Iterator[pa.RecordBatch]:
        return _uniform(map(self._apply, counting(rows, self.title, self.progress)), shape)

    def _apply(self, batch: pa.RecordBatch) -> pa.Table:
        if self.before:
            self.before.check(batch)
        table = self._as_table(self.transform(batch) if self.transform else batch)
        if self.after and table.num_columns:
            self.after.check(table)
        return table

    def _as_table(self, result: Any) -> pa.Table:
        if isinstance(result, pa.Table | pa.RecordBatch):
            return pa.table(result)
        if _is_polars(result):
            return _from_polars(result)
        if self.slow_path and isinstance(result, list):
            return arrow.from_rows(result)
        hint = "For a list of dicts, pass slow_path=True." if isinstance(result, list) else None
        package = type(result).__module__.partition(".")[0]
        kind = f"{package} {type(result).__name__}".removeprefix("builtins ")
        message = f"The transform gave a {kind}, not an Arrow batch or Polars frame."
        raise fault(Code.NOT_A_FRAME, message, hint)


def _uniform(tables: Iterator[pa.Table], shape: pa.Schema) -> Iterator[pa.RecordBatch]:
    wanted = arrow.from_schema(shape)
    for table in tables:
        if not table.num_rows:
            continue
        found = {
            name: wanted.get(name, type_) if type_ == "void" else type_
            for name, type_ in arrow.from_schema(table.schema).items()
        }
        if changes := schema.differences(wanted, found):
            message = f"The transform's columns differ from batch to batch: {'; '.join(changes)}."
            raise fault(Code.SCHEMA_CHANGED, message, "Give each column a fixed type.")
        yield from arrow.stream(table, wanted)
