"""Neutral types as each database declares them, and back."""

from __future__ import annotations

import re
from typing import Any

import sqlalchemy as sa

from etlantic.backends.sql.database import DUCKDB, POSTGRESQL, SQLITE
from etlantic.sdk import Code, arrow, fault

UNBOUNDED_DECIMAL = "decimal(38,18)"

_NEUTRAL = {
    "boolean": "boolean",
    "tinyint": "tinyint",
    "smallint": "smallint",
    "int": "int",
    "integer": "int",
    "bigint": "bigint",
    "real": "float",
    "float4": "float",
    "float": "double",
    "double": "double",
    "double precision": "double",
    "bytea": "binary",
    "blob": "binary",
    "date": "date",
    "time": "time",
    "time without time zone": "time",
    "datetime": "timestamp_ntz",
    "timestamp": "timestamp_ntz",
    "timestamp without time zone": "timestamp_ntz",
    "timestamptz": "timestamp",
    "timestamp with time zone": "timestamp",
    "interval": "interval day to second",
    "null": "void",
}
_DECLARED = {
    "void": "TEXT",
    "string": "TEXT",
    "float": "FLOAT4",
    "double": "DOUBLE PRECISION",
    "binary": "BLOB",
    "timestamp": "TIMESTAMPTZ",
    "timestamp_ntz": "TIMESTAMP",
    "interval day to second": "INTERVAL",
}
_EXCEPTIONS = {POSTGRESQL: {"tinyint": "SMALLINT", "binary": "BYTEA"}}
_SQLITE_CONVERTERS: dict[str, sa.types.TypeEngine[Any]] = {
    "boolean": sa.Boolean(),
    "date": sa.Date(),
    "time": sa.Time(),
    "timestamp": sa.DateTime(),
    "timestamp_ntz": sa.DateTime(),
}


class Declared(sa.types.UserDefinedType[Any]):
    """A type by its name in the database. Values pass through as the driver gives them."""

    cache_ok = True

    def __init__(self, text: str) -> None:
        self.text = text

    def get_col_spec(self, **options: Any) -> str:
        return self.text


def to_neutral(declared: str, dialect: str) -> str:
    """Whatever has no neutral type of its own, such as a UUID, JSON or an enum, is text."""
    text = declared.lower()
    if text.endswith("[]"):
        return f"array<{to_neutral(text[:-2], dialect)}>"
    name = re.sub(r"\s*\(.*\)", "", text)
    if name in ("numeric", "decimal"):
        digits = [*map(int, re.findall(r"\d+", text)), 0]
        return f"decimal({digits[0]},{digits[1]})" if 0 < digits[0] <= 38 else UNBOUNDED_DECIMAL
    if dialect == SQLITE and name in ("integer", "real"):
        return "bigint" if name == "integer" else "double"
    return _NEUTRAL.get(name, "string")


def neutral_of(type_: sa.types.TypeEngine[Any], dialect: sa.Dialect) -> str:
    return to_neutral(type_.compile(dialect), dialect.name)


def declare(type_: str, dialect: str) -> Declared:
    if type_.startswith("array<") and dialect != SQLITE:
        return Declared(f"{declare(type_[6:-1], dialect).text}[]")
    if "<" in type_:
        if dialect != DUCKDB:
            raise fault(Code.UNSUPPORTED_TYPE, f"{dialect} has no type for {type_}.")
        import duckdb

        blank = arrow.to_schema({"value": type_}).empty_table()
        return Declared(str(duckdb.from_arrow(blank).types[0]))
    arrow.to_type(type_)  # Refuses anything but a type's name, which then goes into SQL.
    return Declared(_EXCEPTIONS.get(dialect, {}).get(type_) or _DECLARED.get(type_, type_.upper()))


def converter(type_: str, dialect: str) -> sa.types.TypeEngine[Any]:
    """The type that turns the driver's values into Python's, and back."""
    if dialect == SQLITE and type_ in _SQLITE_CONVERTERS:
        return _SQLITE_CONVERTERS[type_]
    if dialect == SQLITE and type_.startswith("decimal"):
        return sa.Numeric(*map(int, re.findall(r"\d+", type_)))  # type: ignore[call-overload,no-any-return]
    return Declared(type_)


def operand(type_: str) -> sa.types.TypeEngine[Any]:
    """The type that gives a column the operators which a SQLAlchemy user expects of it."""
    kinds: dict[str, sa.types.TypeEngine[Any]] = {
        "string": sa.Text(),
        **dict.fromkeys(("tinyint", "smallint", "int"), sa.Integer()),
        "bigint": sa.BigInteger(),
        **dict.fromkeys(("float", "double"), sa.Double()),
        **_SQLITE_CONVERTERS,
        "timestamp": sa.DateTime(timezone=True),
    }
    return sa.Numeric() if type_.startswith("decimal") else kinds.get(type_, sa.types.NULLTYPE)
