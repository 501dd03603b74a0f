"""Window functions over sorted rows. Polars has no frames, so each row gets its frame's ends."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import polars as pl

from etlantic.backends.polars.expressions import named, translate
from etlantic.backends.polars.functions import summed
from etlantic.sdk import Expr
from etlantic.transform import relations as rel

_ROW = pl.int_range(pl.len(), dtype=pl.Int64)


def row_numbers(node: rel.Windowed) -> pl.Expr | None:
    """For a window that only numbers its rows, which needs no sort of the other columns."""
    ways = {(key.descending, key.nulls_first) for key in node.order}
    only_numbers = all(value.op == "row_number" for value in node.functions.values())
    if not (only_numbers and node.partition and len(ways) == 1):
        return None
    ((descending, nulls_first),) = ways
    return (_ROW + 1).over(
        [named(key) for key in node.partition],
        order_by=[named(key.column) for key in node.order],
        descending=descending,
        nulls_last=not nulls_first,
    )


class Frames:
    def __init__(self, node: rel.Windowed, schema: pl.Schema) -> None:
        self._node = node
        self._schema = schema
        names = rel.fresh_names(node.schema)
        self._names = [next(names) for _ in range(6)]
        extremes = (value for value in node.functions.values() if value.op in ("min", "max"))
        self._ranks = {value.args[0].value: next(names) for value in extremes}
        self._start, self._end, self._tie, self._last_tie, self._low, self._high = map(
            pl.col, self._names
        )

    def add_to(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """Polars drops whichever of the working columns the functions do not read."""
        node = self._node
        peers = (*node.partition, *(key.column for key in node.order))
        spans = (*_span(node.partition), *_span(peers))
        low = pl.max_horizontal(self._start, self._bound(node.frame.start, is_start=True))
        high = pl.min_horizontal(self._end, self._bound(node.frame.end, is_start=False))
        return (
            rows.with_columns(**dict(zip(self._names, spans, strict=False)))
            .with_columns(**dict(zip(self._names[4:], (low, high), strict=True)))
            .with_columns(named(name).rank("min").alias(to) for name, to in self._ranks.items())
            .with_columns(self._function(value).alias(n) for n, value in node.functions.items())
            .drop(*self._names, *self._ranks.values())
        )

    def _bound(self, offset: int | None, is_start: bool) -> pl.Expr:
        if offset is None:
            return self._start if is_start else self._end
        if not self._node.frame.by_value:
            return _ROW + offset
        if not offset:
            return self._tie if is_start else self._last_tie
        # One number that rises through all partitions, with nulls out of any offset's reach.
        (key,) = self._node.order
        value = named(key.column).cast(pl.Int128) * (-1 if key.descending else 1)
        null = pl.lit(-(2**64) if key.nulls_first else 2**64, pl.Int128)
        place = self._start.cast(pl.Int128) * pl.lit(2**66, pl.Int128) + value.fill_null(null)
        target = place + value.is_not_null().cast(pl.Int128) * offset
        found = place.search_sorted(target, "left" if is_start else "right").cast(pl.Int64)
        return found if is_start else found - 1

    def _function(self, node: Expr) -> pl.Expr:
        args = [translate(argument, self._schema) for argument in node.args]
        match node.op:
            case "row_number":
                return _ROW - self._start + 1
            case "rank":
                return self._tie - self._start + 1
            case "dense_rank":
                groups = (self._tie == _ROW).cast(pl.Int64).cum_sum()
                return groups - groups.gather(self._start) + 1
            case "lag" | "lead":
                shift = node.value if node.op == "lag" else -node.value
                inside = (_ROW - shift).is_between(self._start, self._end)
                return pl.when(inside).then(args[0].shift(shift)).otherwise([*args, None][1])
            case "first_value" | "last_value":
                return self._at(args[0], self._low if node.op == "first_value" else self._high)
            case "count":
                return (self._high - self._low + 1).clip(0)
        return self._aggregate(node, args[0])

    def _aggregate(self, node: Expr, value: pl.Expr) -> pl.Expr:
        present = value.is_not_null().cast(pl.Int64)
        so_far = present.cum_sum()
        count = (self._at(so_far, self._high) - self._at(so_far - present, self._low)).fill_null(0)
        if node.op == "count_values":
            return count
        if node.op in ("min", "max"):
            # By rank, text and NaN compare as they sort.
            best = self._reduced(node.op)(pl.col(self._ranks[node.args[0].value]).cast(pl.Int64))
            return value.sort(nulls_last=True).gather(best - 1)
        total = pl.when(count > 0).then(summed(node, value, self._reduced("sum")))
        return total / count if node.op == "avg" else total

    def _reduced(self, how: str) -> Callable[[pl.Expr], pl.Expr]:
        def reduce(value: pl.Expr) -> pl.Expr:
            frame, running = self._node.frame, getattr(value, f"cum_{how}")
            if frame.start is None:
                return self._at(running().forward_fill().over(self._start), self._high)
            if frame.end is None:
                return self._at(running(reverse=True).backward_fill().over(self._start), self._low)
            framed = value.implode().list.slice(self._low, (self._high - self._low + 1).clip(0))
            result: pl.Expr = getattr(framed.list, how)()
            return result

        return reduce

    def _at(self, value: pl.Expr, row: pl.Expr) -> pl.Expr:
        """Null where the frame is empty."""
        return value.gather(pl.when(self._low <= self._high).then(row))


def _span(keys: Sequence[str]) -> tuple[pl.Expr, pl.Expr]:
    """The first and the last of the adjacent rows that share these keys."""
    changes = (named(key).ne_missing(named(key).shift()) for key in keys)
    opens = pl.any_horizontal(_ROW == 0, *changes)
    closes = opens.shift(-1, fill_value=True)
    return pl.when(opens).then(_ROW).forward_fill(), pl.when(closes).then(_ROW).backward_fill()
