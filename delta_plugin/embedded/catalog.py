"""Keeps Sail's in-memory catalog and the warehouse folder in step."""

from __future__ import annotations

import re
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from deltalake import write_deltalake
from pyspark.sql import DataFrame

from delta_plugin.embedded.logbook import EmbeddedLogbook
from delta_plugin.embedded.stage import SessionScratch, StagedFiles
from delta_plugin.logbook import Logbook
from delta_plugin.names import TableName, sql_string
from delta_plugin.rs.target import RsTarget, writer_properties
from delta_plugin.spark.catalog import SparkCatalog
from delta_plugin.warehouse import DEFAULT_SCHEMA, StoredTable, Warehouse
from etlantic.sdk import Code, Frame, Record, Target, WriteIntent, fault

CATALOG = "spark_catalog"
ZONED_CATALOG = "in_session_zone"
"""Holds the views through which SQL text reads tables that have timestamps."""


class EmbeddedCatalog(SparkCatalog):
    def __init__(
        self, session: Any, sql: Callable[[str], Any], warehouse: Warehouse, scratch: SessionScratch
    ) -> None:
        """`sql` runs a statement on Sail without coming back here."""
        super().__init__(session)
        self.sql = sql
        self.warehouse = warehouse
        self.scratch = scratch
        self.paths = scratch.paths
        self._schemas: set[TableName] = set()
        self._registered: set[TableName] = set()
        self._lock = threading.RLock()
        sql("DROP SCHEMA default")
        for schema in warehouse.schemas():
            self.create_schema(schema)
            for table in warehouse.tables(schema):
                self.register(table)

    def resolve(self, name: TableName) -> TableName:
        """With its schema, and without the default catalog."""
        if len(name.parts) == 1:
            return TableName.parse(self.session.catalog.currentDatabase()).child(name.last)
        return self.resolve_schema(name.parent).child(name.last)

    def resolve_schema(self, name: TableName) -> TableName:
        return TableName(name.parts[1:]) if name.parts[0] == CATALOG and name.parts[1:] else name

    def has_schema(self, name: TableName) -> bool:
        return self.resolve_schema(name) in self._schemas

    def create_schema(self, name: TableName) -> None:
        with self._lock:
            if (name := self.resolve_schema(name)) not in self._schemas:
                folder = self.warehouse.schema_folder(name)
                folder.mkdir(exist_ok=True)
                # Without a location, Sail would give each table's folder a random suffix.
                location = sql_string(self.paths.for_sail(folder))
                self.sql(f"CREATE SCHEMA IF NOT EXISTS {name.sql} LOCATION {location}")
                self._schemas.add(name)

    def register(self, table: StoredTable) -> None:
        with self._lock:
            if table.name not in self._registered:
                self.create_schema(table.name.parent)
                uri = self.paths.for_sail(table.location)
                StoredTable(table.name, table.provider, uri).register(self)
                self._registered.add(table.name)

    def unregister(self, name: TableName) -> None:
        with self._lock:
            self.sql(f"DROP TABLE IF EXISTS {name.sql}")
            self._registered.discard(name)

    def find(self, name: TableName) -> StoredTable | None:
        """Also finds, and registers, what another process has made since we started."""
        name = self.resolve(name)
        table = self.warehouse.find(name)
        if table is None and name in self._registered:
            self.unregister(name)
        if table is not None:
            self.register(table)
        return table

    def exists(self, name: TableName) -> bool:
        return self.find(name) is not None

    def open(self, name: TableName) -> Target:
        self.scratch.sweep()
        return _EmbeddedTarget(self, self.resolve(name))

    def logbook(self, name: TableName) -> Logbook:
        return EmbeddedLogbook(self, self.resolve(name))

    def adopt(self, name: TableName) -> None:
        """Remember a table that the user made, if its folder alone would not bring it back."""
        name = self.resolve(name)
        self._registered.add(name)
        if self.warehouse.find(name) is None:
            facts = {row[0]: row[1] for row in self.sql(f"DESCRIBE EXTENDED {name.sql}").collect()}
            if facts.get("Provider") in ("delta", "parquet") and facts.get("Location"):
                location = re.sub(r"^file:(//)?", "", facts["Location"])
                location = location if "://" in location else str(Path(location).resolve())
                self.warehouse.link(StoredTable(name, facts["Provider"], location))

    def dropped_table(self, name: TableName) -> None:
        name = self.resolve(name)
        if not self.session.catalog.tableExists(name.sql):
            self._registered.discard(name)
            self.warehouse.forget(name)

    def dropped_schema(self, name: TableName) -> None:
        name = self.resolve_schema(name)
        if name in self._schemas and name != DEFAULT_SCHEMA:
            self._schemas.remove(name)
            self._registered -= {table for table in self._registered if table.parent == name}
            shutil.rmtree(self.warehouse.schema_folder(name))

    @contextmanager
    def receive(self, frame: Frame, partitions: Sequence[str]) -> Iterator[StagedFiles]:
        """Sail's own commits ignore transaction ids and types, so it only ever writes a stage."""
        with self.scratch.place() as folder:
            frame = _without_void(frame)
            writer = frame.write.format("delta")
            if partitions and set(partitions) < set(frame.columns):
                writer = writer.partitionBy(*partitions)
            writer.save(self.paths.for_sail(folder))
            yield StagedFiles(folder, frame.columns)

    @contextmanager
    def _stored(self, schema: TableName, frame: DataFrame) -> Iterator[DataFrame]:
        with self.scratch.place() as folder, self.scratch.place() as copy:
            frame.write.format("delta").save(self.paths.for_sail(folder))
            staged = StagedFiles(folder, frame.columns)
            # Statistics leave NaN out, and Sail takes equal bounds to mean a constant.
            if unordered := staged.unordered_columns():
                properties = writer_properties(unordered)
                write_deltalake(copy, staged.batches(), writer_properties=properties)
            yield self.session.read.format("delta").load(str(copy if unordered else folder))


def _without_void(frame: DataFrame) -> DataFrame:
    """Delta stores nothing for an untyped null column, and Spark 3.5 reads no such column back."""
    void = [field.name for field in frame.schema if field.dataType.typeName() == "void"]
    return frame.drop(*void) if void else frame


class _EmbeddedTarget(RsTarget):
    def __init__(self, catalog: EmbeddedCatalog, name: TableName) -> None:
        self._catalog = catalog
        self._name = name
        super().__init__(str(name), "", catalog.receive)

    def _load(self) -> bool:
        table = self._catalog.find(self._name)
        self.other_format = table.provider if table and table.provider != "delta" else None
        delta = table and not self.other_format
        if delta:
            self._catalog.warehouse.discard_replaced(self._name)
        self._location = table.location if table and delta else str(self._folder)
        if self.other_format:
            fields = self._catalog.read(self._name).schema
            self.schema = {field.name: field.dataType.simpleString() for field in fields}
            return False
        return super()._load()

    @property
    def _folder(self) -> Path:
        return self._catalog.warehouse.table_folder(self._name)

    def _exists(self) -> bool:
        return super()._exists() or self.other_format is not None

    def _is_delta(self) -> bool:
        return self._catalog.exists(self._name) and super()._is_delta()

    def _commit(self, frame: Frame, intent: WriteIntent, record: Record) -> None:
        if self.schema is None and self._catalog.session.catalog.tableExists(self._name.sql):
            message = f"{self.label} is a view, or a table that is neither Delta nor Parquet."
            raise fault(Code.UNSUITABLE_TARGET, message, "Drop it, or write to another name.")
        self._catalog.create_schema(self._name.parent)
        if not self.other_format:
            super()._commit(frame, intent, record)
            return
        # The table of another format stays whole until the new one is committed beside it.
        with self._catalog.scratch.place() as new:
            self._location = str(new)
            try:
                super()._commit(frame, intent, record)
            finally:
                self._location = str(self._folder)
            self._catalog.warehouse.replace(self._name, new)
        self._catalog.unregister(self._name)
