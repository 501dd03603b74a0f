"""Evaluate expressions on an Arrow table. NaN equals NaN and is above every number, as in Spark."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial, reduce
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from etlantic.backends.arrow.functions import FUNCTIONS, spread
from etlantic.sdk import Code, Expr, arrow, did_you_mean, expr, fault

Values: TypeAlias = Any
"""An array with a value for each row."""


def _compare(function: str, left: Values, right: Values) -> Values:
    if pa.null() in (left.type, right.type):
        return pa.nulls(len(left), pa.bool_())
    compare = getattr(pc, function)
    floats = [pa.types.is_floating(side.type) for side in (left, right)]
    if not any(floats):
        return compare(left, right)
    left, right = (side.cast(pa.float64(), safe=False) for side in (left, right))
    left_nan, right_nan = pc.is_nan(left), pc.is_nan(right)
    if not any(pc.any(spread(nan, 1)).as_py() for nan in (left_nan, right_nan)):
        return compare(left, right)
    by_nan = compare(left_nan.cast(pa.int8()), right_nan.cast(pa.int8()))
    return pc.if_else(pc.or_(left_nan, right_nan), by_nan, compare(left, right))


def _logic(function: str, *values: Values) -> Values:
    return getattr(pc, function)(*(value.cast(pa.bool_()) for value in values))


def _is_in(members: Sequence[object], values: Values) -> Values:
    known = pa.array(members)
    if known.type != values.type:
        tests = (_compare("equal", values, pa.repeat(member, len(values))) for member in known)
        return reduce(pc.or_kleene, tests)
    return pc.if_else(pc.is_valid(values), pc.is_in(values, known), None)


def _length(values: Values) -> Values:
    if pa.types.is_list(values.type):
        return pc.list_value_length(values)
    return pc.utf8_length(values.cast(pa.string()))


def _try_cast(type_: str, values: Values) -> Values:
    target = arrow.to_type(type_)
    with suppress(pa.ArrowInvalid):  # Arrow casts all values or none, so then go one by one.
        return values.cast(target)
    return pa.array([_cast_one(value, target) for value in values], target)


def _cast_one(value: pa.Scalar, target: pa.DataType) -> object:
    try:
        if value.is_valid and value.type == pa.string() and pa.types.is_temporal(target):
            moment = datetime.fromisoformat(value.as_py().strip())
            value = pa.scalar(moment.replace(tzinfo=moment.tzinfo or UTC))
        return value.cast(target).as_py()
    except ValueError:
        return None


def _occurrence(key: Values) -> Values:
    groups = arrow.group_numbers(pa.table({"key": key}))
    place, start = (pc.rank(groups, tiebreaker=tie).cast(pa.int64()) for tie in ("first", "min"))
    return pc.add(pc.subtract(place, start), 1)


def _over_groups(keys: pa.Table, values: Values, function: str) -> Values:
    groups = arrow.group_numbers(keys)
    rows = pa.table({"group": groups, "value": values})
    totals = rows.group_by("group").aggregate([("value", function)]).sort_by("group")
    return totals[f"value_{function}"].take(groups)


def _join_text(separator: str, blank: Values, parts: Sequence[Values]) -> Values:
    def join(joined: Values, part: Values) -> Values:
        return pc.coalesce(pc.binary_join_element_wise(joined, part, separator), joined, part)

    if parts and not any(spread(part, 1).null_count for part in parts):
        return spread(pc.binary_join_element_wise(*parts, separator), len(blank))
    return reduce(join, parts, blank).fill_null("")


def _row_hash(table: pa.Table) -> Values:
    """Hashes are stored between runs, so this one depends on no library's release."""
    columns = [
        (values.cast(pa.string()) if pa.types.is_temporal(values.type) else values).to_pylist()
        for values in table.columns
    ]
    rows = zip(*columns, strict=True)
    digests = (hashlib.blake2b(repr(row).encode(), digest_size=8).digest() for row in rows)
    return pa.array([int.from_bytes(digest, signed=True) for digest in digests], pa.int64())


_COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "lt": "less",
    "le": "less_equal",
}

_OVER_ARGUMENTS: dict[str, Callable[..., Any]] = {
    **{op: partial(_compare, function) for op, function in _COMPARISONS.items()},
    "and": partial(_logic, "and_kleene"),
    "or": partial(_logic, "or_kleene"),
    "not": partial(_logic, "invert"),
    "is_null": pc.is_null,
    "is_true": lambda values: values.cast(pa.bool_()).fill_null(False),
    "only_if": lambda values, condition: pc.if_else(condition.cast(pa.bool_()), values, None),
    "length": _length,
    "occurrence": _occurrence,
    "count_if": lambda holds: pc.sum(holds.cast(pa.bool_()), min_count=0).as_py(),
    "min": lambda values: pc.min(values).as_py(),
    "max": lambda values: pc.max(values).as_py(),
    "collect": lambda values: values.drop_null().to_pylist(),
    "digest": lambda hashes: pc.sum(pc.shift_right(hashes, expr.DIGEST_SHIFT)).as_py(),
}

_WITH_VALUE: dict[str, Callable[..., Values]] = {
    "is_in": _is_in,
    "try_cast": _try_cast,
    "matches": lambda pattern, text: pc.match_substring_regex(text.cast(pa.string()), pattern),
}

_OVER_TABLE = {"col", "lit", "native", "count", "join_text", "row_hash", "group_size", "group_max"}

OPERATIONS = frozenset({*_OVER_ARGUMENTS, *_WITH_VALUE, *_OVER_TABLE, *FUNCTIONS, "when"})


def require(table: pa.Table, names: Sequence[str]) -> pa.Table:
    """These columns of `table`."""
    schema = table.schema
    for name in names:
        if not schema.get_all_field_indices(name):
            hint = did_you_mean(name, table.column_names)
            raise fault(Code.MISSING_COLUMN, f"The data has no column '{name}'.", hint)
    return table.select(list(names))


class Evaluator:
    """Gives an array for an expression over rows, and a Python value for an aggregate."""

    def __init__(self, table: pa.Table, native: Callable[[Any], Values]) -> None:
        self._table = table
        self._native = native
        self._done: dict[Expr, Any] = {}

    def __call__(self, node: Expr) -> Any:
        if node.op == "lit" and node.type:
            return pa.scalar(node.value)
        if node.op == "when" and node not in self._done:
            self._done[node] = self._choose(node.args)
        if node not in self._done:
            arguments = [self(argument) for argument in node.args]
            if node.op in FUNCTIONS:
                self._done[node] = FUNCTIONS[node.op](node, *arguments)
            elif node.op in _OVER_ARGUMENTS:
                self._done[node] = _OVER_ARGUMENTS[node.op](*arguments)
            elif node.op in _WITH_VALUE:
                self._done[node] = _WITH_VALUE[node.op](node.value, *arguments)
            else:
                self._done[node] = self._over_table(node.op, node.value, arguments)
        return self._done[node]

    def _choose(self, cases: Sequence[Expr]) -> Values:
        """Of condition, value, ..., default. What can fail sees only the rows that reach it."""
        rows = self._table.num_rows
        left, chosen = pa.repeat(True, rows), []
        for condition, value in zip(cases[::2], cases[1::2], strict=False):
            holds = spread(self._where(condition, left), rows).fill_null(False)
            taken, left = pc.and_(left, holds), pc.and_not(left, holds)
            chosen.append((taken, self._where(value, taken)))
        result = self._where(cases[-1], left)
        for taken, values in reversed(chosen):
            result = pc.if_else(taken, values, result)
        return result

    def _where(self, node: Expr, wanted: Values) -> Values:
        if node in self._done or not node.can_fail() or pc.all(wanted).as_py():
            return self(node)
        if not pc.any(wanted).as_py():
            return pa.scalar(None, arrow.to_type(node.type))
        names = {part.value: None for part in node.walk() if part.op == "col"}
        part = self._table.select(list(names) or [0]).filter(wanted)
        values = spread(Evaluator(part, self._native)(node), part.num_rows)
        places = pc.subtract(pc.cumulative_sum(wanted.cast(pa.int64())), 1)
        return values.take(pc.if_else(wanted, places, None))

    def _over_table(self, op: str, value: Any, arguments: Sequence[Values]) -> Any:
        table, rows = self._table, self._table.num_rows
        match op:
            case "col":
                return require(table, [value]).column(0)
            case "lit":
                return pa.repeat(value, rows)
            case "native":
                return self._native(value)
            case "join_text":
                return _join_text(value, pa.nulls(rows, pa.string()), arguments)
            case "row_hash":
                return _row_hash(require(table, value))
            case "group_size":
                return _over_groups(require(table, value), pa.repeat(1, rows), "sum")
            case "group_max":
                return _over_groups(require(table, value), arguments[0], "max")
            case "count":
                return rows
        raise fault(Code.UNSUPPORTED_OPERATION, f"This engine cannot evaluate '{op}'.")
