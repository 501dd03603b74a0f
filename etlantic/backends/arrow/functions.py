"""The part of the Arrow table of operations that lowered portable plans use.

A constant stays a scalar, so each function takes scalars as well as arrays.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from decimal import Context
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from etlantic.sdk import Expr, arrow

Values: TypeAlias = Any
_Function: TypeAlias = Callable[..., Values]


def spread(values: Values, rows: int) -> Values:
    return pa.repeat(values, rows) if isinstance(values, pa.Scalar) else values


def _by_row(function: Callable[..., object]) -> _Function:
    """For what Arrow has no kernel for."""

    def apply(node: Expr, *args: Values) -> Values:
        sizes = [len(values) for values in args if not isinstance(values, pa.Scalar)]
        rows = zip(
            *(spread(values, max(sizes, default=1)).to_pylist() for values in args), strict=True
        )
        found = [None if None in row else function(*row) for row in rows]
        result = pa.array(found, arrow.to_type(node.type))
        return result if sizes else result[0]

    return apply


def _with_constants(kernel: _Function, function: Callable[..., object]) -> _Function:
    """Arrow's kernel takes all but its first argument as options."""

    def apply(node: Expr, values: Values, *rest: Values) -> Values:
        if all(isinstance(option, pa.Scalar) and option.is_valid for option in rest):
            return kernel(values, *(option.as_py() for option in rest))
        return _by_row(function)(node, values, *rest)

    return apply


def _kernel(name: str) -> _Function:
    return lambda node, *args: _convert(node, getattr(pc, name)(*args))


def _convert(node: Expr, values: Values) -> Values:
    target = arrow.to_type(node.type)
    if pa.types.is_integer(values.type) and pa.types.is_decimal(target):
        values = values.cast(pa.decimal128(19, 0))
    if pa.types.is_decimal(values.type) and pa.types.is_floating(target):
        values = values.cast(pa.string())  # Arrow's direct cast can miss the nearest double.
    return values if values.type == target else values.cast(target, safe=False)


def _fail_if(node: Expr, values: Values, condition: Values) -> Values:
    if pc.any(spread(condition, 1)).as_py():
        raise ValueError(node.value)
    return values


def _arithmetic(name: str) -> _Function:
    def apply(node: Expr, left: Values, right: Values) -> Values:
        try:
            return _kernel(f"{name}_checked" if node.value else name)(node, left, right)
        except pa.ArrowInvalid as error:
            raise OverflowError(node.value or str(error)) from error

    return apply


def _mod(node: Expr, left: Values, right: Values) -> Values:
    if node.type != "bigint":
        return _by_row(Context(prec=80).remainder)(node, left, right)
    return pc.subtract(left, pc.multiply(pc.divide(left, right), right))


def _round(node: Expr, values: Values) -> Values:
    return pc.round(values, node.value, "half_towards_infinity")


def _cased(name: str) -> _Function:
    """Arrow maps one character to one, so "ß" would not become "SS"."""

    def apply(node: Expr, text: Values) -> Values:
        if pc.all(spread(pc.string_is_ascii(text), 1), min_count=0).as_py():
            return getattr(pc, f"ascii_{name}")(text)
        return _by_row(getattr(str, name))(node, text)

    return apply


def _epoch(node: Expr, values: Values) -> Values:
    return (values.cast(pa.int32()) if node.args[0].type == "date" else values).cast(pa.int64())


def _from_epoch(node: Expr, count: Values) -> Values:
    return _convert(node, count.cast(pa.int32()) if node.type == "date" else count)


def _first_day(month: Values) -> Values:
    """Days from 1970 to the start of a month, which is counted from January of the year 0."""
    since_march = pc.add(month, 12 * 40_000 - 2)  # Whole 400-year cycles keep it positive.
    year = pc.divide(since_march, 12)
    in_year = pc.divide(
        pc.add(pc.multiply(pc.subtract(since_march, pc.multiply(year, 12)), 153), 2), 5
    )
    leaps = pc.add(pc.subtract(pc.divide(year, 4), pc.divide(year, 100)), pc.divide(year, 400))
    return pc.subtract(
        pc.add(pc.add(pc.multiply(year, 365), leaps), in_year), 719_468 + 100 * 146_097
    )


def _add_months(node: Expr, day: Values, months: Values) -> Values:
    month = pc.add(pc.add(pc.multiply(pc.year(day), 12), pc.month(day)), months)
    same_day = pc.add(_first_day(pc.subtract(month, 1)), pc.day(day))
    end = pc.min_element_wise(same_day, _first_day(month), skip_nulls=False)
    return _from_epoch(node, pc.subtract(end, 1))


def _list_get(node: Expr, items: Values, index: Values) -> Values:
    if isinstance(items, pa.Scalar):
        return _by_row(operator.getitem)(node, items, index)
    sizes = pc.list_value_length(items).cast(pa.int64()).fill_null(0)
    starts = pc.subtract(pc.cumulative_sum(sizes), sizes)
    return pc.list_flatten(items).take(pc.add(starts, index))


FUNCTIONS: dict[str, _Function] = {
    "convert": _convert,
    "fail_if": _fail_if,
    "coalesce": _kernel("coalesce"),
    "add": _arithmetic("add"),
    "sub": _arithmetic("subtract"),
    "mul": _arithmetic("multiply"),
    **dict.fromkeys(("div", "quotient"), _kernel("divide")),
    "mod": _mod,
    "float_mod": _by_row(lambda a, b: math.fmod(a, b) if math.isfinite(a) else math.nan),
    **{name: _kernel(name) for name in ("abs", "sqrt", "power", "floor", "ceil")},
    "round": _round,
    "lower": _cased("lower"),
    "upper": _cased("upper"),
    "ltrim": lambda node, text: pc.utf8_ltrim(text, node.value),
    "rtrim": lambda node, text: pc.utf8_rtrim(text, node.value),
    "concat": lambda node, *parts: pc.binary_join_element_wise(*parts, ""),
    "substr": _with_constants(
        lambda text, start, length: pc.utf8_slice_codeunits(text, start, start + length),
        lambda text, start, length: text[start : start + length],
    ),
    "replace": lambda node, text: pc.replace_substring(text, *node.value),
    "contains": _with_constants(pc.match_substring, operator.contains),
    "starts_with": _with_constants(pc.starts_with, str.startswith),
    "ends_with": _with_constants(pc.ends_with, str.endswith),
    "epoch": _epoch,
    "from_epoch": _from_epoch,
    "date_part": lambda node, day: getattr(pc, node.value)(day),
    "add_months": _add_months,
    "field": lambda node, struct: pc.struct_field(struct, [node.value]),
    "list_size": _kernel("list_value_length"),
    "list_get": _list_get,
    "map_get": _by_row(lambda entries, key: dict(entries).get(key)),
    "map_has": _by_row(lambda entries, key: key in dict(entries)),
}
