"""The portable functions, spelled as in PySpark: `from etlantic.transform import functions as F`.

Where a function takes a column, a string names one. Unless it says otherwise, null gives null.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

from etlantic.transform.column import (
    NATIVE_HINT,
    ColumnExpr,
    ColumnOrName,
    as_expr,
    call,
    flat,
    misuse,
    named,
    no_such_call,
    text,
    whole,
)


def _unary(op: str, value: object = None) -> Callable[[ColumnOrName], ColumnExpr]:
    return lambda col: call(op, named(col), value=value)


def _over_columns(op: str, *cols: object, value: object = None) -> ColumnExpr:
    return call(op, *map(named, flat(cols)), value=value)


def col(name: str) -> ColumnExpr:
    """A column: `"age"`, `"alias.age"` or `"struct.field"`."""
    return named(text(name, "A column's name"))


column = col


def lit(value: object) -> ColumnExpr:
    """None, a bool, a number, a Decimal, a string, a date or a datetime."""
    return ColumnExpr(as_expr(value))


def asc(col: ColumnOrName) -> ColumnExpr:
    return named(col).asc()


def desc(col: ColumnOrName) -> ColumnExpr:
    return named(col).desc()


asc_nulls_first, desc_nulls_last = asc, desc
asc_nulls_last = _unary("sort_key", (False, False))
desc_nulls_first = _unary("sort_key", (True, True))

# Conditions and nulls


def when(condition: ColumnExpr, value: object) -> ColumnExpr:
    """Continue with `.when()` and `.otherwise()`. A branch that is not taken cannot fail."""
    return call("when", condition, value)


def coalesce(*cols: ColumnOrName) -> ColumnExpr:
    return _over_columns("coalesce", *cols)


def nullif(col1: ColumnOrName, col2: ColumnOrName) -> ColumnExpr:
    return _over_columns("null_if", col1, col2)


def is_missing(col: ColumnOrName) -> ColumnExpr:
    """Always false: planning proves that each column is there, and a bad value fails the step."""
    return call("and", False, named(col).isNull())


ifnull = nvl = if_null = coalesce
null_if = nullif
isnull = is_null = _unary("is_null")
is_invalid = is_missing


def isnotnull(col: ColumnOrName) -> ColumnExpr:
    return named(col).isNotNull()


def least(*cols: ColumnOrName) -> ColumnExpr:
    """Null if any value is null."""
    return _over_columns("least", *cols)


def greatest(*cols: ColumnOrName) -> ColumnExpr:
    """Null if any value is null."""
    return _over_columns("greatest", *cols)


# Numbers

abs, floor, ceil, sqrt = map(_unary, ("abs", "floor", "ceil", "sqrt"))


def round(col: ColumnOrName, scale: int = 0) -> ColumnExpr:
    """Halves go away from zero."""
    return call("round", named(col), value=whole(scale, "The scale", -18, 18))


def pow(col1: ColumnOrName | float, col2: ColumnOrName | float) -> ColumnExpr:
    return _over_columns("power", col1, col2)


power = pow

# Strings

lower, upper, length = map(_unary, ("lower", "upper", "length"))


def concat(*cols: ColumnOrName) -> ColumnExpr:
    """Values that are not strings are cast to strings."""
    return call("concat", *(named(part).cast("string") for part in flat(cols)))


def concat_ws(sep: str, *cols: ColumnOrName) -> ColumnExpr:
    """Skips nulls; if all are null, gives the empty string."""
    parts = (named(part).cast("string") for part in flat(cols))
    return call("join_text", *parts, value=text(sep, "The separator"))


def substring(str: ColumnOrName, pos: int | ColumnExpr, len: int | ColumnExpr) -> ColumnExpr:
    """PySpark's: the first character is at 1."""
    return named(str).substr(pos, len)


def substr(
    col: ColumnOrName, start: int | ColumnExpr, length: int | ColumnExpr | None = None
) -> ColumnExpr:
    """DTCS's: the first character is at 0, and a negative start or length fails."""
    return call("substr", named(col), start, *(() if length is None else (length,)))


def replace(
    src: ColumnOrName, search: str | ColumnExpr, replace: str | ColumnExpr = ""
) -> ColumnExpr:
    """Replaces each occurrence of a fixed text, which is not a pattern."""
    pair = (_fixed(search, "The text to find"), _fixed(replace, "The replacement"))
    if not pair[0]:
        raise misuse("The text to find is empty.")
    return call("replace", named(src), value=pair)


def ltrim(col: ColumnOrName, trim: str | ColumnExpr = " ") -> ColumnExpr:
    return call("ltrim", named(col), value=_fixed(trim, "The characters to trim"))


def rtrim(col: ColumnOrName, trim: str | ColumnExpr = " ") -> ColumnExpr:
    return call("rtrim", named(col), value=_fixed(trim, "The characters to trim"))


def trim(col: ColumnOrName, trim: str | ColumnExpr = " ") -> ColumnExpr:
    """Removes spaces, or any of the given characters, from both ends."""
    return ltrim(rtrim(col, trim), trim)


def contains(left: ColumnOrName, right: object) -> ColumnExpr:
    return call("contains", named(left), right)


def startswith(str: ColumnOrName, prefix: object) -> ColumnExpr:
    return call("starts_with", named(str), prefix)


def endswith(str: ColumnOrName, suffix: object) -> ColumnExpr:
    return call("ends_with", named(str), suffix)


starts_with, ends_with = startswith, endswith

# Conversions

to_string = _unary("to_type", "string")
to_decimal = _unary("to_type", "double")
to_integer = _unary("to_integer", "bigint")
"""Unlike a cast, fails for a number that has a fraction."""


def try_cast(col: ColumnOrName, dataType: object) -> ColumnExpr:
    return named(col).try_cast(dataType)


def to_date(col: ColumnOrName, format: str = "yyyy-MM-dd") -> ColumnExpr:
    if format not in ("yyyy-MM-dd", "%Y-%m-%d"):
        raise misuse(f"Only ISO dates are portable, not the format {format!r}.", NATIVE_HINT)
    return named(col).cast("date")


def to_timestamp(col: ColumnOrName, format: None = None) -> ColumnExpr:
    """From ISO text. Text without an offset is in UTC."""
    if format is not None:
        raise misuse(f"Only ISO timestamps are portable, not the format {format!r}.", NATIVE_HINT)
    return named(col).cast("timestamp")


# Dates and times. The parts of a timestamp with a zone are those in UTC.

year, month, dayofmonth, hour, minute, second = (
    _unary("extract", part) for part in ("year", "month", "day", "hour", "minute", "second")
)
day = dayofmonth


def current_timestamp() -> ColumnExpr:
    """When the run started."""
    return call("now")


def current_date() -> ColumnExpr:
    return current_timestamp().cast("date")


def quarter(col: ColumnOrName) -> ColumnExpr:
    return call("quotient", call("add", month(col), 2), 3)


def dayofweek(col: ColumnOrName) -> ColumnExpr:
    """Sunday is 1 and Saturday is 7."""
    return call("add", call("mod", datediff(to_date(col), lit("0001-01-01")) + 1, 7), 1)


def dayofyear(col: ColumnOrName) -> ColumnExpr:
    return call("add", datediff(col, date_trunc("year", col)), 1)


def extract(field: str | ColumnExpr, source: ColumnOrName) -> ColumnExpr:
    return call("extract", named(source), value=_fixed(field, "The part").lower())


date_part = extract


def date_add(start: ColumnOrName, days: ColumnOrName | int, unit: str = "day") -> ColumnExpr:
    """Adding months or years stops at the end of a shorter month."""
    return _over_columns("date_add", start, days, value=text(unit, "The unit"))


def date_sub(start: ColumnOrName, days: ColumnOrName | int) -> ColumnExpr:
    return date_add(start, -days if isinstance(days, int) else -named(days))


def add_months(start: ColumnOrName, months: ColumnOrName | int) -> ColumnExpr:
    return date_add(start, months, "month")


def datediff(end: ColumnOrName, start: ColumnOrName, unit: str = "day") -> ColumnExpr:
    """Calendar days, months or years from `start` to `end`, or whole hours or minutes."""
    return _over_columns("date_diff", end, start, value=text(unit, "The unit"))


date_diff = datediff


def date_trunc(format: str, timestamp: ColumnOrName) -> ColumnExpr:
    """Keeps the type: a date stays a date."""
    unit = text(format, "The unit").lower()
    spelled = {"yyyy": "year", "yy": "year", "mon": "month", "mm": "month", "dd": "day"}
    return call("date_trunc", named(timestamp), value=spelled.get(unit, unit))


def trunc(date: ColumnOrName, format: str) -> ColumnExpr:
    return to_date(date_trunc(format, date))


def at_timezone(timestamp: ColumnOrName, offset: str) -> ColumnExpr:
    """What a clock at a fixed offset, such as "+02:00", reads at that instant."""
    offset = "+00:00" if text(offset, "The offset") in ("Z", "UTC") else offset
    if not re.fullmatch(r"[+-](0[0-9]|1[0-8]):[0-5][0-9]", offset):
        raise misuse(f"Only a fixed offset such as '+02:00' is portable, not {offset!r}.")
    minutes = int(offset[0] + "1") * (int(offset[1:3]) * 60 + int(offset[4:]))
    return call("at_timezone", named(timestamp), value=minutes)


# Lists, maps and structs


def element_at(col: ColumnOrName, extraction: object) -> ColumnExpr:
    """A list's element, from 0 or from -1 at the end, or a map's value. Null if absent."""
    return call("element_at", named(col), extraction)


# Aggregates ignore nulls. All but count_distinct also work over a window.

sum, avg, min, max, count_distinct = map(_unary, ("sum", "avg", "min", "max", "count_distinct"))
mean = average = avg
countDistinct = count_distinct


def count(col: ColumnOrName = "*") -> ColumnExpr:
    """`count("*")` counts rows; `count(column)` counts values that are not null."""
    every_row = isinstance(col, str) and col == "*"
    return call("count") if every_row else call("count_values", named(col))


def count_all() -> ColumnExpr:
    return count()


def count_if(col: ColumnOrName) -> ColumnExpr:
    return count(when(named(col), 1))


# Functions that need a window

first_value, last_value = map(_unary, ("first_value", "last_value"))
first, last = first_value, last_value


def row_number() -> ColumnExpr:
    return call("row_number")


def rank() -> ColumnExpr:
    return call("rank")


def dense_rank() -> ColumnExpr:
    return call("dense_rank")


def lag(col: ColumnOrName, offset: int = 1, default: object = None) -> ColumnExpr:
    return _shifted("lag", col, offset, default)


def lead(col: ColumnOrName, offset: int = 1, default: object = None) -> ColumnExpr:
    return _shifted("lead", col, offset, default)


def _shifted(op: str, col: ColumnOrName, offset: int, default: object) -> ColumnExpr:
    rest = () if default is None else (default,)
    return call(op, named(col), *rest, value=whole(offset, "The offset", least=0))


def _fixed(value: object, what: str) -> str:
    is_literal = isinstance(value, ColumnExpr) and as_expr(value).op == "lit"
    return text(as_expr(value).value if is_literal else value, what)


def expr(str: str) -> NoReturn:
    message = "SQL strings are not portable: each engine reads them in its own way."
    raise misuse(message, "Build the expression from F.col(), operators and functions.")


def udf(*arguments: object, **options: object) -> NoReturn:
    raise misuse("A Python function is not portable: no engine can compile it.", NATIVE_HINT)


if not TYPE_CHECKING:

    def __getattr__(name):
        raise no_such_call(f"F.{name} is not a portable function.", name, globals())
