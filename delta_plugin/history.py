"""History in a Delta table, one row a run."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from typing import Any

from delta_plugin.logbook import Logbook, Newest
from delta_plugin.names import TableName
from delta_plugin.storage import catalog_of
from etlantic import PipelineRunResult
from etlantic.sdk import Code, History, HistoryQuery, Schema, fault, needs_extra, schema

COLUMNS = {
    "run_id": "string",
    "pipeline": "string",
    "plan_id": "string",
    "intent": "string",
    "status": "string",
    "started_at": "timestamp",
    "finished_at": "timestamp",
    "result": "string",
}
"""`result` is the whole versioned document. The others repeat parts of it for queries."""


class DeltaHistory(History):
    """`table` is a name in the catalog of `session` or, without a session, a path or URL."""

    def __init__(
        self,
        table: str | os.PathLike[str],
        session: Any = None,
        *,
        storage_options: Mapping[str, str] | None = None,
    ) -> None:
        self._table = os.fspath(table)
        if session is None and "://" not in self._table:
            self._table = os.path.abspath(os.path.expanduser(self._table))
        self._name = None if session is None else TableName.parse(self._table)
        self._session = session
        self._options = storage_options

    def append(self, result: PipelineRunResult) -> None:
        logbook = self._logbook()
        self._check(logbook.ensure(COLUMNS))
        row = {name: getattr(result, name) for name in COLUMNS if name != "result"}
        logbook.append([row | {"result": result.to_json()}], COLUMNS)

    def scan(self, query: HistoryQuery) -> Iterator[PipelineRunResult]:
        logbook = self._logbook()
        if (stored := logbook.columns()) is None:
            return
        self._check(stored)
        asked = {"pipeline": query.pipeline, "run_id": query.run_id}
        equal = {name: value for name, value in asked.items() if value is not None}
        for row in logbook.read(Newest("started_at", equal, query.since, query.limit)):
            yield PipelineRunResult.from_json(row["result"])

    def _logbook(self) -> Logbook:
        if self._name:
            return catalog_of(self._session).logbook(self._name)
        with needs_extra("delta"):
            from delta_plugin.rs.logbook import RsLogbook

        return RsLogbook(self._table, self._options)

    def _check(self, stored: Schema) -> None:
        ours = {name: type_ for name, type_ in stored.items() if name in COLUMNS}
        if found := schema.differences(COLUMNS, ours):
            message = f"This is not a history table: {'; '.join(found)}."
            raise fault(Code.UNSUITABLE_TARGET, message, "Name a table that does not exist yet.")
