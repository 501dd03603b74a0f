"""How types relate: which a literal has, which two can meet, and which fits where."""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal
from functools import cache

from etlantic.schema import FLOATS, INTEGERS, TEMPORAL, is_numeric

VOID = "void"
"""The type of a bare null, which meets any other."""
MAX_DIGITS = 38
INTEGER_DIGITS = {"tinyint": 3, "smallint": 5, "int": 10, "bigint": 19}
INTEGER_BITS = {"tinyint": 8, "smallint": 16, "int": 32, "bigint": 64}
SIMPLE = (*INTEGERS, *FLOATS, *TEMPORAL, "string", "boolean")

_SPELLINGS: dict[object, str] = {
    int: "bigint",
    float: "double",
    str: "string",
    bool: "boolean",
    date: "date",
    datetime: "timestamp",
    "long": "bigint",
    "integer": "int",
    "short": "smallint",
    "byte": "tinyint",
    "bool": "boolean",
    "decimal": "decimal(10,0)",
}
_DECIMAL = re.compile(r"decimal\((\d+),(\d+)\)")


def parse(spelling: object) -> str | None:
    """The type that a cast names: by text, by a Python class or by a PySpark type."""
    if hasattr(spelling, "simpleString") and not isinstance(spelling, type):
        spelling = spelling.simpleString()
    if isinstance(spelling, str):
        spelling = spelling.lower().replace(" ", "")
    name = _SPELLINGS.get(spelling, str(spelling)) if isinstance(spelling, str | type) else ""
    if found := _DECIMAL.fullmatch(name):
        precision, scale = map(int, found.groups())
        return decimal(precision, scale) if max(scale, 1) <= precision <= MAX_DIGITS else None
    return name if name in SIMPLE else None


def decimal(precision: int, scale: int) -> str:
    return f"decimal({min(max(precision, 1), MAX_DIGITS)},{scale})"


def is_decimal(type_: str) -> bool:
    return type_.startswith("decimal")


def is_nested(type_: str) -> bool:
    return "<" in type_


def digits(type_: str) -> tuple[int, int]:
    """How many digits an exact number has before and after the point."""
    if found := _DECIMAL.fullmatch(type_):
        precision, scale = map(int, found.groups())
        return precision - scale, scale
    return INTEGER_DIGITS.get(type_, 1), 0


def limits(type_: str) -> tuple[int, int]:
    """The least and the greatest value of an integer type."""
    half: int = 2 ** (INTEGER_BITS[type_] - 1)
    return -half, half - 1


def of_value(value: object) -> str | None:
    """None for a value that a plan cannot hold."""
    match value:
        case None:
            return VOID
        case bool():
            return "boolean"
        case int():
            return "bigint" if -(2**63) <= value < 2**63 else None
        case float():
            return "double"
        case str():
            return "string"
        case Decimal() if value.is_finite():
            scale = max(-int(value.as_tuple().exponent), 0)
            precision = max(value.adjusted() + 1, 0) + scale
            return decimal(precision, scale) if precision <= MAX_DIGITS else None
        case datetime():
            return "timestamp_ntz" if value.tzinfo is None else "timestamp"
        case date():
            return "date"
    return None


def widest(type_: str) -> str:
    """Arithmetic is done on 64 bits, whatever the width of a column."""
    return "bigint" if type_ in (*INTEGERS, VOID) else "double" if type_ in FLOATS else type_


def common(types: Iterable[str]) -> str | None:
    """The type that holds the values of all of these, if there is one."""
    found: str | None = VOID
    for type_ in types:
        found = _meet(found, type_)
    return found


def _meet(first: str | None, second: str) -> str | None:
    if first is None or first == second or second == VOID:
        return first
    if first == VOID:
        return second
    pair = {first, second}
    if pair in ({"date", "timestamp"}, {"date", "timestamp_ntz"}):
        return max(pair, key=TEMPORAL.index)
    if not all(map(is_numeric, pair)):
        return None
    if pair & set(FLOATS):
        return "double"
    if pair <= set(INTEGERS):
        return max(pair, key=INTEGERS.index)
    whole, scale = map(max, zip(digits(first), digits(second), strict=True))
    return decimal(whole + scale, scale)


@cache
def parts(type_: str) -> tuple[str, ...]:
    """What stands between the angle brackets of an array, a map or a struct."""
    found, depth, inner = [""], 0, type_[type_.index("<") + 1 : -1]
    for character in inner:
        depth += (character in "<(") - (character in ">)")
        if character == "," and not depth:
            found.append("")
        else:
            found[-1] += character
    return tuple(part.strip() for part in found if part)


def members(struct: str) -> dict[str, str]:
    pairs = (part.partition(":") for part in parts(struct))
    return {name.strip("`"): type_ for name, _, type_ in pairs}
