"""Tables in a Sparkless session, for users' unit tests. They last as long as the session."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from delta_plugin import Logbook, Newest, TableName
from etlantic.sdk import (
    DatasetBinding,
    Engine,
    Frame,
    Receipt,
    Record,
    Schema,
    Storage,
    Target,
    Version,
    WriteIntent,
    WriteMode,
    arrow,
    expr,
    load_plugin,
)
from etlantic.storage import Memory

_KEPT_RECORDS = 20
_NEVER = datetime.min.replace(tzinfo=UTC)
Row = Mapping[str, Any]


class MockCatalog:
    """Answers what the facade asks of a Spark catalog. Sparkless tells upper from lower case."""

    def __init__(self, session: Any) -> None:
        self.session = session
        self.engine: Engine = load_plugin("engines", "sparkless")(session)

    def exists(self, name: TableName) -> bool:
        return bool(self.session.catalog.tableExists(str(name)))

    def create_schema(self, name: TableName) -> None:
        if name.parts:
            self.session.sql(f"CREATE SCHEMA IF NOT EXISTS {name}")

    def read(self, name: TableName, version: int | None = None) -> Frame:
        return self.session.table(str(name))

    def count(self, name: TableName) -> int | None:
        return self.read(name).count() if self.exists(name) else None

    def table(self, name: TableName) -> Storage:
        return _MockTable(self, name)

    def open(self, name: TableName) -> Target:
        return _MockTarget(self, name)

    def logbook(self, name: TableName) -> Logbook:
        return _MockLogbook(self, name)

    def frame_of(self, rows: Sequence[Row], columns: Schema) -> Frame:
        local = [{name: _wall_clock(row.get(name)) for name in columns} for row in rows]
        table = arrow.library().Table.from_pylist(local, arrow.to_schema(columns))
        return self.engine.from_arrow(table)

    def save(self, name: TableName, frame: Frame, intent: WriteIntent, record: Record) -> int:
        """Work out the whole new table first, so that a failure leaves the old one."""
        stored = self.engine.to_arrow(self.read(name)).read_all() if self.exists(name) else None
        table = Memory(stored)
        target = table.open(self.engine)
        target.write(frame, intent, record)
        self.create_schema(name.parent)
        table.read(self.engine).write.mode("overwrite").saveAsTable(str(name))
        receipt = target.confirm(record)
        return receipt.rows if receipt else 0


class _MockTable(Storage):
    write_modes = frozenset(WriteMode)
    keeps_state = True

    def __init__(self, catalog: MockCatalog, name: TableName) -> None:
        self._catalog = catalog
        self._name = name

    @property
    def binding(self) -> DatasetBinding:
        return DatasetBinding("table", str(self._name))

    def exists(self, engine: Engine) -> bool:
        return self._catalog.exists(self._name)

    def read(
        self, engine: Engine, version: Version | None = None, *, schema: Schema | None = None
    ) -> Frame:
        return self._catalog.read(self._name)

    def open(self, engine: Engine) -> Target:
        return self._catalog.open(self._name)


class _MockTarget(Target):
    """Records are kept in the session's settings, and hold until someone else changes the rows."""

    def __init__(self, catalog: MockCatalog, name: TableName) -> None:
        self._catalog = catalog
        self._name = name
        self._key = f"etlantic.records.{name}"
        self._receipts: dict[str, Receipt] = {}
        if catalog.exists(name):
            self.schema = catalog.engine.schema(catalog.read(name))
            kept = json.loads(catalog.session.conf.get(self._key, None) or "{}")
            if kept.get("rows") == self._digest():
                self.records = [found for text in kept["records"] if (found := Record.parse(text))]
        self.retained, self.undisturbed = len(self.records), bool(self.records)

    def write(self, frame: Frame, intent: WriteIntent, record: Record) -> None:
        rows = self._catalog.save(self._name, frame, intent, record)
        earlier = () if intent.mode is WriteMode.REPLACE else self.records[:_KEPT_RECORDS]
        kept = {"rows": self._digest(), "records": [each.to_json() for each in (record, *earlier)]}
        self._catalog.session.conf.set(self._key, json.dumps(kept))
        self._receipts[record.attempt] = Receipt(None, rows)

    def confirm(self, record: Record) -> Receipt | None:
        return self._receipts.get(record.attempt)

    def _digest(self) -> object:
        frame = self._catalog.read(self._name)
        measures = {"rows": expr.count(), "digest": expr.digest(expr.row_hash(frame.columns))}
        return self._catalog.engine.aggregate(frame, measures)


class _MockLogbook(Logbook):
    def __init__(self, catalog: MockCatalog, name: TableName) -> None:
        self._catalog = catalog
        self._name = name

    def columns(self) -> Schema | None:
        catalog = self._catalog
        return (
            catalog.engine.schema(catalog.read(self._name)) if catalog.exists(self._name) else None
        )

    def create(self, columns: Schema, partition_by: Sequence[str] = ()) -> None:
        self.append([], columns)

    def append(self, rows: Sequence[Row], columns: Schema) -> None:
        frame, intent = self._catalog.frame_of(rows, columns), WriteIntent.append(evolve=True)
        self._catalog.save(self._name, frame, intent, _blank_record())

    def read(self, wanted: Newest) -> list[dict[str, Any]]:
        rows = [
            {name: _zoned(value) for name, value in row.asDict().items()}
            for row in self._catalog.read(self._name).collect()
            if all(row[name] == value for name, value in wanted.equal.items())
        ]
        rows.sort(key=lambda row: row[wanted.by] or _NEVER, reverse=True)
        since = wanted.since or _NEVER
        return [row for row in rows if (row[wanted.by] or _NEVER) >= since][: wanted.limit]


def _blank_record() -> Record:
    return Record(attempt="", run_id="", run_started_at=datetime.now(UTC), sink="log")


def _wall_clock(value: object) -> object:
    return value.astimezone().replace(tzinfo=None) if isinstance(value, datetime) else value


def _zoned(value: Any) -> Any:
    return value.astimezone() if isinstance(value, datetime) else value
