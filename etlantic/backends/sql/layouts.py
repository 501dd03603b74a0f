"""Who decides a table's columns: the rows written to it, or a SQLAlchemy definition."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from etlantic.backends.sql import natives, tables, types
from etlantic.backends.sql.columns import cast
from etlantic.backends.sql.composed import Composed
from etlantic.backends.sql.database import POSTGRESQL, SQLITE
from etlantic.backends.sql.engine import SqlEngine
from etlantic.backends.sql.frames import Column, SqlFrame
from etlantic.backends.sql.rows import BATCH_ROWS
from etlantic.sdk import Code, Schema, fault, quoted, schema

_ABSENT = sa.literal_column("NULL", sa.types.NULLTYPE)
"""Stands for a column that the rows lack, and that the table's default is to fill."""


class Layout:
    def __init__(self, table: sa.TableClause) -> None:
        self.table = table

    def schema(self, engine: SqlEngine) -> Schema:
        return engine.over(self.table).schema

    def fit(self, frame: SqlFrame) -> SqlFrame:
        return frame

    def written(self, frame: SqlFrame) -> SqlFrame:
        """Without the columns that are left to their defaults."""
        present = [name for name, column in frame.columns.items() if column is not _ABSENT]
        return frame.engine.select(frame, present)

    def staged(self, frame: SqlFrame, table: sa.TableClause) -> SqlFrame:
        """`frame`, read back from the table that its rows were copied to."""
        held = frame.engine.over(table, frame.schema)
        marked = converted_in_python(frame).items()
        kept = {name: sa.type_coerce(held.column(name), column.type) for name, column in marked}
        return replace(held, columns={**held.columns, **kept})

    def create(self, connection: sa.Connection, frame: SqlFrame) -> None:
        if connection.dialect.name == SQLITE or "void" in frame.schema.values():
            tables.create(connection, self.table, frame.schema)
        else:  # This keeps the types that have no neutral name, such as uuid and jsonb.
            tables.create_as(connection, self.table, frame.statement.where(sa.false()))

    def widen(self, connection: sa.Connection, frame: SqlFrame) -> None:
        stored = frame.engine.over(self.table).schema
        for name, type_ in frame.schema.items():
            if name not in stored:
                tables.add_column(connection, self.table, name, type_)

    def clear(self, connection: sa.Connection, frame: SqlFrame) -> None:
        """A table that still fits keeps its indexes, grants and views, and readers do not wait."""
        if list(self.schema(frame.engine).items()) == list(frame.schema.items()):
            connection.execute(self.table.delete())
        else:
            tables.drop(connection, self.table)
            self.create(connection, frame)

    def insert(self, connection: sa.Connection, frame: SqlFrame) -> int:
        target = tables.named(self.table.name, self.table.schema, frame.columns)
        insert = target.insert().from_select(list(target.c), frame.statement)
        return tables.change(connection, insert)


class ModelLayout(Layout):
    table: sa.Table

    def schema(self, engine: SqlEngine) -> Schema:
        return {c.name: types.neutral_of(c.type, engine.named_dialect) for c in self.table.c}

    def fit(self, frame: SqlFrame) -> SqlFrame:
        wanted, sources = self.schema(frame.engine), self._sources(frame)
        columns = {
            column.name: _converted(frame, sources[column.name], column, wanted[column.name])
            if column.name in sources
            else _ABSENT
            for column in self.table.c
        }
        return replace(frame, columns=columns, types=wanted)

    def create(self, connection: sa.Connection, frame: SqlFrame) -> None:
        self.table.create(connection, checkfirst=True)

    def clear(self, connection: sa.Connection, frame: SqlFrame) -> None:
        if not self._is_current(connection):
            tables.drop(connection, self.table)
            self.create(connection, frame)
        elif connection.dialect.name == POSTGRESQL and not self._is_referenced():
            connection.execute(Composed("TRUNCATE ", self.table, " RESTART IDENTITY"))
        else:
            connection.execute(self.table.delete())

    def insert(self, connection: sa.Connection, frame: SqlFrame) -> int:
        frame = self.written(frame)
        by_name = {column.name: column for column in self.table.c}
        targets = [by_name[name] for name in frame.columns]
        defaults = (column.default for name, column in by_name.items() if name not in frame.columns)
        calls = any(default is not None and default.is_callable for default in defaults)
        if not (calls or converted_in_python(frame)):
            insert = self.table.insert().from_select(targets, frame.statement)
            return tables.change(connection, insert)
        # A default such as uuid4, or a type that encrypts, is Python that each row must meet.
        typed: dict[str, Column] = {
            column.name: sa.type_coerce(frame.column(column.name), column.type)
            for column in targets
        }
        typed |= converted_in_python(frame)
        keys, rows = [column.key for column in targets], 0
        options = {"yield_per": BATCH_ROWS}
        for part in connection.execute(
            frame.selecting(typed), execution_options=options
        ).partitions():
            connection.execute(self.table.insert(), [dict(zip(keys, r, strict=True)) for r in part])
            rows += len(part)
        return rows

    def _sources(self, frame: SqlFrame) -> dict[str, str]:
        """Columns match by name. Unless the rows are entities, two left over match by position."""
        names = list(frame.columns)
        found = {
            column.name: name
            for column in self.table.c
            for name in (f"{self.table.name}_{column.name}", column.key, column.name)
            if name in frame.columns
        }
        if natives.entity_of(frame) is None:
            spare = set(names) - set(found.values())
            pairs = (
                zip(self.table.c, names, strict=False) if len(names) == len(self.table.c) else ()
            )
            found = {column.name: name for column, name in pairs if name in spare} | found
        if not found:
            message = f"The rows have {quoted(names)}, and {self.table.fullname} has none of those."
            raise fault(Code.SCHEMA_CHANGED, message, "Label the columns as the table names them.")
        return found

    def _is_current(self, connection: sa.Connection) -> bool:
        """Whether the stored table has the definition's columns, key and indexes."""
        if connection.dialect.name not in (POSTGRESQL, SQLITE):
            return False
        stored = sa.Table(self.table.name, sa.MetaData(), schema=self.table.schema)
        sa.inspect(connection).reflect_table(stored, None, resolve_fks=False)
        columns, constraints = _shape(self.table, connection.dialect)
        stored_columns, stored_constraints = _shape(stored, connection.dialect)
        return columns == stored_columns and constraints <= stored_constraints

    def _is_referenced(self) -> bool:
        keys = (key for table in self.table.metadata.tables.values() for key in table.foreign_keys)
        return any(key.references(self.table) for key in keys)


def converted_in_python(frame: SqlFrame) -> dict[str, Column]:
    """The columns that `fit` left in their own types, as the database cannot convert them."""
    return {name: each for name, each in frame.columns.items() if isinstance(each, sa.TypeCoerce)}


def _is_python(type_: sa.types.TypeEngine[Any]) -> bool:
    hooks = ("process_bind_param", "process_result_value", "bind_processor", "bind_expression")
    return isinstance(type_, sa.TypeDecorator) and any(
        getattr(type(type_), hook) is not getattr(sa.TypeDecorator, hook) for hook in hooks
    )


def _shape(table: sa.Table, dialect: sa.Dialect) -> tuple[list[object], set[object]]:
    def declared(column: sa.Column[Any]) -> str:
        text = column.type.compile(dialect)
        return "DOUBLE PRECISION" if text == "FLOAT" else text

    columns: list[object] = [(c.name, declared(c), c.primary_key, c.nullable) for c in table.c]
    unique: Any = (each for each in table.constraints if isinstance(each, sa.UniqueConstraint))
    defaults = (column.name for column in table.c if column.server_default is not None)
    indexes = (tuple(column.name for column in each.columns) for each in (*table.indexes, *unique))
    return columns, {*defaults, *indexes}


def _converted(frame: SqlFrame, name: str, target: sa.Column[Any], wanted: str) -> Column:
    column, present, dialect = frame.column(name), frame.type_of(name), frame.engine.dialect
    source = (frame.origin.columns if frame.origin else {}).get(name, column).type
    if _is_python(source) or _is_python(target.type):
        return sa.type_coerce(column, source)
    if dialect == SQLITE:
        differs = wanted in schema.TEMPORAL and present != wanted
        return sa.func.coalesce(cast(column, wanted, SQLITE), column) if differs else column
    if isinstance(target.type, sa.String) and not isinstance(target.type, sa.Enum):
        return sa.cast(column, sa.Text)  # A cast to VARCHAR(n) would cut a long value short.
    if isinstance(target.type, sa.Enum):
        column = sa.cast(column, sa.Text)
    return sa.cast(column, target.type)
