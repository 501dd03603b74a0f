"""Run portable plans on the Arrow columns of an eager engine."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlantic.backends.arrow.expressions import OPERATIONS, Evaluator
from etlantic.backends.arrow.functions import Values, spread
from etlantic.backends.arrow.totals import AGGREGATES, as_key, grouped
from etlantic.sdk import Engine, Expr, arrow, needs_extra
from etlantic.transform import relations as rel
from etlantic.transform.compiler import WINDOW_FUNCTIONS, Capabilities, Compiler

_JOINS = {"left": "left outer", "full": "full outer", "semi": "left semi", "anti": "left anti"}


def capabilities(name: str) -> Capabilities:
    return Capabilities(
        name, OPERATIONS | AGGREGATES | WINDOW_FUNCTIONS, joins_on_conditions=False, lazy=False
    )


class ArrowCompiler(Compiler[pa.Table]):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.capabilities = capabilities(engine.name)

    def scan(self, node: rel.Scan, frame: Any) -> pa.Table:
        return self._engine.to_arrow(frame).read_all().select(list(node.schema))

    def finish(self, result: pa.Table) -> Any:
        return self._engine.from_arrow(result)

    def project(self, node: rel.Project, source: pa.Table) -> pa.Table:
        return pa.table({name: _values(value, source) for name, value in node.columns.items()})

    def filter(self, node: rel.Filter, source: pa.Table) -> pa.Table:
        return source.filter(_values(node.condition, source))

    def sort(self, node: rel.Sort, source: pa.Table) -> pa.Table:
        return _sorted(source, node.keys)

    def limit(self, node: rel.Limit, source: pa.Table) -> pa.Table:
        if not node.order:
            return source.slice(node.offset, node.count.value)
        return source.take(_order(source, node.order).slice(node.offset, node.count.value))

    def deduplicate(self, node: rel.Deduplicate, source: pa.Table) -> pa.Table:
        source = _sorted(source, node.order)
        keys = _keys(source, node.keys)
        groups = pa.table({**keys, "row": _rows(source)}).group_by(list(keys))
        return source.take(groups.aggregate([("row", "min")])["row_min"])

    def aggregate(self, node: rel.Aggregate, source: pa.Table) -> pa.Table:
        return grouped(source, node.keys, node.measures)

    def windowed(self, node: rel.Windowed, source: pa.Table) -> pa.Table:
        with needs_extra("pandas"):
            from etlantic.backends.arrow.windows import Frames

        source = _sorted(source, (*map(rel.SortKey, node.partition), *node.order))
        frames, result = Frames(node, source), source
        for name, function in node.functions.items():
            values = frames.function(function, [_values(arg, source) for arg in function.args])
            result = result.append_column(name, values)
        return result

    def join(self, node: rel.Join, left: pa.Table, right: pa.Table) -> pa.Table:
        # Arrow's join cannot carry lists or structs, so it pairs row numbers.
        first = _numbered(left, [name for name, _ in node.keys], "left")
        second = _numbered(right, [name for _, name in node.keys], "right")
        how = _JOINS.get(node.how, "inner")
        pairs = first.join(second, first.column_names[:-1], join_type=how)
        sides = {"left": left} if node.how in ("semi", "anti") else {"left": left, "right": right}
        return pa.table(
            {
                n: table[n].take(pairs[side])
                for side, table in sides.items()
                for n in table.column_names
            }
        )

    def union(self, node: rel.Union, left: pa.Table, right: pa.Table) -> pa.Table:
        schema = arrow.to_schema(node.schema)
        return pa.concat_tables([left.cast(schema), right.cast(schema)])


def _values(node: Expr, table: pa.Table) -> Values:
    if not table.num_rows:  # No row, so no constant may fail.
        return pa.array([], arrow.to_type(node.type))
    return spread(Evaluator(table, pa.array)(node), table.num_rows)


def _rows(table: pa.Table) -> Values:
    return pc.indices_nonzero(pa.repeat(True, table.num_rows))


def _keys(table: pa.Table, names: Iterable[str]) -> Mapping[str, Values]:
    return {f"key{index}": as_key(table[name]) for index, name in enumerate(names)}


def _numbered(table: pa.Table, names: Sequence[str], side: str) -> pa.Table:
    keys = _keys(table, names) or {"all": pa.repeat(0, table.num_rows)}
    return pa.table({**keys, side: _rows(table)})


def _sorted(table: pa.Table, keys: Sequence[rel.SortKey]) -> pa.Table:
    return table.take(_order(table, keys)) if keys else table


def _order(table: pa.Table, keys: Sequence[rel.SortKey]) -> Values:
    """Arrow puts nulls and NaN at one end for all keys, so each gets a key of its own."""
    parts: list[tuple[Values, bool]] = []
    for key in keys:
        values = table[key.column]
        if values.null_count:
            parts.append((values.is_null(), key.nulls_first))
        if pa.types.is_floating(values.type) and pc.any(nan := pc.is_nan(values)).as_py():
            parts.append((nan, key.descending))
        parts.append((values, key.descending))
    columns = pa.table({str(index): values for index, (values, _) in enumerate(parts)})
    directions = ("descending" if descending else "ascending" for _, descending in parts)
    return pc.sort_indices(columns, list(zip(columns.column_names, directions, strict=True)))
