"""The log table in a Spark catalog."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any

from delta_plugin import CatalogTable, Maintenance, Newest
from etlantic import WriteIntent
from etlantic.sdk import Record, redact
from sparkforge_compat.spark import catalog_for, is_sparkless, name_in
from sparkforge_compat.writer.cells import cells, fitting
from sparkforge_compat.writer.models import COLUMNS, WriteMode, WriterConfig
from sparkforge_compat.writer.runs import Row

_MERGE_KEYS = ("run_id", "phase", "step_name")
_COUNTERS = 8
_DETAILS = {
    "id": "id",
    "location": "location",
    "numFiles": "files",
    "sizeInBytes": "bytes",
    "properties": "properties",
}


class LogTable:
    def __init__(self, spark: Any, config: WriterConfig) -> None:
        self.name = name_in(spark, f"{config.table_schema}.{config.table_name}")
        self._spark = spark
        self._catalog = catalog_for(spark)
        self._config = config

    def write(self, rows: Sequence[Row], mode: WriteMode) -> int:
        """One commit, after every value is checked. Gives the number of rows written."""
        if mode is WriteMode.OVERWRITE:
            return self._replace(cells(rows, COLUMNS))
        logbook = self._catalog.logbook(self.name)
        stored = logbook.columns()
        evolve = self._config.enable_schema_evolution
        columns = fitting(stored or COLUMNS, str(self.name), evolve=evolve)
        values = cells(rows, columns)
        if stored is None:
            logbook.create(columns, self._config.partition_columns or ())
        elif mode is WriteMode.IGNORE:
            return 0
        if mode is WriteMode.MERGE:
            values = list({tuple(row[key] for key in _MERGE_KEYS): row for row in values}.values())
        if values and stored and mode is WriteMode.MERGE:
            self._commit(values, columns, WriteIntent.merge(_MERGE_KEYS, evolve=True))
        elif values:
            logbook.append(values, columns)
        return len(values)

    def read(self, since: datetime | None = None, **equal: str) -> list[dict[str, Any]]:
        """Oldest first. No table is no rows."""
        logbook = self._catalog.logbook(self.name)
        if (stored := logbook.columns()) is None:
            return []
        fitting(stored, str(self.name), evolve=True)
        rows = logbook.read(Newest("run_started_at", equal, since))
        return [dict.fromkeys(COLUMNS) | row for row in reversed(rows)]

    def counts(self, tables: Set[str], warn: Callable[[str], None]) -> Mapping[str, int | None]:
        """The rows now in each table, or None if it cannot be read. They are counted at once."""

        def count(table: str) -> int | None:
            try:
                rows: int | None = self._catalog.count(name_in(self._spark, table))
            except Exception as error:  # noqa: BLE001 - reported, and the total is left null
                warn(redact(f"{table} could not be counted for table_total_rows: {error}"))
                return None
            return rows

        if is_sparkless(self._spark):  # It works on one thread only.
            return {table: count(table) for table in tables}
        with ThreadPoolExecutor(_COUNTERS) as pool:
            return dict(zip(tables, pool.map(count, tables), strict=True))

    def describe(self) -> dict[str, Any]:
        if (table := self.maintenance) is None:
            return {"row_count": self._catalog.read(self.name).count(), "details": []}
        commits, detail = table.history(), table.detail()
        details = {
            "format": "delta",
            "name": str(self.name),
            **{theirs: getattr(detail, ours) for theirs, ours in _DETAILS.items()},
            "partitionColumns": list(detail.partition_by),
        }
        modified = commits[0].timestamp.astimezone().replace(tzinfo=None)
        return {
            "row_count": self._catalog.count(self.name),
            "details": [details | {"lastModified": modified}],
            "history_count": len(commits),
            "last_modified": modified,
        }

    @property
    def maintenance(self) -> Maintenance | None:
        """None on Sparkless, whose tables are not Delta."""
        if is_sparkless(self._spark):
            return None
        return CatalogTable(self.name.sql).maintenance(self._spark)

    def _replace(self, values: Sequence[Row]) -> int:
        if self._config.partition_columns and not self._catalog.exists(self.name):
            self._catalog.logbook(self.name).create(COLUMNS, self._config.partition_columns)
        self._commit(values, COLUMNS, WriteIntent.replace())
        return len(values)

    def _commit(
        self, values: Sequence[Row], columns: Mapping[str, str], intent: WriteIntent
    ) -> None:
        attempt, now = uuid.uuid4().hex, datetime.now(UTC)
        record = Record(attempt=attempt, run_id=attempt, run_started_at=now, sink="log")
        target = self._catalog.open(self.name)
        target.write(self._catalog.frame_of(values, columns), intent, record)
        if target.confirm(record) is None:
            raise RuntimeError("Another writer replaced or merged into it at the same time.")
