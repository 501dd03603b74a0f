"""Readers and writers that make Sail answer as Spark does."""

from __future__ import annotations

import glob
import os
import re
from typing import Any

import pyarrow.parquet as pq
from pyarrow.fs import FileSystem
from pyspark.errors import AnalysisException
from pyspark.sql.connect import functions as F
from pyspark.sql.connect.catalog import Catalog
from pyspark.sql.connect.readwriter import DataFrameReader

from delta_plugin.names import TableName, local_path, quote

_FILE_FORMATS = ("avro", "binaryfile", "csv", "json", "orc", "parquet", "text")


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


def with_spark_timestamps(frame: Any) -> Any:
    """Spark writes timestamps to Parquet as INT96, which Sail takes for wall-clock readings."""
    unzoned = [field.name for field in frame.schema if field.dataType.typeName() == "timestamp_ntz"]
    files = frame.inputFiles() if unzoned else []
    if not files:
        return frame
    filesystem, path = FileSystem.from_uri(files[0])
    stored = pq.read_metadata(path, filesystem=filesystem).schema
    instants = {column.path for column in stored if column.physical_type == "INT96"}
    # Given a timestamp, this keeps its microseconds; a cast would read it in the session's zone.
    casts = {name: F.timestamp_micros(F.col(quote(name))) for name in unzoned if name in instants}
    return frame.withColumns(casts) if casts else frame


def known_spelling(session: Any, name: str) -> str:
    """Sail's catalog is case-sensitive and Spark's is not, so names are stored in lower case."""
    if "." not in name or "/" in name:
        is_view = name != name.lower() and Catalog(session).tableExists(name)
        return name if is_view or "/" in name else name.lower()
    table = TableName.parse(name)
    return table.sql if session.delta_catalog.find(table) else name


def require_path(location: str) -> None:
    """Sail reads a mistyped path as no rows, and a load of those would empty its tables."""
    local = local_path(location)
    if local is None or os.path.exists(local):
        return
    if next(glob.iglob(re.sub(r"\{.*?\}", "*", local)), None) is None:
        raise AnalysisException(f"[PATH_NOT_FOUND] Path does not exist: {os.path.abspath(local)}.")


class Reader(DataFrameReader):
    def load(self, path: Any = None, format: str | None = None, *args: Any, **options: Any) -> Any:
        if isinstance(path, str) and (format or self._format) == "delta":
            path = vars(self._client)["delta_catalog"].paths.for_sail(path)
        elif (format or self._format or "parquet").lower() in _FILE_FORMATS:
            for location in [path] if isinstance(path, str) else path or ():
                require_path(location)
        frame = super().load(path, format, *args, **options)
        inferred = (format or self._format or "parquet") == "parquet" and not self._schema
        return in_session_zone(with_spark_timestamps(frame) if inferred else frame)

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

    def listTables(self, dbName: str | None = None, pattern: str | None = None) -> Any:
        return super().listTables(dbName and dbName.lower(), pattern)

    def setCurrentDatabase(self, dbName: str) -> None:
        super().setCurrentDatabase(dbName.lower())

    def databaseExists(self, dbName: str) -> bool:
        return super().databaseExists(dbName.lower())
