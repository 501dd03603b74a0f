"""The meaning of each portable operation on plain Python values. It shares no code with lowering.

A value that cannot be computed raises `ArithmeticError`, `ValueError` or `LookupError`.
"""

from __future__ import annotations

import calendar
import math
import operator
import re
import struct
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from etlantic.schema import FLOATS, INTEGERS
from etlantic.transform import signatures, types
from etlantic.transform.expr import Expr

FAILURES = (ArithmeticError, ValueError, LookupError)
_UNITS = ("year", "month", "day", "hour", "minute", "second", "microsecond")
_MOMENT = r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d{1,6})?ZONE)?"


def rank(value: Any) -> Any:
    """NaN equals NaN, and is above every number."""
    return (1, 0) if value != value else (0, value)


def rounded(value: Any, places: int) -> Decimal:
    return Decimal(str(value)).quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)


def cast(value: Any, target: str) -> Any:
    if value is None or types.is_nested(target) or target in ("void", "binary"):
        return value
    if target == "string":
        return _text(value)
    if isinstance(value, str):
        value = _parsed(value, target)
    if target == "boolean":
        return bool(value)
    if target in FLOATS:
        return (
            float(value) if target == "double" else struct.unpack("f", struct.pack("f", value))[0]
        )
    if target in INTEGERS:
        least, most = types.limits(target)
        return _inside(int(value), least <= int(value) <= most)
    if types.is_decimal(target):
        whole, scale = types.digits(target)
        exact = rounded(int(value) if isinstance(value, bool) else value, scale)
        return _inside(exact, abs(exact) < 10**whole)
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    moment = moment.astimezone(UTC) if moment.tzinfo else moment
    zone = UTC if target == "timestamp" else None
    return moment.date() if target == "date" else moment.replace(tzinfo=zone)


def _inside(value: Any, fits: bool) -> Any:
    if not fits:
        raise OverflowError(value)
    return value


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime):
        return re.sub(r"(\.\d*?)0+(?=$|\+)", r"\1", value.isoformat())
    if isinstance(value, float):
        _inside(value, value == 0 or 1e-4 <= abs(value) < 1e18)
        return f"{Decimal(repr(value + 0.0)).normalize():f}"
    if isinstance(value, Decimal):
        return f"{_inside(value, not 0 < abs(value) < Decimal('1e-6')) + 0:f}"
    return str(value)


def _parsed(text: str, target: str) -> Any:
    read: Callable[[str], Any]
    if target == "boolean":
        return {"true": True, "false": False}[text.lower()]
    if target in INTEGERS:
        pattern, read = r"[+-]?\d+", int
    elif target in FLOATS:
        pattern, read = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d\d?)?", float
    elif types.is_decimal(target):
        pattern, read = r"[+-]?\d+(\.\d+)?", Decimal
    else:
        zone = r"(Z|[+-]\d\d:\d\d)?" if target == "timestamp" else ""
        pattern, read = _MOMENT.replace("ZONE", zone), datetime.fromisoformat
    if not re.fullmatch(pattern, text, re.ASCII):
        raise ValueError(text)
    return read(text)


def _remainder(left: Any, right: Any) -> Any:
    _inside(right, right != 0)
    if isinstance(left, float):
        return math.fmod(left, right) if math.isfinite(left) else math.nan
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


def _substr(text: str, start: int, length: int | None = None) -> str:
    _inside(text, start >= 0 and (length or 0) >= 0)
    return text[start:][:length]


def _date_add(unit: str, moment: date, amount: int) -> date:
    if unit not in ("year", "month"):
        return moment + timedelta(**{f"{unit}s": amount})
    year, month = divmod(
        moment.year * 12 + moment.month - 1 + amount * (12 if unit == "year" else 1), 12
    )
    return moment.replace(year, month + 1, min(moment.day, calendar.monthrange(year, month + 1)[1]))


def _date_diff(unit: str, *moments: date) -> int:
    end, start = (cast(moment, "timestamp_ntz") for moment in moments)
    if unit in ("hour", "minute"):
        return int((end - start) / timedelta(**{f"{unit}s": 1}))
    years, months = end.year - start.year, end.month - start.month
    differences = {
        "year": years,
        "month": years * 12 + months,
        "day": (end.date() - start.date()).days,
    }
    return int(differences[unit])


def _date_trunc(unit: str, moment: date) -> Any:
    smaller = _UNITS[_UNITS.index(unit) + 1 :]
    return cast(moment, "timestamp_ntz").replace(**{u: int(u in _UNITS[:3]) for u in smaller})


def _element(container: Any, key: Any, node: Expr) -> Any:
    try:
        return (dict(container) if node.args[0].type.startswith("map") else container)[key]
    except LookupError:
        if node.op == "index":
            raise
        return None


def _compared(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], bool]:
    return lambda left, right: compare(rank(left), rank(right))


_SIDE_BY_SIDE: dict[str, Callable[..., Any]] = {
    **{name: _compared(getattr(operator, name)) for name in ("eq", "ne", "gt", "ge", "lt", "le")},
    "one_of": lambda value, *items: rank(value) in map(rank, items),
    "least": lambda *values: min(values, key=rank),
    "greatest": lambda *values: max(values, key=rank),
    **{name: getattr(operator, name) for name in ("add", "sub", "mul")},
    "mod": _remainder,
}
_OVER_ARGUMENTS: dict[str, Callable[..., Any]] = {
    "not": operator.not_,
    "div": lambda left, right: float(left) / float(right),
    "quotient": lambda left, right: (left - _remainder(left, right)) // right,
    "neg": operator.neg,
    "abs": abs,
    "floor": math.floor,
    "ceil": math.ceil,
    "sqrt": math.sqrt,
    "power": math.pow,
    "lower": str.lower,
    "upper": str.upper,
    "length": len,
    "concat": lambda *parts: "".join(parts),
    "substr": _substr,
    "contains": operator.contains,
    "starts_with": str.startswith,
    "ends_with": str.endswith,
    "to_type": lambda value: value,
    "to_integer": lambda value: _inside(value, isinstance(value, str) or value == int(value)),
}
_WITH_VALUE: dict[str, Callable[..., Any]] = {
    "round": lambda places, value: rounded(value, places) if math.isfinite(value) else value,
    "ltrim": lambda characters, text: text.lstrip(characters),
    "rtrim": lambda characters, text: text.rstrip(characters),
    "replace": lambda pair, text: text.replace(*pair),
    "date_add": _date_add,
    "date_diff": _date_diff,
    "date_trunc": _date_trunc,
    "extract": lambda unit, moment: getattr(moment, unit),
    "at_timezone": lambda minutes, moment: moment + timedelta(minutes=minutes),
    "field": lambda name, members: members[name],
}


class Evaluator:
    def __init__(self, parameters: Mapping[str, Any], now: datetime) -> None:
        self._parameters = parameters
        self._now = now

    def __call__(self, node: Expr, row: Mapping[str, Any]) -> Any:
        if node.op == "col":
            return row.get(node.value)
        return cast(self._value(node, row), node.type)

    def _value(self, node: Expr, row: Mapping[str, Any]) -> Any:
        lazily = (self(argument, row) for argument in node.args)
        match node.op:
            case "lit" | "now":
                return node.value if node.op == "lit" else self._now
            case "param":
                return self._parameters[node.value]
            case "and" | "or":
                decides, first = node.op == "or", next(lazily)
                if first is decides or (second := next(lazily)) is decides:
                    return decides
                return None if None in (first, second) else not decides
            case "when":
                for condition, value in zip(node.args[::2], node.args[1::2], strict=False):
                    if self(condition, row):
                        return self(value, row)
                return self(node.args[-1], row) if len(node.args) % 2 else None
            case "coalesce":
                return next((value for value in lazily if value is not None), None)
        return self._strict(node, list(lazily))

    def _strict(self, node: Expr, args: list[Any]) -> Any:
        if node.op == "one_of":
            args = [item for arg in args for item in (arg if isinstance(arg, list) else [arg])]
        if node.op in (*_SIDE_BY_SIDE, "null_if", "null_safe_eq"):
            shared = signatures.meeting(node.args)
            args = [cast(value, types.widest(shared)) for value in args] if shared else args
        match node.op:
            case "is_null":
                return args[0] is None
            case "null_safe_eq":
                return rank(args[0]) == rank(args[1])
            case "null_if":
                return None if rank(args[0]) == rank(args[1]) else args[0]
            case "join_text":
                return node.value.join(part for part in args if part is not None)
            case "one_of" if len(args) == 1:
                return False
            case "to_type_or_null":
                try:
                    return cast(args[0], node.type)
                except FAILURES:
                    return None
        if any(value is None for value in args):
            return None
        if node.op in ("index", "element_at"):
            return _element(args[0], args[1], node)
        if node.op in _WITH_VALUE:
            return _WITH_VALUE[node.op](node.value, *args)
        return {**_SIDE_BY_SIDE, **_OVER_ARGUMENTS}[node.op](*args)
