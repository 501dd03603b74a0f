"""Everything stays lazy, so a clean run streams from its sources to its sink in one pass."""

from __future__ import annotations

import re
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl
import pyarrow as pa
from polars.io.plugins import register_io_source

from etlantic.backends.polars import types
from etlantic.backends.polars.compiler import PolarsCompiler
from etlantic.backends.polars.expressions import OPERATIONS, named, translate
from etlantic.backends.polars.functions import raised_message
from etlantic.sdk import Engine, Expr, Failure, Schema, arrow, expr
from etlantic.transform.compiler import Capabilities, Compiler

PolarsFrame: TypeAlias = pl.LazyFrame | pl.DataFrame

# What can give other rows on a second pass, runs Python again, or costs too much to do twice.
_ONCE_ONLY = re.compile(
    r"python|opaque|udf|map_list|shuffle|sample|rand|uuid|slice|unique|join:|aggregate|sort by",
    re.IGNORECASE,
)
_STORED = "stored"
_PART_BYTES = 4 * 2**20
_PLAN_DUMP = re.compile(r"\n+(?:Resolved plan|This error occurred)")


class PolarsEngine(Engine):
    name = "polars"
    operations = OPERATIONS

    def is_frame(self, value: object) -> bool:
        return isinstance(value, pl.LazyFrame | pl.DataFrame)

    def accept(self, frame: PolarsFrame, schema: Schema | None = None) -> pl.LazyFrame:
        frame = frame.clone()  # Ours alone, so it can keep what resolving its schema finds out.
        found, expected = frame.collect_schema(), schema or {}
        untyped = [name for name in expected if found.get(name) == pl.Null]
        typed = [named(name).cast(types.native(expected[name])) for name in untyped]
        return frame.lazy().with_columns(typed) if typed else frame.lazy()

    def lend(self, frame: PolarsFrame) -> PolarsFrame:
        return frame.clone()  # The step may ask for its schema. See `types.of`.

    def schema(self, frame: PolarsFrame) -> Schema:
        return {name: types.neutral(dtype) for name, dtype in types.of(frame).items()}

    def empty(self, schema: Schema) -> pl.LazyFrame:
        return pl.LazyFrame(schema={name: types.native(type_) for name, type_ in schema.items()})

    def select(self, frame: PolarsFrame, columns: Sequence[str]) -> pl.LazyFrame:
        return frame.lazy().select(map(named, columns))

    def with_columns(self, frame: PolarsFrame, columns: Mapping[str, Expr]) -> pl.LazyFrame:
        if not columns:  # Polars panics when asked twice for the schema of a clone of that no-op.
            return frame.lazy()
        return frame.lazy().with_columns(_translated(frame, columns))

    def filter(self, frame: PolarsFrame, condition: Expr) -> pl.LazyFrame:
        if condition is expr.TRUE:
            return frame.lazy()
        return frame.lazy().filter(translate(condition, types.of(frame)))

    def limit(self, frame: PolarsFrame, rows: int) -> pl.LazyFrame:
        return frame.lazy().head(rows)

    def union(self, first: PolarsFrame, second: PolarsFrame) -> pl.LazyFrame:
        aligned = self.select(second, types.of(first).names())
        return pl.concat([first.lazy(), aligned], how="vertical_relaxed")

    def anti_join(self, frame: PolarsFrame, other: PolarsFrame, on: Sequence[str]) -> pl.LazyFrame:
        keys = [named(name) for name in on]
        return frame.lazy().join(
            other.lazy(), keys, how="anti", nulls_equal=True, maintain_order="left"
        )

    def aggregate(self, frame: PolarsFrame, measures: Mapping[str, Expr]) -> dict[str, Any]:
        return frame.lazy().select(_translated(frame, measures)).collect().row(0, named=True)

    def is_repeatable(self, frame: PolarsFrame) -> bool:
        plan = frame.lazy().explain(optimized=False)
        return not _ONCE_ONLY.search(plan.replace(f"PYTHON[{_STORED}] SCAN", ""))

    def materialize(self, frame: PolarsFrame) -> pl.LazyFrame:
        return frame.lazy().collect().lazy()

    def to_arrow(self, frame: PolarsFrame) -> pa.RecordBatchReader:
        schema = self.schema(frame)
        batches = (
            batch
            for part in frame.lazy().collect_batches(lazy=True)
            for batch in arrow.stream(part.to_arrow(), schema)
        )
        return pa.RecordBatchReader.from_batches(arrow.to_schema(schema), batches)

    def from_arrow(self, data: pa.Table | pa.RecordBatchReader) -> pl.LazyFrame:
        return pl.DataFrame(arrow.table(data)).lazy()

    def scan(
        self, read: Callable[[Sequence[str]], pa.RecordBatchReader], schema: Schema
    ) -> pl.LazyFrame:
        return _source(read, schema, None)

    def scan_stored(
        self, read: Callable[[Sequence[str]], pa.RecordBatchReader], schema: Schema
    ) -> pl.LazyFrame:
        return _source(read, schema, _STORED)

    def scan_parquet(self, path: Path) -> pl.LazyFrame:
        # Through a handle, every pass sees this content even if the file is then replaced.
        with path.open("rb") as file:
            return pl.scan_parquet(file)

    def sink_parquet(self, frame: PolarsFrame, path: Path) -> bool:
        arrow.to_schema(self.schema(frame))  # Refuses what no other engine could read.
        frame.lazy().sink_parquet(path)
        return True

    def asserting(
        self, frame: PolarsFrame, condition: Expr, column: str
    ) -> tuple[pl.LazyFrame, Callable[[Exception], bool]]:
        # Polars cannot raise from an expression, but a cast that overflows does, with the value.
        token = 2**61 + secrets.randbits(60)
        broken = ~translate(condition.is_true(), types.of(frame))
        probe = (broken.cast(pl.Int64) * token).cast(pl.Int8)
        checked = pl.when(probe == 0).then(named(column)).alias(column)
        return frame.lazy().with_columns(checked), lambda error: f"[{token}" in str(error)

    @classmethod
    def capabilities(cls, options: Mapping[str, Any]) -> Capabilities | None:
        return PolarsCompiler.capabilities

    def compiler(self) -> Compiler[Any]:
        return PolarsCompiler()

    def classify(self, error: BaseException) -> Failure:
        failure = super().classify(error)
        return Failure(
            raised_message(failure.message) or _PLAN_DUMP.split(failure.message)[0], failure.kind
        )


def _translated(frame: PolarsFrame, values: Mapping[str, Expr]) -> list[pl.Expr]:
    schema = types.of(frame)
    return [translate(value, schema).alias(name) for name, value in values.items()]


def _in_parts(batches: pa.RecordBatchReader) -> Iterator[pl.DataFrame]:
    """Polars pays a fixed price for each frame that Python gives it."""
    waiting: list[pl.DataFrame] = []
    size = 0
    for batch in batches:
        waiting.append(pl.DataFrame(batch))
        if (size := size + batch.nbytes) >= _PART_BYTES:
            yield pl.concat(waiting, rechunk=True)
            waiting, size = [], 0
    if waiting:
        yield pl.concat(waiting, rechunk=True)


def _source(
    read: Callable[[Sequence[str]], pa.RecordBatchReader], schema: Schema, label: str | None
) -> pl.LazyFrame:
    def parts(
        columns: list[str] | None, wanted: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for part in _in_parts(read(columns or list(schema))):
            if limit is not None:
                part, limit = part.head(limit), max(0, limit - part.height)
            yield part if wanted is None else part.filter(wanted)
            if limit == 0:
                return

    native = {name: types.native(type_) for name, type_ in schema.items()}
    return register_io_source(parts, schema=native, explain_name=label)
