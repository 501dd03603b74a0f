"""An engine for unit tests, whose frames are lists of dicts. Only a profile can choose it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from etlantic.backends.arrow import EagerEngine
from etlantic.sdk import arrow

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["FakeEngine"]


class Rows(list[dict[str, Any]]):
    """Rows that remember the table that they came from, whose types Python values cannot show."""

    def __init__(self, table: pa.Table) -> None:
        super().__init__(table.to_pylist())
        self.table = table


class FakeEngine(EagerEngine):
    name = "fake"

    def is_frame(self, value: object) -> bool:
        return isinstance(value, list) and all(isinstance(row, Mapping) for row in value)

    def lend(self, frame: Sequence[Mapping[str, Any]]) -> Rows:
        return Rows(self._table(frame))

    def _table(self, frame: Sequence[Mapping[str, Any]]) -> pa.Table:
        if not isinstance(frame, Rows):
            return arrow.from_rows(frame)
        # A step may have changed the rows in place. Comparing their text also works for NaN.
        known = frame.table
        if repr(frame) == repr(known.to_pylist()):
            return known
        columns = {}
        for name in dict.fromkeys(name for row in frame for name in row):
            values = [row.get(name) for row in frame]
            same = name in known.column_names and repr(values) == repr(known[name].to_pylist())
            columns[name] = (known if same else arrow.from_rows([{name: v} for v in values]))[name]
        return arrow.library().table(columns) if frame else known.slice(0, 0)

    def _frame(self, table: pa.Table) -> Rows:
        return Rows(table)

    def _native(
        self, frame: Sequence[Mapping[str, Any]], expression: Callable[..., object]
    ) -> pa.Array:
        return arrow.library().array([expression(row) for row in frame])
