"""A copy-on-write view of a catalog: a table is copied to a shadow schema before it is changed."""

from __future__ import annotations

import shutil
import threading
from pathlib import Path
from typing import Any, TypeAlias

from delta_plugin import TableName, catalog_of
from migration.commits import current_version

Pins: TypeAlias = dict[str, int | None]
"""The version at which each real table is read. None for one that has no versions."""


class Shadows:
    def __init__(self, spark: Any, prefix: str, pins: Pins) -> None:
        self.prefix = prefix
        self._pins = pins
        self._spark = spark
        self._catalog = catalog_of(spark)
        self._lock = threading.RLock()
        self._home = self._catalog_name = spark.catalog.currentCatalog().lower()
        self._schema = self._first_schema = spark.catalog.currentDatabase().lower()
        self._moved = False
        self._claimed: set[TableName] = set()
        self._made: set[TableName] = set()
        self._emptied: set[TableName] = set()
        self.exists_by_script: dict[TableName, bool] = {}
        """Schemas that the script has created, or dropped."""

    def moved(self) -> None:
        """The current catalog or schema may have changed."""
        self._moved = True
        self._catalog_name = self._spark.catalog.currentCatalog().lower()
        self._schema = self._spark.catalog.currentDatabase().lower().removeprefix(self.prefix)

    def schema_key(self, name: TableName) -> TableName:
        """The real schema meant, with its catalog."""
        *catalog, schema = name.parts or (self._schema,)
        return TableName((*(catalog or [self._catalog_name]), schema.removeprefix(self.prefix)))

    def key(self, name: TableName) -> TableName:
        return self.schema_key(name.parent).child(name.last)

    def label(self, name: TableName) -> str:
        """As a user would write it."""
        return str(self.key(name)).removeprefix(f"{self._home}.")

    def to_read(self, name: TableName, pin: bool = True) -> tuple[TableName, int | None]:
        """Where a table's rows are now, and the version to read if it is still the real one."""
        with self._lock:
            key = self.key(name)
            if self._is_view(name):
                return name, None
            if self._is_shadowed(key) or self._is_shadow(name):
                return self._shadow(key.parent).child(key.last), None
            return name, self._pin(key) if pin else None

    def to_write(self, name: TableName, copy: bool = True) -> TableName:
        with self._lock:
            key = self.key(name)
            shadow = self.schema_to_write(key.parent).child(key.last)
            if copy and not self._is_shadowed(key) and not self._is_shadow(name):
                self._copy(key, shadow)
            self._claimed.add(key)
            return shadow

    def schema_to_write(self, name: TableName) -> TableName:
        with self._lock:
            key = self.schema_key(name)
            if key not in self._made:
                self._catalog.create_schema(self._shadow(key))
                self._made.add(key)
            return self._shadow(key)

    def schema_to_read(self, name: TableName) -> TableName:
        key = self.schema_key(name)
        only_here = self.exists_by_script.get(key) and not self._really_exists(key)
        return self.schema_to_write(key) if only_here else name

    def create_schema(self, name: TableName) -> None:
        self.exists_by_script[self.schema_key(name)] = True

    def has_schema(self, name: TableName) -> bool:
        key = self.schema_key(name)
        if self._is_shadow(name.child("")):
            return key in self._made
        known = self.exists_by_script.get(key)
        return self._really_exists(key) if known is None else known

    def drop_schema(self, name: TableName) -> None:
        with self._lock:
            key = self.schema_key(name)
            self.exists_by_script[key] = False
            self._emptied.add(key)
            if key in self._made:
                self._spark.sql(f"DROP SCHEMA {self._shadow(key).sql} CASCADE")
                self._made.remove(key)

    def close(self) -> None:
        if self._moved:
            self._spark.catalog.setCurrentCatalog(self._home)
            self._spark.catalog.setCurrentDatabase(self._first_schema)
            self.moved()
        for key in list(self._made):
            self.drop_schema(key)

    def _is_shadowed(self, key: TableName) -> bool:
        return key in self._claimed or key.parent in self._emptied

    def _is_shadow(self, name: TableName) -> bool:
        return len(name.parts) > 1 and name.parent.last.startswith(self.prefix)

    def _is_view(self, name: TableName) -> bool:
        return len(name.parts) == 1 and name.last in temporary_views(self._spark)

    def _really_exists(self, schema: TableName) -> bool:
        return bool(self._spark.catalog.databaseExists(str(self._real(schema))))

    def _real(self, key: TableName) -> TableName:
        return TableName(key.parts[1:]) if key.parts[0] == self._catalog_name else key

    def _shadow(self, schema: TableName) -> TableName:
        return self._real(schema.parent.child(self.prefix + schema.last))

    def _pin(self, key: TableName) -> int | None:
        label = self.label(key)
        if label not in self._pins and self._catalog.exists(self._real(key)):
            self._pins[label] = current_version(self._spark, self._real(key))
        return self._pins.get(label)

    def _copy(self, key: TableName, shadow: TableName) -> None:
        version, real = self._pin(key), self._real(key)
        if self.label(key) not in self._pins:
            return
        if version is None:
            self._catalog.read(real).write.format("delta").saveAsTable(str(shadow))
        elif embedded := vars(self._spark).get("delta_catalog"):
            folder = embedded.warehouse.table_folder(shadow)
            _copy_files(embedded.find(real).location, folder, version)
            embedded.find(shadow)
        else:
            clone = f"SHALLOW CLONE {real.sql} VERSION AS OF {version}"
            self._spark.sql(f"CREATE TABLE {shadow.sql} {clone}")


def _copy_files(location: str, folder: Path, version: int) -> None:
    """Copy a Delta table's folder, less the commits after `version`."""
    shutil.copytree(location, folder)
    for file in (folder / "_delta_log").iterdir():
        number = file.name.partition(".")[0]
        if file.name == "_last_checkpoint" or (number.isdigit() and int(number) > version):
            file.unlink()


def temporary_views(spark: Any) -> set[str]:
    listed = spark.sql("SHOW TABLES").collect()
    return {row.tableName.lower() for row in listed if row.isTemporary}
