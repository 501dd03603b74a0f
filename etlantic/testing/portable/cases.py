"""Expressions that engines disagree on when left to themselves, and one of each function."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from etlantic.testing.portable.comparing import Table
from etlantic.transform import functions as F
from etlantic.transform.column import ColumnExpr, call

col, lit = F.col, F.lit
_ROW: dict[str, tuple[str, object]] = {
    "nothing": ("bigint", None),
    "no_text": ("string", None),
    "seven": ("bigint", 7),
    "zero": ("bigint", 0),
    "most": ("bigint", 2**63 - 1),
    "half": ("double", 2.5),
    "nan": ("double", float("nan")),
    "word": ("string", "héllo"),
    "sharp": ("string", "ß"),
    "day": ("date", date(2024, 1, 31)),
    "at": ("timestamp", datetime(2024, 3, 10, 7, 30, tzinfo=UTC)),
    "items": ("array<bigint>", [10, 20, 30]),
}
ONE_ROW = Table({name: type_ for name, (type_, _) in _ROW.items()}, [[v for _, v in _ROW.values()]])
nothing, no_text, seven, zero, most, half, nan, word, sharp, day, at, items = map(col, _ROW)

RULES: Mapping[str, tuple[ColumnExpr, Any]] = {
    "null == 2": (nothing == 2, None),
    "null + 2": (nothing + 2, None),
    "null > 2": (nothing > 2, None),
    "null and false": ((nothing > 2) & (seven < 0), False),
    "null in (2)": (nothing.isin(2), None),
    "-7 div 2": (call("quotient", -seven, 2), -3),
    "-7 / 2": (-seven / 2, -3.5),
    "-7 mod 2": (-seven % 2, -1),
    "null / 0": (nothing / zero, None),
    "round(2.5)": (F.round(half), 3.0),
    "round(-2.5)": (F.round(-half), -3.0),
    "round(2.676, 2)": (F.round(half + 0.176, 2), 2.68),
    "NaN is null": (nan.isNull(), False),
    "NaN == NaN": (nan == nan + 1, True),
    "NaN > 2.5": (nan > half, True),
    "substr": (F.substr(word, 1, 2), "él"),
    "substring": (F.substring(word, 1, 2), "hé"),
    "concat with null": (F.concat(word, no_text), None),
    "concat_ws with null": (F.concat_ws("-", word, no_text), "héllo"),
    "concat_ws of nulls": (F.concat_ws("-", no_text, no_text), ""),
    "upper": (F.upper(sharp), "SS"),
    "least with null": (F.least(seven, nothing), None),
    "2.7 to integer": ((half + 0.2).cast("int"), 2),
    "1.0 to string": ((half - 1.5).cast("string"), "1"),
    "false to string": ((seven < 0).cast("string"), "false"),
    "31 January plus a month": (F.add_months(day, 1), date(2024, 2, 29)),
    "hour of an instant": (F.hour(at), 7),
    "untaken branch": (F.when(zero != 0, seven / zero).otherwise(-1), -1.0),
    "untaken overflow": (F.when(most < 0, most + 1), None),
    "guarded by and": ((zero != 0) & (seven / zero > 1), False),
    "unneeded fallback": (F.coalesce(half, seven / zero), 2.5),
    "untaken, from a null": (F.when(seven.isNull(), 1 / F.coalesce(nothing, zero, lit(0))), None),
    "last element": (F.element_at(items, -1), 30),
    "no such element": (F.element_at(items, 3), None),
}
FAILURES: Mapping[str, tuple[ColumnExpr, str]] = {
    "x / 0": (seven / zero, "Division by zero"),
    "x / 0.0": (half / (half - 2.5), "Division by zero"),
    "7 mod 0": (seven % zero, "Division by zero"),
    "overflow of +": (most + seven, "64 bits"),
    "overflow of *": (most * 2, "64 bits"),
    "sqrt(-7)": (F.sqrt(-seven), "square root"),
    "negative substr": (F.substr(word, -seven), "negative"),
    "to_integer(2.5)": (F.to_integer(half), "fraction"),
    "'1.5' to integer": (half.cast("string").cast("int"), "cannot be converted"),
    "' 12 ' to integer": (F.concat(lit(" 1"), seven, lit(" ")).cast("int"), "cannot be converted"),
    "NaN to integer": (nan.cast("bigint"), "cannot be converted"),
    "index out of range": (items[3], "not in the list"),
}

MIXED = Table(
    {
        "id": "bigint", "n": "int", "x": "double", "money": "decimal(10,2)", "s": "string",
        "flag": "boolean", "d": "date", "clock": "timestamp_ntz", "at": "timestamp",
    },
    [
        (1, 7, 2.75, Decimal("19.95"), "  Straße ", True, date(2024, 2, 29),
         datetime(2024, 3, 10, 2, 30, 5, 120000), datetime(2024, 11, 3, 5, 30, 59, 1, UTC)),
        (2, -15, -0.125, Decimal("-0.50"), "ΟΔΟΣ İ ﬁ", False, date(1969, 12, 31),
         datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(1950, 1, 31, 0, 0, 0, 0, UTC)),
        (3, 0, 12345678.5, Decimal("0.00"), "", True, date(2023, 12, 31),
         datetime(2000, 1, 1), datetime(2023, 12, 31, 23, 59, 0, 0, UTC)),
        (4, *[None] * 8),
        (5, 7, 2.75, Decimal("2.50"), "a%_'\\b😀", False, date(2024, 3, 2),
         datetime(2024, 1, 31, 12), datetime(2024, 1, 31, 12, 0, 0, 0, UTC)),
    ],
)  # fmt: skip
id_, n, x, money, s, flag, d, clock, _ = map(col, MIXED.schema)
_TEXTS = (
    *("12", "+7", "-0", "1.5", "-2.505", " 12", "12\n", "1e3", ".5", "abc", "", "TRUE", "false"),
    *("9223372036854775807", "9223372036854775808", "3000000000", "2024-02-29", "2023-02-29"),
    *("2024-01-31 10:20:30", "2024-01-31T10:20:30.5", "2024-01-31T23:20:30-05:30"),
    *("2024-01-31T10:20:30Z", "2024-01-31 25:00:00", None),
)
TEXTS = Table({"id": "bigint", "s": "string"}, list(enumerate(_TEXTS)))
NESTED = Table(
    {
        "id": "bigint",
        "items": "array<bigint>",
        "tags": "map<string,bigint>",
        "meta": "struct<label:string,size:bigint>",
    },
    [
        (0, [10, None], [("a", 1)], {"label": "ok", "size": 2}),
        (1, [], [("b", None)], {"label": None, "size": 3}),
        (-2, [1, 2, 3], [], None),
        (3, None, None, None),
    ],
)
_TYPES = ("int", "bigint", "double", "decimal(12,2)", "boolean")
_UNITS = ("year", "month", "day", "hour", "minute")

FUNCTIONS: Mapping[str, tuple[Table, Mapping[str, ColumnExpr]]] = {
    "conditions": (MIXED, {
        "& | ~": (flag & (n > 0)) | ~(x <= 0), "eqNullSafe": n.eqNullSafe(None) | s.eqNullSafe(""),
        "isin": n.isin(7, 8) & s.isin("", "x") | d.isin("2024-02-29") | money.isin(2.5),
        "between": money.between(0, 19.95), "when": F.when(flag, n).when(n < 0, x),
        "coalesce": F.coalesce(money, n, lit(1)), "nullif": F.nullif(n, lit(7)),
        "least": F.least(n, x, money), "greatest": F.greatest(s, lit("B")),
        "isNull": s.isNull() | F.is_missing(s), "lit": F.coalesce(d, lit(date(2020, 1, 1))),
        "< of text": s < "B", "< of instants": at < datetime(2024, 1, 31, 12, 0, 1, tzinfo=UTC),
    }),
    "numbers": (MIXED, {
        "+ - *": (n + id_) * n - id_ * -x, "/": money / id_, "%": n % id_,
        "% of decimals": money % 3,
        "decimal arithmetic": money * (1 - money) + n - -money, "abs": F.abs(n) + F.abs(money),
        "wide decimals": -(money.cast("decimal(38,9)") + Decimal("1e-9")),
        "round": F.round(x, 1), "round of decimals": F.round(money, 1) + F.round(money),
        "round to tens": F.round(n, -1) + F.round(x, -2), "floor": F.floor(x) + F.floor(money),
        "ceil": F.ceil(x) + F.ceil(money), "sqrt": F.sqrt(id_),
        "pow": F.pow(x, 2) + F.pow(id_, 0.5),
    }),
    "float remainder": (MIXED, {"% of floats": x % 0.5}),
    "strings": (MIXED, {
        "lower": F.lower(s), "upper": F.upper(s), "length": F.length(s), "trim": F.trim(s),
        "ltrim": F.ltrim(s, " Sa"), "rtrim": F.rtrim(s, "😀b\\"), "concat": F.concat(s, n),
        "concat_ws": F.concat_ws("%", s, flag, d), "substr": F.substr(s, id_),
        "substring": F.substring(s, -3, 2), "replace": F.replace(s, "%_", "$1\\"),
        "contains": s.contains("%_") | s.contains(F.upper(s)), "startswith": s.startswith("a%"),
        "endswith": s.endswith(" "),
        "nested checks": F.greatest(F.least(id_ + 1, n * id_) - 1, id_),
    }),
    "casts": (MIXED, {
        **{f"cast {c} to string": col(c).cast("string") for c in MIXED.schema},
        **{f"cast {c} to {t}": col(c).cast(t) for c in ("n", "money", "flag") for t in _TYPES},
        **{f"cast x to {t}": x.cast(t) for t in ("int", "decimal(20,4)", "float")},
        **{f"try_cast {c}": col(c).try_cast("decimal(2,1)") for c in ("n", "money", "x")},
        **{f"cast {c} to {t}": col(c).cast(t) for c in ("d", "clock", "at")
           for t in ("date", "timestamp", "timestamp_ntz")},
    }),
    "parsing": (TEXTS, {
        f"try_cast text to {t}": s.try_cast(t)
        for t in (*_TYPES, "date", "timestamp", "timestamp_ntz")
    }),
    "dates": (MIXED, {
        "year": F.year(d), "quarter": F.quarter(d), "month": F.month(at), "day": F.day(at),
        "dayofweek": F.dayofweek(d), "dayofyear": F.dayofyear(d), "hour": F.hour(clock),
        "minute": F.minute(at), "second": F.second(clock), "date_sub": F.date_sub(d, n),
        "add_months": F.add_months(d, n), "at_timezone": F.at_timezone(at, "-05:30"),
        "current_date": F.current_date(), "current_timestamp": F.current_timestamp(),
        **{f"date_add {u}": F.date_add(at if u < "i" else clock, n, u) for u in _UNITS},
        **{f"datediff {u}": F.datediff(clock, d, u) for u in _UNITS},
        **{f"date_trunc {u}": F.date_trunc(u, at) for u in _UNITS},
    }),
    "lists": (Table({"id": "bigint", "items": "array<bigint>"}, [row[:2] for row in NESTED.rows]), {
        "element_at of a list": F.element_at("items", id_), "list[i]": F.when(id_ != 1, items[1]),
    }),
    "maps and structs": (NESTED, {
        "element_at of a map": F.element_at("tags", "a"),
        "map[key]": F.when(id_ == 1, col("tags")["b"]),
        "struct field": F.concat("meta.label", col("meta")["size"]),
    }),
}  # fmt: skip
