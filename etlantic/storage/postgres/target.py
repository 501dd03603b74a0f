"""One write: rows and state in one transaction."""

from __future__ import annotations

from dataclasses import dataclass

import pyarrow as pa

from etlantic.sdk import (
    Code,
    Engine,
    Frame,
    Receipt,
    Record,
    Target,
    WriteIntent,
    arrow,
    fault,
    interruptibly,
)
from etlantic.storage.postgres.columns import read_columns
from etlantic.storage.postgres.connection import Server, Session, name, text
from etlantic.storage.postgres.loading import Loader

STATE_TABLE = "_etlantic_commits"
FORMAT = "etlantic.postgres-commit/1"
_KEPT = 20


@dataclass(frozen=True)
class _Commit:
    sequence: int
    record: Record | None
    rows: int
    oid: int
    """Of the table. One made anew under the same name has another."""
    left_rows: bool
    replaced: bool


class PostgresTarget(Target):
    typed = False  # Loading converts what it can without loss, and refuses the rest by name.

    def __init__(self, engine: Engine, server: Server, schema: str | None, table: str) -> None:
        self._engine = engine
        self._server = server
        with server.connect() as session:
            self._parts = (schema or _schema_of(session, table), table)
            self._table = ".".join(map(name, self._parts))
            self._state = f"{name(self._parts[0])}.{STATE_TABLE}"
            session.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            columns, commits = read_columns(session, self._table), self._commits(session)
            oid, has_rows = self._facts(session) if columns else (0, False)
        self.schema = {each: column.neutral for each, column in columns.items()} or None
        self._sequence = commits[0].sequence if commits else 0
        self.records = [commit.record for commit in commits if commit.record]
        if commits and commits[0].oid == oid and (has_rows or not commits[0].left_rows):
            ends = (index + 1 for index, commit in enumerate(commits) if commit.replaced)
            self.retained = next(ends, len(commits))

    def write(self, frame: Frame, intent: WriteIntent, record: Record) -> None:
        incoming = arrow.cancellable(self._engine.to_arrow(frame), self.cancellation)
        interruptibly(lambda: self._write(incoming, intent, record))

    def _write(self, incoming: pa.RecordBatchReader, intent: WriteIntent, record: Record) -> None:
        with self._server.connect() as session, self.cancellation.calling(session.cancel):
            self._prepare(session)
            session.run("BEGIN ISOLATION LEVEL READ COMMITTED")
            self._lock(session)
            if any(commit.sequence != self._sequence for commit in self._commits(session)[:1]):
                return  # A rival has written since our state was read.
            session.run("SET LOCAL TimeZone = 'UTC'")
            rows = Loader(session, self._parts, intent).load(incoming)
            oid, has_rows = self._facts(session)
            facts = (
                self._sequence + 1,
                FORMAT,
                record.to_json(),
                rows,
                oid,
                has_rows,
                intent.mode == "replace",
            )
            values = ", ".join(map(text, (self._parts[1], *facts)))
            session.run(f"INSERT INTO {self._state} VALUES ({values})")
            old = f"sequence <= {self._sequence - _KEPT}"
            session.run(f"DELETE FROM {self._state} WHERE {self._ours} AND {old}")
            session.run("COMMIT")

    def confirm(self, record: Record) -> Receipt | None:
        with self._server.connect() as session:
            self._lock(session)  # A commit whose reply was lost may still be under way.
            commits = self._commits(session)
        ours = (each for each in commits if each.record and each.record.attempt == record.attempt)
        return next((Receipt(None, commit.rows) for commit in ours), None)

    @property
    def _ours(self) -> str:
        return f"target = {text(self._parts[1])}"

    def _lock(self, session: Session, what: str | None = None) -> None:
        key = f"hashtext('etlantic'), hashtext({text(what or self._table)})"
        session.run(f"SELECT pg_advisory_xact_lock({key})")

    def _prepare(self, session: Session) -> None:
        if _exists(session, self._state):
            return
        session.run("BEGIN")
        self._lock(session, self._state)  # IF NOT EXISTS is no guard in a race.
        if session.value(f"SELECT to_regnamespace({text(name(self._parts[0]))}) IS NULL"):
            session.run(f"CREATE SCHEMA IF NOT EXISTS {name(self._parts[0])}")
        session.run(f"""
            CREATE TABLE IF NOT EXISTS {self._state} (
                target text, sequence bigint, format text, record text, rows bigint, oid bigint,
                left_rows boolean, replaced boolean, PRIMARY KEY (target, sequence))""")
        session.run("COMMIT")

    def _commits(self, session: Session) -> list[_Commit]:
        if not _exists(session, self._state):
            return []
        found = session.rows(
            f"SELECT * FROM {self._state} WHERE {self._ours} ORDER BY sequence DESC"
        )
        for row in found:
            if row.pop("format") != FORMAT:
                message = f"{self._state} holds another format than '{FORMAT}'."
                raise fault(Code.UNREADABLE_DOCUMENT, message, "Upgrade sparkforge-etlantic.")
            del row["target"]
            row["record"] = Record.parse(row["record"])
        return [_Commit(**row) for row in found]

    def _facts(self, session: Session) -> tuple[int, bool]:
        oid, filled = (
            f"{text(self._table)}::regclass::oid::bigint",
            f"EXISTS (SELECT FROM {self._table})",
        )
        found = session.row(f"SELECT {oid} AS oid, {filled} AS filled")
        return found["oid"], found["filled"]


def _exists(session: Session, table: str) -> bool:
    return bool(session.value(f"SELECT to_regclass({text(table)}) IS NOT NULL"))


def _schema_of(session: Session, table: str) -> str:
    """Where the search path finds the table, or would create it."""
    found = f"""SELECT nspname::text FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
        WHERE pg_class.oid = to_regclass({text(name(table))})"""
    return str(session.value(f"SELECT coalesce(({found}), current_schema()::text, 'public')"))
