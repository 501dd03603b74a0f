"""The state table: one row per target, changed in the transaction that writes its rows."""

from __future__ import annotations

import json
from dataclasses import dataclass

import sqlalchemy as sa

from etlantic.backends.sql import tables
from etlantic.backends.sql.database import POSTGRESQL
from etlantic.sdk import Code, Record, fault

TABLE = "_etlantic_state"
FORMAT = "etlantic.sql-state/1"
KEPT_COMMITS = 20


@dataclass(frozen=True)
class Commit:
    record: Record
    rows: int
    replaced: bool


@dataclass(frozen=True)
class State:
    version: int = 0
    commits: tuple[Commit, ...] = ()
    """Newest first."""
    fingerprint: tuple[int, ...] = ()
    """Of the target after the newest commit, starting with its row count."""


class StateTable:
    def __init__(self, target: sa.TableClause) -> None:
        self._target = target
        self._table = sa.Table(
            TABLE,
            sa.MetaData(),
            sa.Column("target", sa.Text, primary_key=True),
            sa.Column("version", sa.BigInteger, nullable=False),
            sa.Column("format", sa.Text, nullable=False),
            sa.Column("state", sa.Text, nullable=False),
            schema=target.schema,
        )
        self._ours = self._table.c.target == target.name

    def read(self, connection: sa.Connection, *, wait: bool = False) -> State:
        """`wait` lets a transaction that is changing the state end first."""
        if not tables.exists(connection, self._table):
            return State()
        query = sa.select(self._table).where(self._ours)
        if wait and connection.dialect.name == POSTGRESQL:
            query = query.with_for_update(read=True)
        row = connection.execute(query).first()
        if row is None or not row.version:
            return State()
        if row.format != FORMAT:
            message = f"{self._table.fullname} holds '{row.format}'; this version reads '{FORMAT}'."
            raise fault(Code.UNREADABLE_DOCUMENT, message, "Upgrade sparkforge-etlantic.")
        stored = json.loads(row.state)
        commits = (
            Commit(record, commit["rows"], commit["replaced"])
            for commit in stored["commits"]
            if (record := Record.parse(commit["record"]))
        )
        return State(row.version, tuple(commits), tuple(stored["fingerprint"]))

    def prepare(self, connection: sa.Connection) -> None:
        """Make the target's row. First runs take turns, as IF NOT EXISTS is no guard in a race."""
        if connection.dialect.name == POSTGRESQL:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(TABLE))))
        tables.create_schema(connection, self._table.schema)
        if not tables.exists(connection, self._table):
            connection.execute(sa.schema.CreateTable(self._table))
        if not tables.count(connection, self._table, self._ours):
            blank = {"target": self._target.name, "version": 0, "format": FORMAT, "state": "{}"}
            connection.execute(self._table.insert().values(blank).inline())

    def claim(self, connection: sa.Connection, seen: State) -> bool:
        """Take the next version. A rival waits here, then finds no row to update."""
        unchanged = self._table.c.version == seen.version
        advance = self._table.update().where(self._ours, unchanged).values(version=seen.version + 1)
        return tables.change(connection, advance) == 1

    def store(self, connection: sa.Connection, seen: State, commit: Commit) -> State:
        commits = (commit, *seen.commits)[:KEPT_COMMITS]
        tracked = any(each.record.watermark or each.record.batch for each in commits)
        state = State(seen.version + 1, commits, self.fingerprint(connection) if tracked else ())
        listed = [{**vars(each), "record": each.record.to_json()} for each in commits]
        text = json.dumps({"commits": listed, "fingerprint": state.fingerprint})
        connection.execute(self._table.update().where(self._ours).values(state=text))
        return state

    def fingerprint(self, connection: sa.Connection) -> tuple[int, ...]:
        """The row count and, on PostgreSQL, the newest transaction that wrote a row."""
        measures: list[sa.ColumnElement[int]] = [sa.func.count()]
        if connection.dialect.name == POSTGRESQL:
            measures.append(sa.literal_column("coalesce(max(xmin::text::bigint), 0)"))
        return tuple(connection.execute(sa.select(*measures).select_from(self._target)).one())
