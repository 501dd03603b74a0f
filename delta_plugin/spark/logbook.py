"""A logbook through Spark."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from delta_plugin.logbook import Logbook, Newest, Row
from delta_plugin.names import TableName, quote
from etlantic.sdk import Schema

if TYPE_CHECKING:
    from delta_plugin.spark.catalog import SparkCatalog

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_RIVALRY = re.compile("NON_EMPTY_LOCATION|ALREADY_EXISTS|CONCURRENT|PROTOCOL_?CHANGED", re.I)
_PATIENCE = 20


class SparkLogbook(Logbook):
    def __init__(self, catalog: SparkCatalog, name: TableName) -> None:
        self._catalog = catalog
        self._name = name

    def columns(self) -> Schema | None:
        return dict(self._catalog.read(self._name).dtypes) if self._exists() else None

    def create(self, columns: Schema, partition_by: Sequence[str] = ()) -> None:
        layout = f"PARTITIONED BY ({', '.join(map(quote, partition_by))})" if partition_by else ""
        listed = ", ".join(f"{quote(name)} {type_}" for name, type_ in columns.items())
        statement = f"CREATE TABLE IF NOT EXISTS {self._name.sql} ({listed}) USING delta {layout}"
        self._catalog.create_schema(self._name.parent)
        try:
            self._catalog.session.sql(statement)
        except Exception as error:
            if not (_RIVALRY.search(str(error)) and self._appears()):
                raise

    def append(self, rows: Sequence[Row], columns: Schema) -> None:
        writer = self._catalog.frame_of(rows, columns).writeTo(self._name.sql)
        writer.option("mergeSchema", "true").append()

    def read(self, wanted: Newest) -> list[dict[str, Any]]:
        frame = self._catalog.read(self._name)
        for name, value in wanted.equal.items():
            frame = frame.where(F.col(name) == value)
        if wanted.since:
            frame = frame.where(F.unix_micros(wanted.by) >= _micros(wanted.since))
        frame = frame.orderBy(F.desc(wanted.by))
        rows = (frame if wanted.limit is None else frame.limit(wanted.limit)).collect()
        return [{name: _zoned(value) for name, value in row.asDict().items()} for row in rows]

    def _appears(self) -> bool:
        """A rival makes the table's first commit some time before it tells the catalog."""
        deadline = time.monotonic() + _PATIENCE
        while not (found := self._exists()) and time.monotonic() < deadline:
            time.sleep(0.2)
        return found

    def _exists(self) -> bool:
        return self._catalog.exists(self._name)


def literal_frame(session: SparkSession, rows: Sequence[Row], columns: Schema) -> DataFrame:
    """The rows as one JSON constant: `createDataFrame` would start a Python worker per core,
    and write a file for each."""
    times = {name for name, type_ in columns.items() if type_ == "timestamp"}
    shape = ",".join(f"{quote(n)}:{'bigint' if n in times else t}" for n, t in columns.items())
    text = json.dumps([{name: row.get(name) for name in columns} for row in rows], default=_micros)
    parsed = F.from_json(F.lit(text), f"array<struct<{shape}>>", {"mode": "FAILFAST"})
    return (
        session.range(0, 1, 1, 1)
        .select(F.inline(parsed))
        .selectExpr(
            *(
                f"timestamp_micros({quote(n)}) {quote(n)}" if n in times else quote(n)
                for n in columns
            )
        )
    )


def _micros(moment: datetime) -> int:
    return (moment.astimezone(UTC) - _EPOCH) // timedelta(microseconds=1)


def _zoned(value: object) -> object:
    return value.astimezone(UTC) if isinstance(value, datetime) else value
