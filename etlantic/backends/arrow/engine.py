"""An engine whose frames are already computed only has to convert them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlantic.backends.arrow.compiler import ArrowCompiler, capabilities
from etlantic.backends.arrow.expressions import OPERATIONS, Evaluator, Values, require
from etlantic.sdk import Engine, Expr, Frame, Schema, arrow
from etlantic.transform.compiler import Capabilities, Compiler


class EagerEngine(Engine):
    operations = OPERATIONS

    @abstractmethod
    def _table(self, frame: Frame) -> pa.Table:
        """The rows, in any Arrow types."""

    @abstractmethod
    def _frame(self, table: pa.Table) -> Frame: ...

    @abstractmethod
    def _native(self, frame: Frame, expression: Any) -> Values:
        """The value of an expression in the engine's own language, for each row."""

    def accept(self, frame: Frame, schema: Schema | None = None) -> Frame:
        table = self._table(frame)
        found = arrow.from_schema(table.schema)
        typed = {
            name: pa.nulls(table.num_rows, arrow.to_type(type_))
            for name, type_ in (schema or {}).items()
            if found.get(name) == "void" or not (found or table.num_rows)
        }
        return self.from_arrow(_with(table, typed))

    def schema(self, frame: Frame) -> Schema:
        return arrow.from_schema(self._table(frame).schema)

    def empty(self, schema: Schema) -> Frame:
        return self._frame(arrow.to_schema(schema).empty_table())

    def select(self, frame: Frame, columns: Sequence[str]) -> Frame:
        return self._frame(require(self._standard(frame), columns))

    def with_columns(self, frame: Frame, columns: Mapping[str, Expr]) -> Frame:
        table, evaluate = self._evaluating(frame)
        return self._frame(_with(table, {name: evaluate(value) for name, value in columns.items()}))

    def filter(self, frame: Frame, condition: Expr) -> Frame:
        table, evaluate = self._evaluating(frame)
        keep = evaluate(condition.is_true())
        return self._frame(table if pc.all(keep).as_py() else table.filter(keep))

    def limit(self, frame: Frame, rows: int) -> Frame:
        return self._frame(self._standard(frame).slice(0, rows))

    def union(self, first: Frame, second: Frame) -> Frame:
        tables = [self._standard(first), self._standard(second)]
        return self._frame(pa.concat_tables(tables, promote_options="permissive"))

    def anti_join(self, frame: Frame, other: Frame, on: Sequence[str]) -> Frame:
        table = self._standard(frame)
        matches = arrow.match_rows(require(table, on), require(self._standard(other), on))
        return self._frame(table.filter(pc.is_null(matches)))

    def aggregate(self, frame: Frame, measures: Mapping[str, Expr]) -> dict[str, Any]:
        _, evaluate = self._evaluating(frame)
        return {name: evaluate(measure) for name, measure in measures.items()}

    def is_repeatable(self, frame: Frame) -> bool:
        return True

    def materialize(self, frame: Frame) -> Frame:
        return frame

    def to_arrow(self, frame: Frame) -> pa.RecordBatchReader:
        return arrow.stream(self._table(frame))

    def from_arrow(self, data: pa.Table | pa.RecordBatchReader) -> Frame:
        return self._frame(arrow.table(data))

    @classmethod
    def capabilities(cls, options: Mapping[str, Any]) -> Capabilities | None:
        return capabilities(cls.name)

    def compiler(self) -> Compiler[Any]:
        return ArrowCompiler(self)

    def _standard(self, frame: Frame) -> pa.Table:
        return self.to_arrow(frame).read_all()

    def _evaluating(self, frame: Frame) -> tuple[pa.Table, Evaluator]:
        table = self._standard(frame)
        return table, Evaluator(table, partial(self._native, frame))


def _with(table: pa.Table, columns: Mapping[str, Values]) -> pa.Table:
    if not columns:
        return table
    return pa.table({**dict(zip(table.column_names, table.columns, strict=True)), **columns})
