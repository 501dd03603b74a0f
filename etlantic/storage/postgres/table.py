"""A PostgreSQL table as an asset."""

from __future__ import annotations

import copy
import hashlib
import re
from collections.abc import Sequence
from urllib.parse import unquote

from etlantic.sdk import (
    Code,
    DatasetBinding,
    Engine,
    Frame,
    IncrementalStrategy,
    Schema,
    Settling,
    Slice,
    Target,
    Version,
    WatermarkState,
    WriteMode,
    fault,
)
from etlantic.storage.postgres.columns import read_columns
from etlantic.storage.postgres.connection import Server, name, text
from etlantic.storage.postgres.horizon import Lag, horizon
from etlantic.storage.postgres.increments import next_slice
from etlantic.storage.postgres.reading import Selection
from etlantic.storage.postgres.target import PostgresTarget

_PART = r'"((?:[^"]|"")+)"|([^.]+)'


class PostgresTable(Settling):
    """`table` is `name` or `schema.name`, in exact case; double quotes protect a dot.

    `filters` is SQL that is pasted into the query, so it must never come from an untrusted caller.
    `lag` keeps an incremental read a fixed way behind, for when open transactions cannot be seen.
    """

    write_modes = frozenset(WriteMode)
    keeps_state = True

    def __init__(
        self,
        url: str,
        table: str,
        *,
        columns: Sequence[str] | None = None,
        filters: str | None = None,
        lag: Lag = None,
    ) -> None:
        if not re.fullmatch(rf"(?:(?:{_PART})\.)?(?:{_PART})", table):
            raise fault(Code.INVALID_ARGUMENT, f"{table!r} is not a table's name or schema.name.")
        if not isinstance(filters, str | None) or isinstance(columns, str):
            message = "For PostgreSQL, filters= is a SQL fragment and columns= a list of names."
            raise fault(Code.INVALID_ARGUMENT, message)
        self._parts = [
            quoted.replace('""', '"') or plain for quoted, plain in re.findall(_PART, table)
        ]
        self._server = Server(url)
        self._table = ".".join(map(name, self._parts))
        self._columns, self._filters, self._lag = columns, filters, lag
        self._settled_by: str | None = None

    def __repr__(self) -> str:
        return f"PostgresTable({self.binding.location!r})"

    @property
    def binding(self) -> DatasetBinding:
        return DatasetBinding("postgres", f"{self._server.address} {'.'.join(self._parts)}")

    @property
    def origin(self) -> str:
        """Leaves out the host, which changes in a fail-over."""
        return hashlib.sha256(f"{self._parts[-1]} {self._filters}".encode()).hexdigest()[:16]

    def up_to_horizon(self, column: str) -> PostgresTable:
        settled = copy.copy(self)
        settled._settled_by = column
        return settled

    def exists(self, engine: Engine) -> bool:
        with self._server.connect() as session:
            return bool(read_columns(session, self._table))

    def read(
        self, engine: Engine, version: Version | None = None, *, schema: Schema | None = None
    ) -> Frame:
        rows, wanted = self._selection(), "true"
        if self._settled_by:
            column = rows.column(self._settled_by)
            with self._server.connect() as session:
                reached = horizon(session, self._table, column, self._lag)
            wanted = f"{column.sql} IS NULL" + (
                f" OR {column.sql} < {text(reached)}" if reached else ""
            )
        return rows.frame(engine, wanted)

    def outline(self, engine: Engine) -> Frame:
        return self._selection().frame(engine, "false", 0)

    def type_of(self, column: str) -> str:
        return self._selection().column(column).neutral

    def settled(
        self,
        engine: Engine,
        strategy: IncrementalStrategy,
        before: WatermarkState | None,
        merges: bool,
    ) -> Slice:
        return next_slice(
            engine, self._selection(), strategy, before, merges, self._lag, self.origin
        )

    def open(self, engine: Engine) -> Target:
        *schema, table = self._parts
        return PostgresTarget(engine, self._server, schema[0] if schema else None, table)

    def release(self) -> None:
        self._server.release()

    def _selection(self) -> Selection:
        return Selection.of(self._server, self._table, self._columns, self._filters)


def from_url(url: str) -> PostgresTable:
    """The asset written as `postgresql://host/database#schema.table`."""
    server, mark, table = url.rpartition("#")
    if not mark or "@" in table:
        raise fault(
            Code.INVALID_ARGUMENT, "A PostgreSQL URL needs its table, as in .../database#orders."
        )
    return PostgresTable(server, unquote(table))
