"""PostgreSQL's types and ours. A type with no exact counterpart travels as its text."""

from __future__ import annotations

import re
from dataclasses import dataclass

from etlantic.sdk import Code, fault
from etlantic.storage.postgres.connection import Session, name, text

_NEUTRAL = {
    "boolean": "boolean",
    "smallint": "smallint",
    "integer": "int",
    "bigint": "bigint",
    "real": "float",
    "double precision": "double",
    "text": "string",
    "bytea": "binary",
    "date": "date",
    "timestamp without time zone": "timestamp_ntz",
    "timestamp with time zone": "timestamp",
}
_DECLARED = {neutral: own for own, neutral in _NEUTRAL.items()} | {"tinyint": "smallint"}
_CALENDAR = "'0001-01-01' AND '9999-12-31 23:59:59.999999+00'"


@dataclass(frozen=True)
class Column:
    name: str
    declared: str
    """With its length or precision, a domain being replaced by what it is based on."""
    plain: str
    """Without them."""
    not_null: bool

    @property
    def sql(self) -> str:
        return name(self.name)

    @property
    def is_array(self) -> bool:
        return self.plain.endswith("[]")

    @property
    def element(self) -> str:
        """The neutral type of the column, or of its items."""
        digits = re.match(r"numeric\((\d+),(\d+)\)", self.declared)
        if digits and int(digits[2]) <= int(digits[1]) <= 38:
            return f"decimal({digits[1]},{digits[2]})"
        return _NEUTRAL.get(self.plain.removesuffix("[]"), "string")

    @property
    def neutral(self) -> str:
        return f"array<{self.element}>" if self.is_array else self.element

    @property
    def selected(self) -> str:
        """The expression that the driver reads without loss."""
        if self.plain.removesuffix("[]") in (*_NEUTRAL, "bpchar"):
            return f"{self.sql}::{self.plain}"
        suffix = "[]" if self.is_array else ""
        through = f"::numeric{suffix}" if self.plain.startswith("money") else ""
        return f"{self.sql}{through}::text{suffix}"

    def unstorable(self) -> dict[str, str]:
        """Conditions under which a value would change on its way out, by what is wrong with it."""
        tests = {}
        if self.element in ("date", "timestamp", "timestamp_ntz"):
            tests["a date that is infinite or outside the years 1 to 9999"] = (
                f"NOT BETWEEN {_CALENDAR}"
            )
        if self.element.startswith("decimal"):
            tests["NaN, which no decimal can hold"] = "= 'NaN'"
        if not self.is_array:
            return {what: f"{self.sql} {test}" for what, test in tests.items()}
        items = {
            w: f"EXISTS (SELECT FROM unnest({self.sql}) v WHERE v {t})" for w, t in tests.items()
        }
        odd = f"array_ndims({self.sql}) > 1 OR array_lower({self.sql}, 1) <> 1"
        return items | {"an array with several dimensions, or that does not start at 1": odd}


def read_columns(session: Session, table: str) -> dict[str, Column]:
    """Empty if there is no such table."""
    found = session.rows(f"""
        WITH RECURSIVE typed AS (
            SELECT attnum, attname, attnotnull, atttypid AS type, atttypmod AS modifier
            FROM pg_attribute
            WHERE attrelid = to_regclass({text(table)}) AND attnum > 0 AND NOT attisdropped
          UNION ALL
            SELECT attnum, attname, attnotnull, typbasetype, typtypmod
            FROM typed JOIN pg_type ON pg_type.oid = type AND typtype = 'd')
        SELECT attname::text AS name, format_type(type, modifier) AS declared,
               format_type(type, -1) AS plain, attnotnull AS not_null
        FROM typed JOIN pg_type ON pg_type.oid = type AND typtype <> 'd' ORDER BY attnum""")
    return {row["name"]: Column(**row) for row in found}


def declare(column: str, neutral: str) -> str:
    """The PostgreSQL type that holds every value of a neutral one."""
    items = re.fullmatch(r"array<([^<]*)>", neutral)
    element = items[1] if items else neutral
    own = (
        element.replace("decimal", "numeric")
        if element.startswith("decimal")
        else _DECLARED.get(element)
    )
    if own is None:
        message = f"PostgreSQL has no type for '{column}', which is {neutral}."
        raise fault(Code.TYPE_NOT_HELD, message, "Leave it out, or make it JSON text first.")
    return f"{own}[]" if items else own
