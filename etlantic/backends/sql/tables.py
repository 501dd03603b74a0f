"""The statements that make, fill and drop a table. Each runs in the caller's transaction."""

from __future__ import annotations

import uuid
from collections.abc import Collection, Iterable

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from etlantic.backends.sql import types
from etlantic.backends.sql.composed import Composed
from etlantic.backends.sql.database import DUCKDB, POSTGRESQL, SQLITE
from etlantic.backends.sql.frames import Column, exact
from etlantic.sdk import Schema


def named(name: str, schema: str | None = None, columns: Iterable[str] = ()) -> sa.TableClause:
    return sa.table(name, *(sa.column(exact(column)) for column in columns), schema=schema)


def scratch(
    schema: str | None = None, columns: Iterable[str] = (), id_: str | None = None
) -> sa.TableClause:
    return named(f"_etlantic_{id_ or uuid.uuid4().hex}", schema, columns)


def exists(connection: sa.Connection, table: sa.TableClause) -> bool:
    return connection.dialect.has_table(connection, table.name, table.schema)


def create_schema(connection: sa.Connection, schema: str | None) -> None:
    """PostgreSQL refuses even IF NOT EXISTS to a role that may not create schemas."""
    dialect = connection.dialect
    if schema is None or dialect.name == SQLITE:
        return
    if dialect.name == DUCKDB or not dialect.has_schema(connection, schema):
        connection.execute(sa.schema.CreateSchema(schema, if_not_exists=True))


def create(
    connection: sa.Connection, table: sa.TableClause, schema: Schema, kind: str = ""
) -> None:
    columns = ", ".join(_definition(connection, *column) for column in schema.items())
    connection.execute(Composed(f"CREATE {kind} TABLE ", table, f" ({columns})"))


def create_as(
    connection: sa.Connection, table: sa.TableClause, query: sa.SelectBase, kind: str = ""
) -> None:
    connection.execute(Composed(f"CREATE {kind} TABLE ", table, " AS ", query))


def add_column(connection: sa.Connection, table: sa.TableClause, name: str, type_: str) -> None:
    definition = _definition(connection, name, type_)
    connection.execute(Composed("ALTER TABLE ", table, f" ADD COLUMN {definition}"))


def drop(connection: sa.Connection, table: sa.TableClause) -> None:
    connection.execute(Composed("DROP TABLE IF EXISTS ", table))


def count(connection: sa.Connection, table: sa.FromClause, *conditions: Column) -> int:
    query = sa.select(sa.func.count()).select_from(table).where(*conditions)
    return connection.execute(query).scalar_one()


def change(connection: sa.Connection, statement: sa.UpdateBase) -> int:
    """Run an INSERT, UPDATE or DELETE, and say how many rows it changed."""
    result = connection.execute(statement, execution_options={"preserve_rowcount": True})
    if connection.dialect.name == SQLITE:  # Its driver does not count behind a WITH clause.
        return int(connection.execute(sa.select(sa.func.changes())).scalar_one())
    return result.rowcount


def same(left: Column, right: Column, dialect: str, kinds: Collection[str]) -> Column:
    """Equal, or both null. `kinds` are the types of the two."""
    if dialect != POSTGRESQL or len(kinds) > 1 or any("<" in kind for kind in kinds):
        return left.is_not_distinct_from(right)
    # PostgreSQL can hash this form, and would compare every pair of rows for the other.
    sides = [sa.cast(side, sa.Text) if "string" in kinds else side for side in (left, right)]
    return postgresql.array(sides[:1]).op("=", is_comparison=True)(postgresql.array(sides[1:]))


def _definition(connection: sa.Connection, name: str, type_: str) -> str:
    declared = types.declare(type_, connection.dialect.name).text
    return f"""\"{name.replace('"', '""')}" {declared}"""
