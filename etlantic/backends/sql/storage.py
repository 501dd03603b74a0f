"""Tables in the engine's own database. Rows move inside it, by INSERT ... SELECT."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from etlantic.backends.sql import tables
from etlantic.backends.sql.database import POSTGRESQL, SQLITE, address
from etlantic.backends.sql.engine import SqlEngine
from etlantic.backends.sql.frames import SqlFrame
from etlantic.backends.sql.layouts import Layout, ModelLayout, converted_in_python
from etlantic.backends.sql.merge import merge
from etlantic.backends.sql.state import KEPT_COMMITS, Commit, StateTable
from etlantic.sdk import (
    Code,
    DatasetBinding,
    Engine,
    Frame,
    Receipt,
    Record,
    Schema,
    Scratch,
    Staging,
    Storage,
    Target,
    WriteIntent,
    WriteMode,
    fault,
    quoted,
)

MAX_NAME_BYTES = 63
"""PostgreSQL would cut a longer name short, and two tables could become one."""


class SqlTable(Storage):
    """A table by its name, or by a SQLAlchemy `Table` or mapped class that says how to create it.

    Names are exact: a dot is part of the name, and letter case counts.
    """

    write_modes = frozenset(WriteMode)
    keeps_state = True

    def __init__(self, table: Any, *, schema: str | None = None) -> None:
        definition = getattr(table, "__table__", table)
        if isinstance(definition, sa.Table):
            self._layout: Layout = ModelLayout(definition)
        elif isinstance(table, str) and table:
            self._layout = Layout(tables.named(table, schema))
        else:
            message = f"{table!r} is not a table's name, a SQLAlchemy Table or a mapped class."
            raise fault(Code.INVALID_ARGUMENT, message)
        self._table = self._layout.table

    @property
    def binding(self) -> DatasetBinding:
        return DatasetBinding("table", self._table.fullname)

    def exists(self, engine: Engine) -> bool:
        with _sql(engine).database.transaction() as connection:
            return tables.exists(connection, self._table)

    def read(
        self, engine: Engine, version: int | str | None = None, *, schema: Schema | None = None
    ) -> SqlFrame:
        """The rows as they are when the frame is computed: a database keeps no versions."""
        if not self.exists(engine):
            raise fault(Code.MISSING_SOURCE, f"There is no {self.binding}.")
        return _sql(engine).over(self._table)

    def fit(self, frame: SqlFrame) -> SqlFrame:
        """`frame` with the columns and types of the table's definition, if it has one."""
        return self._layout.fit(frame)

    def open(self, engine: Engine) -> Target:
        return _Target(_sql(engine), self._layout)


class _Target(Target):
    def __init__(self, engine: SqlEngine, layout: Layout) -> None:
        self._engine = engine
        self._layout = layout
        self._table = layout.table
        self._states = StateTable(self._table)
        self._failed = False
        with engine.database.transaction() as connection:
            self._seen = self._known = self._states.read(connection)
            self.records = [commit.record for commit in self._seen.commits]
            if tables.exists(connection, self._table):
                self.schema = layout.schema(engine)
                self._check_rows(connection)

    def write(self, frame: Frame, intent: WriteIntent, record: Record) -> None:
        frame, database = self._engine.frame(frame), self._engine.database
        if self._engine.dialect == POSTGRESQL:
            _check_lengths(self._table.name, self._table.schema or "", *frame.columns)
        if intent.mode is WriteMode.MERGE and (custom := converted_in_python(frame)):
            message = f"A merge cannot apply the Python type of {quoted(custom)}."
            raise fault(Code.UNSUPPORTED_WRITE, message)
        self._failed = True
        if not self._seen.version:
            with database.transaction(writes=True) as connection:
                self._states.prepare(connection)
        state = None
        with database.transaction(writes=True) as connection:
            if self._states.claim(connection, self._seen):
                fresh = not tables.exists(connection, self._table)
                rows = self._apply(connection, frame, intent, fresh)
                commit = Commit(record, rows, fresh or intent.mode is WriteMode.REPLACE)
                state = self._states.store(connection, self._seen, commit)
        self._known, self._failed = state or self._known, state is None

    def confirm(self, record: Record) -> Receipt | None:
        state = self._known
        if self._failed:
            with self._engine.database.transaction() as connection:
                state = self._states.read(connection, wait=True)
        for age, commit in enumerate(state.commits):
            if commit.record.attempt == record.attempt:
                return Receipt(state.version - age, commit.rows)
        if state.version - self._seen.version > KEPT_COMMITS:
            raise fault(Code.OUTCOME_UNKNOWN, "Too many later commits hide this one.")
        return None

    def _check_rows(self, connection: sa.Connection) -> None:
        """Compare the table with what the newest commit left, in case another writer changed it."""
        commits, then = self._seen.commits, self._seen.fingerprint
        now = self._states.fingerprint(connection) if then else ()
        self.undisturbed = bool(then) and now == then
        if now[:1] >= then[:1]:
            replaced = (age + 1 for age, commit in enumerate(commits) if commit.replaced)
            self.retained = next(replaced, len(commits))

    def _apply(
        self, connection: sa.Connection, frame: SqlFrame, intent: WriteIntent, fresh: bool
    ) -> int:
        layout = self._layout
        stored = self._engine.select(frame, [c for c in frame.columns if c != intent.delete_when])
        if fresh:
            layout.create(connection, stored)
        elif intent.evolve:
            layout.widen(connection, stored)
        if intent.mode is WriteMode.APPEND or (fresh and intent.mode is WriteMode.REPLACE):
            return layout.insert(connection, frame)
        # The query may read the target, even through a view, so its rows are fixed first.
        frame = layout.written(frame)
        staged = tables.scratch(columns=frame.columns)
        tables.create_as(connection, staged, frame.statement, "TEMPORARY")
        if intent.mode is WriteMode.MERGE:
            rows = merge(connection, self._table, staged, frame.schema, intent)
        else:
            held = layout.staged(frame, staged)
            layout.clear(connection, held)
            rows = layout.insert(connection, held)
        tables.drop(connection, staged)
        return rows


class SqlStaging(Staging):
    """Fixes rows in a short-lived ordinary table, which every connection of a pool can read."""

    def __init__(self, schema: str | None = None) -> None:
        self.schema = schema

    @contextmanager
    def hold(self, engine: Engine, frame: Frame) -> Iterator[Frame]:
        engine = _sql(engine)
        frame = engine.frame(frame)
        schema, database = None if engine.dialect == SQLITE else self.schema, engine.database
        place = f"{address(database.url)} {schema}"

        def drop(claim: Scratch) -> None:
            with database.transaction(writes=True) as connection:
                tables.drop(connection, tables.scratch(schema, id_=claim.id))
            claim.remove()

        for left in Scratch.abandoned_claims(place):
            drop(left)
        claim = Scratch.claim(place)
        table = tables.scratch(schema, id_=claim.id)
        try:
            with database.transaction(writes=True) as connection:
                tables.create_schema(connection, table.schema)
                kind = "UNLOGGED" if engine.dialect == POSTGRESQL else ""
                tables.create_as(connection, table, frame.statement, kind)
            try:
                yield replace(engine.over(table, frame.schema), origin=frame.origin)
            finally:
                drop(claim)
        finally:
            claim.abandon()  # If the table could not be dropped, the next run does so.


def _sql(engine: Engine) -> SqlEngine:
    if not isinstance(engine, SqlEngine):
        message = f"A table of the engine's database needs the sql engine, not {engine.name}."
        raise fault(Code.UNSUITABLE_TARGET, message)
    return engine


def _check_lengths(*names: str) -> None:
    for name in names:
        if len(name.encode()) > MAX_NAME_BYTES:
            message = f"The name '{name}' is longer than PostgreSQL's {MAX_NAME_BYTES} bytes."
            raise fault(Code.UNSUITABLE_TARGET, message)
