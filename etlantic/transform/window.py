"""Window specifications, spelled as in PySpark."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

from etlantic.transform.column import ColumnOrName, as_expr, flat, misuse, named, whole
from etlantic.transform.expr import Expr
from etlantic.transform.relations import WindowFrame


@dataclass(frozen=True, eq=False)
class WindowSpec:
    partition: tuple[Expr, ...] = ()
    order: tuple[Expr, ...] = ()
    frame: WindowFrame | None = None
    """By default, the rows up to the current one; without an order, the whole partition."""

    def partitionBy(self, *cols: ColumnOrName | Sequence[ColumnOrName]) -> WindowSpec:
        return replace(self, partition=tuple(as_expr(named(key)) for key in flat(cols)))

    def orderBy(self, *cols: ColumnOrName | Sequence[ColumnOrName]) -> WindowSpec:
        return replace(self, order=tuple(as_expr(named(key)) for key in flat(cols)))

    def rowsBetween(self, start: int, end: int) -> WindowSpec:
        return replace(self, frame=_frame(start, end, by_value=False))

    def rangeBetween(self, start: int, end: int) -> WindowSpec:
        """An offset needs one sort key: an integer, or a date whose offsets are days."""
        return replace(self, frame=_frame(start, end, by_value=True))


class Window:
    unboundedPreceding = -sys.maxsize - 1
    unboundedFollowing = sys.maxsize
    currentRow = 0

    partitionBy = WindowSpec().partitionBy
    orderBy = WindowSpec().orderBy
    rowsBetween = WindowSpec().rowsBetween
    rangeBetween = WindowSpec().rangeBetween


def _frame(start: int, end: int, by_value: bool) -> WindowFrame:
    unbounded = isinstance(start, int) and start <= -sys.maxsize
    first = None if unbounded else whole(start, "A frame's start")
    unbounded = isinstance(end, int) and end >= sys.maxsize
    last = None if unbounded else whole(end, "A frame's end")
    if start > end:
        raise misuse(f"The frame starts at {start}, after its end at {end}.")
    return WindowFrame(first, last, by_value)
