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
        # Comparing the text also holds for NaN. A step may have changed the rows in place.
        if isinstance(frame, Rows) and repr(frame) == repr(frame.table.to_pylist()):
            return frame.table
        return arrow.from_rows(frame)

    def _frame(self, table: pa.Table) -> Rows:
        return Rows(table)

    def _native(
        self, frame: Sequence[Mapping[str, Any]], expression: Callable[..., object]
    ) -> pa.Array:
        return arrow.library().array([expression(row) for row in frame])
