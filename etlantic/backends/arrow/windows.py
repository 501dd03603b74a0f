"""Window functions over sorted rows. Arrow has no frames, so each row gets its frame's ends."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from decimal import localcontext
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from etlantic.backends.arrow.functions import Values
from etlantic.backends.arrow.totals import as_result, summable
from etlantic.sdk import Expr, arrow
from etlantic.transform import relations as rel

_Array: TypeAlias = Any


class Frames:
    def __init__(self, node: rel.Windowed, table: pa.Table) -> None:
        self._node = node
        self._table = table
        self._row = np.arange(table.num_rows)
        self._start, self._end = self._span(node.partition)

    def function(self, node: Expr, args: Sequence[Values]) -> Values:
        if not len(self._row):
            return pa.array([], arrow.to_type(node.type))
        match node.op:
            case "row_number":
                return pa.array(self._row - self._start + 1)
            case "rank":
                return pa.array(self._ties[0] - self._start + 1)
            case "dense_rank":
                groups = np.cumsum(self._ties[0] == self._row)
                return pa.array(groups - groups[self._start] + 1)
            case "lag" | "lead":
                other = self._row + (node.value if node.op == "lead" else -node.value)
                outside = (other < self._start) | (other > self._end)
                found = args[0].take(pa.array(other, mask=outside))
                return pc.if_else(outside, args[1], found) if args[1:] else found
        low, size = self._frame
        if node.op in ("first_value", "last_value"):
            row = low if node.op == "first_value" else low + size - 1
            return args[0].take(pa.array(row, mask=size == 0))
        return pa.array(size) if node.op == "count" else self._aggregate(node, args[0])

    def _aggregate(self, node: Expr, values: Values) -> Values:
        low, size = self._frame
        present = np.asarray(values.is_valid())
        before = np.concatenate([[0], np.cumsum(present)])
        count = before[low + size] - before[low]
        if node.op == "count_values":
            return pa.array(count)
        if node.op in ("min", "max"):
            # By rank, text and NaN compare as they sort. Nulls sort last.
            order = np.asarray(pc.sort_indices(values)).astype(np.int64)
            ranks = np.empty_like(order)
            ranks[order] = self._row
            best = (
                self._reduced(np.minimum, ranks)
                if node.op == "min"
                else self._reduced(np.maximum, ranks * present)
            )
            return values.take(pa.array(order[best], mask=count == 0))
        wide = summable(values)
        numbers = np.asarray(wide.fill_null(pa.scalar(0).cast(wide.type)))
        with np.errstate(invalid="ignore"), localcontext(prec=60):
            total = pa.array(self._reduced(np.add, numbers), wide.type, mask=count == 0)
        return pc.divide(total, count.astype(float)) if node.op == "avg" else as_result(node, total)

    def _reduced(self, combine: Callable[..., _Array], values: _Array) -> _Array:
        """Each frame as blocks of 1, 2, 4... rows. Subtracting running sums would lose digits."""
        position, size = self._frame
        last = len(values) - 1
        result = values[np.minimum(position, last)]
        position, left, width = position + 1, np.maximum(size - 1, 0), 1
        while width <= left.max():
            takes = np.flatnonzero(left & width)
            result[takes] = combine(result[takes], values[position[takes]])
            position[takes] += width
            values, width = combine(values[:-width], values[width:]), width * 2
        return result

    @cached_property
    def _ties(self) -> tuple[_Array, _Array]:
        return self._span((*self._node.partition, *(key.column for key in self._node.order)))

    @cached_property
    def _frame(self) -> tuple[_Array, _Array]:
        """The first row of each frame, and how many it has."""
        frame = self._node.frame
        low = self._start if frame.start is None else self._bound(frame.start, is_start=True)
        high = self._end if frame.end is None else self._bound(frame.end, is_start=False)
        low = np.clip(low, self._start, self._end + 1)
        return low, np.maximum(np.minimum(high, self._end) - low + 1, 0)

    def _bound(self, offset: int, is_start: bool) -> _Array:
        if not self._node.frame.by_value:
            return self._row + offset
        tie = self._ties[0 if is_start else 1]
        if not offset:
            return tie
        (key,) = self._node.order
        column = self._table[key.column]
        null, values = np.asarray(column.is_null()), np.asarray(column.fill_null(0))
        values = ~values if key.descending else values
        low, high = self._start.copy(), self._end + 1
        while (searching := low < high).any():
            middle = np.minimum((low + high) // 2, len(values) - 1)
            gap = values[middle] - values
            wrapped = (gap < 0) != (values[middle] < values)
            earlier = np.where(wrapped, gap >= 0, gap < offset if is_start else gap <= offset)
            earlier = np.where(null[middle], key.nulls_first, earlier)
            low = np.where(searching & earlier, middle + 1, low)
            high = np.where(searching & ~earlier, middle, high)
        return np.where(null, tie, low if is_start else low - 1)

    def _span(self, keys: Sequence[str]) -> tuple[_Array, _Array]:
        """The first and the last of the adjacent rows that share these keys."""
        opens = self._row == 0
        for values in (self._table[key] for key in keys if len(opens) > 1):
            this, previous = values[1:], values[:-1]
            differs = pc.not_equal(this, previous)
            if pa.types.is_floating(values.type):
                differs = pc.and_not(differs, pc.and_(pc.is_nan(this), pc.is_nan(previous)))
            opens[1:] |= np.asarray(
                pc.coalesce(differs, pc.xor(this.is_null(), previous.is_null()))
            )
        starts, group = np.flatnonzero(opens), np.cumsum(opens) - 1
        return starts[group], np.append(starts[1:], len(opens))[group] - 1
