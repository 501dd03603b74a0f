"""The part of PySpark's table of operations that lowered portable plans use.

None depends on ANSI mode or on the session's time zone.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from pyspark.sql import Column, WindowSpec
from pyspark.sql import functions as F

from etlantic.sdk import Expr

_DAY = 86_400_000_000
_CHECKED = {"add": F.try_add, "sub": F.try_subtract, "mul": F.try_multiply}


def _long(value: int) -> Column:
    return F.lit(value).cast("bigint")


def _epoch(value: Column, type_: str) -> Column:
    if type_ == "date":
        return F.unix_date(value).cast("bigint")
    if type_ == "timestamp":
        return F.unix_micros(value)
    minutes = (F.hour(value) * 60 + F.minute(value)).cast("bigint")
    micros = (F.date_part(F.lit("SECOND"), value) * 1_000_000).cast("bigint")
    return _epoch(value.cast("date"), "date") * _long(_DAY) + minutes * 60_000_000 + micros


def _from_epoch(count: Column, type_: str) -> Column:
    if type_ == "date":
        return F.date_from_unix_date(count.cast("int"))
    if type_ == "timestamp":
        return F.timestamp_micros(count)
    return F.lit("1970-01-01 00:00:00").cast(type_) + F.expr("INTERVAL '0.000001' SECOND") * count


def _convert(node: Expr, value: Column) -> Column:
    source = node.args[0].type
    if {source, node.type} == {"timestamp", "timestamp_ntz"}:
        return _from_epoch(_epoch(value, source), node.type)
    return value.cast(node.type)


def _when(node: Expr, *args: Column) -> Column:
    chain: Any = F
    for condition, value in zip(args[::2], args[1::2], strict=False):
        chain = chain.when(condition, value)
    result: Column = chain.otherwise(args[-1])
    return result


def or_overflow(node: Expr, attempt: Column, had_values: Column) -> Column:
    """A `try_` function gives null for an overflow, whatever the mode."""
    return F.coalesce(attempt, F.when(had_values, F.raise_error(F.lit(node.value))).cast(node.type))


def arithmetic(node: Expr, left: Column, right: Column, present: Callable[[], Column]) -> Column:
    if node.value:
        return or_overflow(node, _CHECKED[node.op](left, right), present())
    result: Column = getattr(operator, node.op)(left, right)
    return result.cast(node.type) if node.type.startswith("decimal") else result


def _sum(node: Expr, value: Column) -> Column:
    if not node.value:
        return F.sum(value)
    return or_overflow(node, F.try_sum(value).cast(node.type), F.count(value) > 0)


def sum_over(node: Expr, value: Column, window: WindowSpec, slides: bool) -> Column:
    """A sum or an average. Sail has no sliding `try_sum`, so integers are added as decimals."""
    if node.type == "double" and slides:
        # Sail subtracts what leaves the frame, which loses digits and never forgets a NaN.
        framed = F.collect_list(F.coalesce(value, F.lit(0.0))).over(window)
        total = F.aggregate(framed, F.lit(0.0), lambda a, b: a + b)
        count = F.count(value).over(window)
        return F.when(count > 0, total / count if node.op == "avg" else total)
    if not node.value:
        return FUNCTIONS[node.op](node, value).over(window)
    if node.type == "bigint":
        wide = F.sum(value.cast("decimal(19,0)")).over(window)
        total = F.when(wide.between(_long(-(2**63)), _long(2**63 - 1)), wide.cast("bigint"))
    else:
        total = F.sum(value).over(window).cast(node.type)
    return or_overflow(node, total, F.count(value).over(window) > 0)


def _trim(node: Expr, text: Column) -> Column:
    if node.value == " ":
        return F.ltrim(text) if node.op == "ltrim" else F.rtrim(text)
    any_of = "[" + "".join(f"\\x{{{ord(character):x}}}" for character in node.value) + "]+"
    return F.regexp_replace(text, f"\\A{any_of}" if node.op == "ltrim" else f"{any_of}\\z", "")


def _plain(function: Callable[..., Column]) -> Callable[..., Column]:
    return lambda node, *args: function(*args)


def _typed(function: Callable[..., Column]) -> Callable[..., Column]:
    return lambda node, *args: function(*args).cast(node.type)


ARITHMETIC = frozenset(_CHECKED)
FUNCTIONS: dict[str, Callable[..., Column]] = {
    "convert": _convert,
    "fail_if": lambda node, value, bad: F.when(
        bad, F.raise_error(F.lit(node.value)).cast(node.type)
    ).otherwise(value),
    "when": _when,
    **{name: _plain(getattr(F, name)) for name in ("coalesce", "abs", "sqrt", "lower", "upper")},
    **{name: _plain(getattr(F, name)) for name in ("concat", "avg", "count_distinct")},
    **{name: _plain(getattr(F, name)) for name in ("row_number", "rank", "dense_rank")},
    **dict.fromkeys(("mod", "float_mod"), _typed(operator.mod)),
    "div": _plain(operator.truediv),
    "quotient": _typed(lambda left, right: F.call_function("div", left, right)),
    "power": _plain(F.pow),
    "floor": _typed(F.floor),
    "ceil": _typed(F.ceil),
    "round": lambda node, value: F.round(value, node.value).cast(node.type),
    **dict.fromkeys(("ltrim", "rtrim"), _trim),
    "substr": lambda node, text, start, size: text.substr(
        (start + 1).cast("int"), size.cast("int")
    ),
    "replace": lambda node, text: F.replace(text, *map(F.lit, node.value)),
    "contains": lambda node, text, part: text.contains(part),
    "starts_with": lambda node, text, part: text.startswith(part),
    "ends_with": lambda node, text, part: text.endswith(part),
    "epoch": lambda node, value: _epoch(value, node.args[0].type),
    "from_epoch": lambda node, count: _from_epoch(count, node.type),
    "date_part": lambda node, day: getattr(F, node.value)(day).cast("bigint"),
    "add_months": lambda node, day, months: F.add_months(day, months.cast("int")),
    "field": lambda node, struct: struct.getField(node.value),
    "list_size": _typed(lambda items: F.when(items.isNotNull(), F.size(items))),
    "list_get": lambda node, items, index: F.get(items, index.cast("int")),
    "map_get": _plain(F.try_element_at),
    "map_has": lambda node, entries, key: F.array_contains(F.map_keys(entries), key),
    "count_values": _plain(F.count),
    "sum": _sum,
    "first_value": _plain(F.first),
    "last_value": _plain(F.last),
    "lag": lambda node, value, *_: F.lag(value, node.value),
    "lead": lambda node, value, *_: F.lead(value, node.value),
}
