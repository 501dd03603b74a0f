"""Maintenance through Spark SQL."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from pyspark.sql import SparkSession

from delta_plugin.maintenance import Commit, Detail, Driver, Optimized
from delta_plugin.names import TableName, quote, sql_string
from etlantic.sdk import Engine, Frame

RETENTION_CHECK = "spark.databricks.delta.retentionDurationCheck.enabled"


class SparkDriver(Driver):
    def __init__(self, session: SparkSession, name: TableName) -> None:
        self._session = session
        self._table = name.sql

    def history(self, limit: int | None) -> list[Commit]:
        rows = self._run(f"DESCRIBE HISTORY {self._table}" + (f" LIMIT {limit:d}" if limit else ""))
        return [Commit.of(row.asDict(), row.timestamp) for row in rows]

    def detail(self) -> Detail:
        (row,) = self._run(f"DESCRIBE DETAIL {self._table}")
        layout = tuple(row.partitionColumns), tuple(row.asDict().get("clusteringColumns") or ())
        return Detail(row.id, row.location, row.numFiles, row.sizeInBytes, *layout, row.properties)

    def optimize(self, z_order_by: Sequence[str], partition: Mapping[str, str]) -> Optimized:
        tests = (f"{quote(name)} = {sql_string(value)}" for name, value in partition.items())
        where = f" WHERE {' AND '.join(tests)}" if partition else ""
        order = f" ZORDER BY ({', '.join(map(quote, z_order_by))})" if z_order_by else ""
        done = [row.metrics for row in self._run(f"OPTIMIZE {self._table}{where}{order}")]
        return Optimized(sum(m.numFilesRemoved for m in done), sum(m.numFilesAdded for m in done))

    def vacuum(self, hours: int | None, dry_run: bool, unchecked: bool) -> list[str]:
        statement = f"VACUUM {self._table}" + ("" if hours is None else f" RETAIN {hours:d} HOURS")
        with self._unchecked() if unchecked else nullcontext():
            files = [row[0] for row in self._run(f"{statement} DRY RUN")]
            if not dry_run:
                self._run(statement)
        return files

    def restore(self, version: int) -> None:
        self._run(f"RESTORE TABLE {self._table} TO VERSION AS OF {version:d}")

    def changes(self, engine: Engine, first: int, last: int) -> Frame:
        span = {"startingVersion": str(first), "endingVersion": str(last)}
        return self._session.read.options(readChangeFeed="true", **span).table(self._table)

    def _run(self, statement: str) -> list[Any]:
        return self._session.sql(statement).collect()

    @contextmanager
    def _unchecked(self) -> Iterator[None]:
        """Spark has no way to say this for one statement."""
        conf = self._session.conf
        before = conf.get(RETENTION_CHECK, "true")
        conf.set(RETENTION_CHECK, "false")
        try:
            yield
        finally:
            conf.set(RETENTION_CHECK, before or "true")
