"""The part of Polars' table of operations that lowered portable plans use."""

from __future__ import annotations

import operator
import re
import zlib
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from etlantic.backends.polars import types
from etlantic.sdk import Expr
from etlantic.transform.expr import CHECKS

_RAISED = re.compile(r"from `i64` to `i8` failed .*? values: \[(\d+)")
_messages: dict[int, str] = {}


def _fail_if(node: Expr, value: pl.Expr, condition: pl.Expr) -> pl.Expr:
    # Polars cannot raise from an expression, but a cast that overflows does, and shows the value.
    number = zlib.crc32(node.value.encode()) + 128
    _messages[number] = node.value
    return pl.when((condition.cast(pl.Int64) * number).cast(pl.Int8).ne_missing(1)).then(value)


def confined(node: Expr, reached: Expr | None = None) -> Expr:
    """`node`, with each check limited to the rows that reach it: Polars may compute any branch."""
    if not node.can_fail():
        return node
    if node.op == "when":
        cases: list[Expr] = []
        for index, part in enumerate(node.args):
            if index % 2:
                holds = _unchecked(node.args[index - 1]).is_true()
                cases.append(confined(part, holds if reached is None else reached & holds))
                reached = ~holds if reached is None else reached & ~holds
            else:
                cases.append(confined(part, reached))
        return replace(node, args=tuple(cases))
    args = [confined(argument, reached) for argument in node.args]
    if reached is not None and node.op in CHECKS and node.value:
        args[0] = replace(args[0].only_if(reached), type=args[0].type)
        args[1] = args[1] & reached if node.op == "fail_if" else args[1]
    return replace(node, args=tuple(args))


def _unchecked(node: Expr) -> Expr:
    """The same value wherever `node` does not fail. Copies with checks would multiply."""
    if not node.can_fail():
        return node
    args = tuple(map(_unchecked, node.args))
    if node.op == "fail_if":
        return replace(args[0].only_if(~args[1].is_true()), type=node.type)
    return replace(node, args=args, value=None if node.op in CHECKS else node.value)


def raised_message(text: str) -> str | None:
    """What a `fail_if` was told to say, if this error comes from one."""
    found = _RAISED.search(text)
    return _messages.get(int(found[1])) if found else None


def _convert(node: Expr, value: pl.Expr) -> pl.Expr:
    match node.args[0].type, node.type:
        case "string", "timestamp_ntz":
            return value.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us")
        case "string", "date":
            return value.str.to_date("%Y-%m-%d")
    return value.cast(types.native(node.type))


def _when(node: Expr, *args: pl.Expr) -> pl.Expr:
    chain: Any = pl
    for condition, value in zip(args[::2], args[1::2], strict=False):
        chain = chain.when(condition).then(value)
    result: pl.Expr = chain.otherwise(args[-1])
    return result


def _arithmetic(node: Expr, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    if node.value:  # 64 bits would wrap around.
        left, right = left.cast(pl.Int128), right.cast(pl.Int128)
    elif node.op == "mul" and node.type.startswith("decimal"):
        # The product has the larger scale of its factors, so one must bring the whole scale.
        left = left.cast(pl.Decimal(38, types.native(node.type).scale))  # type: ignore[attr-defined]
    result: pl.Expr = getattr(operator, node.op)(left, right)
    return result.cast(types.native(node.type))


def _mod(node: Expr, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    """Polars gives a remainder the sign of the divisor; ours has that of the dividend."""
    floored = left % right
    differs = (floored != 0) & ((left < 0) != (right < 0))
    return pl.when(differs).then(floored - right).otherwise(floored).cast(types.native(node.type))


def _quotient(node: Expr, left: pl.Expr, right: pl.Expr) -> pl.Expr:
    return left // right + (((left < 0) != (right < 0)) & (left % right != 0)).cast(pl.Int64)


def summed(node: Expr, value: pl.Expr, total: Callable[[pl.Expr], pl.Expr]) -> pl.Expr:
    """`total` of the values, which fails instead of wrapping around."""
    wide = value.cast(pl.Int128) if node.type == "bigint" else value
    return total(wide).cast(types.native(node.type))


def _sum(node: Expr, value: pl.Expr) -> pl.Expr:
    return pl.when(value.count() > 0).then(summed(node, value, pl.Expr.sum))


def _from_epoch(node: Expr, count: pl.Expr) -> pl.Expr:
    return (count.cast(pl.Int32) if node.type == "date" else count).cast(types.native(node.type))


def _plain(function: Callable[..., pl.Expr]) -> Callable[..., pl.Expr]:
    return lambda node, *args: function(*args)


def _counting(function: Callable[..., pl.Expr]) -> Callable[..., pl.Expr]:
    return lambda node, *args: function(*args).cast(pl.Int64)


FUNCTIONS: dict[str, Callable[..., pl.Expr]] = {
    "convert": _convert,
    "fail_if": _fail_if,
    "when": _when,
    "coalesce": _plain(pl.coalesce),
    **dict.fromkeys(("add", "sub", "mul"), _arithmetic),
    "mod": _mod,
    "div": _plain(operator.truediv),
    "quotient": _quotient,
    "abs": _plain(pl.Expr.abs),
    "sqrt": _plain(pl.Expr.sqrt),
    "power": _plain(pl.Expr.pow),
    "floor": _counting(pl.Expr.floor),
    "ceil": _counting(pl.Expr.ceil),
    "round": lambda node, value: value.round(node.value, mode="half_away_from_zero"),
    "lower": lambda node, text: text.str.to_lowercase(),
    "upper": lambda node, text: text.str.to_uppercase(),
    "ltrim": lambda node, text: text.str.strip_chars_start(node.value),
    "rtrim": lambda node, text: text.str.strip_chars_end(node.value),
    "concat": _plain(pl.concat_str),
    "substr": lambda node, text, start, length: text.str.slice(start, length),
    "replace": lambda node, text: text.str.replace_all(*node.value, literal=True),
    "contains": lambda node, text, part: text.str.contains(part, literal=True),
    "starts_with": lambda node, text, part: text.str.starts_with(part),
    "ends_with": lambda node, text, part: text.str.ends_with(part),
    "epoch": _counting(pl.Expr.to_physical),
    "from_epoch": _from_epoch,
    "date_part": lambda node, day: getattr(day.dt, node.value)().cast(pl.Int64),
    "add_months": lambda node, day, months: day.dt.offset_by(months.cast(pl.String) + "mo"),
    "field": lambda node, struct: struct.struct.field(node.value),
    "list_size": _counting(lambda items: items.list.len()),
    "list_get": lambda node, items, index: items.list.get(index, null_on_oob=True),
    "map_get": lambda node, entries, key: entries.map.get(key),
    "map_has": lambda node, entries, key: entries.map.contains_key(key),
    "count_values": _counting(pl.Expr.count),
    "count_distinct": _counting(lambda value: value.n_unique() - value.has_nulls().cast(pl.Int64)),
    "sum": _sum,
    "avg": _plain(pl.Expr.mean),
}
