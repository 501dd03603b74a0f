"""Run a portable plan row by row. It is slow and plain, so that engines can be judged by it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime
from decimal import localcontext
from typing import Any, TypeAlias

from etlantic.testing.portable.values import Evaluator, cast, rank
from etlantic.transform import relations as rel
from etlantic.transform.expr import Expr
from etlantic.transform.program import Program

Row: TypeAlias = dict[str, Any]


def interpret(
    program: Program,
    inputs: Mapping[str, Sequence[Row]],
    parameters: Mapping[str, Any] | None = None,
    now: datetime | None = None,
) -> dict[str, list[Row]]:
    """The rows of each output."""
    run = _Interpreter(Evaluator(parameters or {}, now or datetime.now(UTC)))
    done: dict[rel.Relation, list[Row]] = {}
    with localcontext(prec=400):
        for node in program.relations:
            if isinstance(node, rel.Scan):
                done[node] = [
                    {name: row.get(name) for name in node.schema} for row in inputs[node.port]
                ]
            else:
                done[node] = run(node, *(done[source] for source in node.inputs))
    return {port: done[node] for port, node in program.outputs.items()}


class _Interpreter:
    def __init__(self, evaluate: Evaluator) -> None:
        self._evaluate = evaluate

    def __call__(self, node: rel.Relation, rows: list[Row], *other: list[Row]) -> list[Row]:
        evaluate = self._evaluate
        match node:
            case rel.Project():
                return [
                    {name: evaluate(v, row) for name, v in node.columns.items()} for row in rows
                ]
            case rel.Filter():
                return [row for row in rows if evaluate(node.condition, row)]
            case rel.Sort():
                return _sorted(rows, node.keys)
            case rel.Limit():
                return rows[node.offset :][: evaluate(node.count, {})]
            case rel.Deduplicate():
                kept = {id(group[-node.keep_last]) for group in _groups(rows, node.keys)}
                return list({id(row): row for row in rows if id(row) in kept}.values())
            case rel.Aggregate():
                groups = _groups(rows, node.keys) if node.keys else [rows]
                return [
                    {key: group[0][key] for key in node.keys}
                    | {name: self._total(measure, group) for name, measure in node.measures.items()}
                    for group in groups
                ]
            case rel.Windowed():
                return self._windowed(node, [dict(row) for row in rows])
            case rel.Join():
                return self._join(node, rows, *other)
        return [dict(row) for row in (*rows, *other[0])]

    def _total(self, node: Expr, rows: Sequence[Row]) -> Any:
        if node.op == "count":
            return len(rows)
        values = [v for v in (self._evaluate(node.args[0], row) for row in rows) if v is not None]
        if node.op in ("count_values", "count_distinct"):
            return len(values if node.op == "count_values" else set(map(rank, values)))
        if not values or node.op in ("min", "max"):
            return {"min": min}.get(node.op, max)(values, key=rank, default=None)
        return (
            cast(sum(values), node.type)
            if node.op == "sum"
            else sum(map(float, values)) / len(values)
        )

    def _join(self, node: rel.Join, left: list[Row], right: list[Row]) -> list[Row]:
        pairs = [
            (i, j)
            for i, first in enumerate(left)
            for j, second in enumerate(right)
            if node.condition is None or self._evaluate(node.condition, first | second)
        ]
        on_left, on_right = {i for i, _ in pairs}, {j for _, j in pairs}
        if node.how in ("semi", "anti"):
            return [row for i, row in enumerate(left) if (i in on_left) == (node.how == "semi")]
        rows = [left[i] | right[j] for i, j in pairs]
        if node.how in ("left", "full"):
            rows += [row for i, row in enumerate(left) if i not in on_left]
        if node.how in ("right", "full"):
            rows += [row for j, row in enumerate(right) if j not in on_right]
        return [dict.fromkeys(node.schema) | row for row in rows]

    def _windowed(self, node: rel.Windowed, rows: list[Row]) -> list[Row]:
        for group in _groups(rows, node.partition):
            group = _sorted(group, node.order)
            ties = [_key(row, (key.column for key in node.order)) for row in group]
            for index, row in enumerate(group):
                frame = [
                    other
                    for at, other in enumerate(group)
                    if _in_frame(node, group, ties, index, at)
                ]
                for name, function in node.functions.items():
                    row[name] = self._over(function, group, ties, index, frame)
        return rows

    def _over(
        self, node: Expr, rows: list[Row], ties: list[Any], index: int, frame: list[Row]
    ) -> Any:
        match node.op:
            case "row_number":
                return index + 1
            case "rank":
                return ties.index(ties[index]) + 1
            case "dense_rank":
                return len(set(ties[: index + 1]))
            case "lag" | "lead":
                at = index + (node.value if node.op == "lead" else -node.value)
                if 0 <= at < len(rows):
                    return cast(self._evaluate(node.args[0], rows[at]), node.type)
                return cast(self._evaluate(node.args[1], {}), node.type) if node.args[1:] else None
            case "first_value" | "last_value":
                end = 0 if node.op == "first_value" else -1
                return self._evaluate(node.args[0], frame[end]) if frame else None
        return self._total(node, frame)


def _in_frame(node: rel.Windowed, rows: list[Row], ties: list[Any], index: int, at: int) -> bool:
    distance: float = at - index
    if node.frame.by_value and node.order:
        first, second = (rows[position][node.order[0].column] for position in (index, at))
        if first is None and ties[at] == ties[index]:
            return True
        if ties[at] == ties[index]:
            distance = 0
        elif (node.frame.start or node.frame.end) and None not in (first, second):
            distance = abs((second - first).days if isinstance(first, date) else second - first)
            distance *= 1 if at > index else -1
        else:
            distance *= float("inf")
    start, end = node.frame.start, node.frame.end
    return (start is None or distance >= start) and (end is None or distance <= end)


def _key(row: Row, names: Iterable[str]) -> tuple[Any, ...]:
    return tuple(rank(row[name]) for name in names)


def _groups(rows: list[Row], keys: Sequence[str]) -> list[list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(_key(row, keys), []).append(row)
    return list(groups.values())


def _sorted(rows: list[Row], keys: Sequence[rel.SortKey]) -> list[Row]:
    for key in reversed(keys):
        nulls = [row for row in rows if row[key.column] is None]
        rest = [row for row in rows if row[key.column] is not None]
        rest.sort(key=lambda row: rank(row[key.column]), reverse=key.descending)
        rows = nulls + rest if key.nulls_first else rest + nulls
    return rows
