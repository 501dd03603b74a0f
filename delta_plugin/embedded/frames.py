"""Readers and writers that make Sail answer as Spark does."""

from __future__ import annotations

from typing import Any

from pyspark.sql.connect import functions as F
from pyspark.sql.connect.catalog import Catalog
from pyspark.sql.connect.readwriter import DataFrameReader

from delta_plugin.names import TableName, quote


def holds_instants(field: Any) -> bool:
    return '"timestamp"' in field.dataType.json()


def in_session_zone(frame: Any) -> Any:
    """Sail reads stored timestamps as UTC whatever the session's zone. A cast cures that."""
    fields = [field for field in frame.schema if holds_instants(field)]
    if not fields:
        return frame
    cast = frame.withColumns({f.name: F.col(quote(f.name)).cast(f.dataType) for f in fields})
    cast._cached_schema = frame.schema
    return cast


def known_spelling(session: Any, name: str) -> str:
    """Sail's catalog is case-sensitive and Spark's is not, so names are stored in lower case."""
    if "." not in name or "/" in name:
        is_view = name != name.lower() and Catalog(session).tableExists(name)
        return name if is_view or "/" in name else name.lower()
    table = TableName.parse(name)
    return table.sql if session.delta_catalog.find(table) else name


class Reader(DataFrameReader):
    def load(self, path: Any = None, format: str | None = None, *args: Any, **options: Any) -> Any:
        if isinstance(path, str) and (format or self._format) == "delta":
            path = vars(self._client)["delta_catalog"].paths.for_sail(path)
        return in_session_zone(super().load(path, format, *args, **options))

    def table(self, tableName: str) -> Any:
        frame = super().table(known_spelling(self._client, tableName))
        corrected = in_session_zone(frame)
        if corrected is frame:
            return frame
        aliased = corrected.alias(tableName.rpartition(".")[2].strip("`"))
        aliased._cached_schema = frame.schema
        return aliased


class SessionCatalog(Catalog):
    def tableExists(self, tableName: str, dbName: str | None = None) -> bool:
        name = f"{dbName}.{tableName}" if dbName else tableName
        return super().tableExists(known_spelling(self._sparkSession, name))

    def databaseExists(self, dbName: str) -> bool:
        return super().databaseExists(dbName.lower())
