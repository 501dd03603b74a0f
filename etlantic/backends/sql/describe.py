"""Ask a database for the columns of a query or a table."""

from __future__ import annotations

from collections import Counter
from typing import Any

import sqlalchemy as sa

from etlantic.backends.sql import duck, types
from etlantic.backends.sql.database import DUCKDB, POSTGRESQL
from etlantic.backends.sql.frames import exact
from etlantic.sdk import Code, Schema, arrow, fault, quoted

STAR = sa.literal_column("*", sa.types.NULLTYPE)
_SQLITE_VALUES = {int: "bigint", float: "double", str: "string", bytes: "binary"}


def describe(connection: sa.Connection, source: sa.FromClause) -> Schema:
    blank = sa.select(STAR).select_from(source).where(sa.false())
    if connection.dialect.name == DUCKDB:
        return arrow.from_schema(duck.fetch_arrow(connection, blank).schema)
    with connection.execute(blank) as result:
        cursor: Any = result.cursor
        description = list(cursor.description)
    names = [column[0] for column in description]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        message = f"The query gives more than one column named {quoted(twice)}."
        raise fault(Code.NOT_A_FRAME, message, "Select one of them, or label them apart.")
    if connection.dialect.name == POSTGRESQL:
        return {column[0]: _postgres_type(connection, column) for column in description}
    return _sqlite_types(connection, source, names)


def declares(source: sa.FromClause, names: Schema | list[str]) -> bool:
    """Whether SQLAlchemy knows each column of `source`, as it does not for `SELECT *`."""
    return len(source.c) == len(names) and not any(c.name.endswith("*") for c in source.c)


def _postgres_type(connection: sa.Connection, column: Any) -> str:
    known = connection.info.setdefault("etlantic_types", {})
    oid, precision, scale = column[1], column[4], column[5]
    if oid not in known:
        known[oid] = connection.scalar(sa.text("SELECT format_type(:oid, NULL)"), {"oid": oid})
    digits = f"({precision},{scale or 0})" if known[oid] == "numeric" and precision else ""
    return types.to_neutral(known[oid] + digits, POSTGRESQL)


def _sqlite_types(connection: sa.Connection, source: sa.FromClause, names: list[str]) -> Schema:
    """SQLite tells no types with a result. Take the declared ones, or else look at a value."""
    dialect, found = connection.dialect, {}
    if isinstance(source, sa.TableClause):
        query = sa.text("SELECT name, type FROM pragma_table_info(:name, :schema)")
        declared = connection.execute(query, {"name": source.name, "schema": source.schema})
        found = {name: types.to_neutral(text, dialect.name) for name, text in declared if text}
    elif declares(source, names):
        found = {
            name: types.neutral_of(column.type, dialect)
            for name, column in zip(names, source.c, strict=True)
            if not isinstance(column.type, sa.types.NullType)
        }
    while unknown := [name for name in names if name not in found]:
        columns: list[Any] = [sa.column(exact(name)) for name in unknown]
        some = sa.select(*columns).select_from(source).where(columns[0].is_not(None)).limit(1)
        row = connection.execute(some).first()
        values = zip(unknown, row, strict=True) if row else ()
        found[unknown[0]] = "void"
        found |= {name: _SQLITE_VALUES[type(value)] for name, value in values if value is not None}
    return {name: found[name] for name in names}
