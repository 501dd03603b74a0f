"""Survey a table, then stream its rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa

from etlantic.sdk import Batches, Code, Engine, Frame, arrow, did_you_mean, fault, quoted
from etlantic.storage.postgres.columns import Column, read_columns
from etlantic.storage.postgres.connection import Server, Session

_BATCH_BYTES = 4 * 1024 * 1024


@dataclass(frozen=True)
class Selection:
    """A table as it is now, with the caller's columns and filter."""

    server: Server
    table: str
    every: Mapping[str, Column]
    names: Sequence[str]
    filters: str | None

    @classmethod
    def of(
        cls, server: Server, table: str, names: Sequence[str] | None, filters: str | None
    ) -> Selection:
        with server.connect() as session:
            every = read_columns(session, table)
        if not every:
            message = f"There is no table {table} in {server.address}."
            raise fault(Code.MISSING_SOURCE, message, "Names are matched in their exact case.")
        selection = cls(server, table, every, list(dict.fromkeys(names or every)), filters)
        for each in selection.names:
            selection.column(each)
        return selection

    def column(self, name: str) -> Column:
        if name not in self.every:
            message = f"{self.table} has no column '{name}'. It has {quoted(self.every)}."
            raise fault(Code.MISSING_COLUMN, message, did_you_mean(name, self.every))
        return self.every[name]

    def survey(self, session: Session, wanted: str, measures: Mapping[str, str]) -> dict[str, Any]:
        """Take `measures` over all rows. The same pass refuses wanted values that cannot leave."""
        checks = [
            (name, *each) for name in self.names for each in self.every[name].unstorable().items()
        ]
        listed = [f'{value} AS "{name}"' for name, value in measures.items()]
        listed += [
            f"count(*) FILTER (WHERE ({test}) AND ({wanted})) AS check_{index}"
            for index, (_, _, test) in enumerate(checks)
        ]
        found = session.row(f"SELECT {', '.join(listed)} {self._from('true')}") if listed else {}
        for index, (name, what, _) in enumerate(checks):
            if rows := found[f"check_{index}"]:
                message = f"In {rows:,} rows, '{name}' of {self.table} holds {what}."
                hint = "Leave the column or those rows out, or read a view that casts it to text."
                raise fault(Code.TYPE_NOT_HELD, message, hint)
        return found

    def frame(self, engine: Engine, wanted: str, rows: int | None = None) -> Frame:
        schema = {name: self.every[name].neutral for name in self.names}
        stream = partial(self._batches, wanted, rows is None)
        batches = Batches(arrow.to_schema(schema), stream, repeatable=False, rows=rows)
        if engine.is_frame(batches):
            return engine.accept(batches)
        return engine.from_arrow(pa.RecordBatchReader.from_batches(batches.schema, iter(batches)))

    def _batches(self, wanted: str, unchecked: bool) -> Iterator[pa.RecordBatch]:
        columns = [self.every[name] for name in self.names]
        listed = ", ".join(f"{column.selected} AS {column.sql}" for column in columns)
        with self.server.connect() as session, session.connection.cursor() as cursor:
            if unchecked:
                session.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
                self.survey(session, wanted, {})
            cursor.adbc_statement.set_options(
                **{"adbc.postgresql.batch_size_hint_bytes": _BATCH_BYTES}
            )
            session.call(lambda: cursor.execute(f"SELECT {listed} {self._from(wanted)}"))
            schema = {column.name: column.neutral for column in columns}
            yield from arrow.stream(cursor.fetch_record_batch(), schema)

    def _from(self, wanted: str) -> str:
        # The fragment is trusted configuration. Its own line lets it end in a comment.
        return f"FROM {self.table} WHERE ({wanted}) AND (\n{self.filters or 'true'}\n)"
