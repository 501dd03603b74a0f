"""A logbook through delta-rs."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import CommitProperties, DeltaTable, write_deltalake
from deltalake.exceptions import DeltaError, TableNotFoundError

from delta_plugin.logbook import Logbook, Newest, Row
from delta_plugin.rs import schemas
from etlantic.sdk import Schema

_TYPES = {
    "string": pa.string(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "timestamp": pa.timestamp("us", "UTC"),
}
_RIVALS = 200
"""How many commits may get in first before an append gives up."""


class RsLogbook(Logbook):
    def __init__(self, location: str, storage_options: Mapping[str, str] | None = None) -> None:
        self._location = location
        self._options = dict(storage_options or {})

    def columns(self) -> Schema | None:
        try:
            return schemas.columns(json.loads(self._open().schema().to_json()))
        except TableNotFoundError:
            return None

    def create(self, columns: Schema, partition_by: Sequence[str] = ()) -> None:
        try:
            DeltaTable.create(
                self._location,
                _arrow(columns),
                partition_by=list(partition_by),
                storage_options=self._options,
                # With retries, a second creator would commit its own table over the first.
                commit_properties=CommitProperties(max_commit_retries=0),
            )
        except DeltaError:
            if not DeltaTable.is_deltatable(self._location, self._options):
                raise

    def append(self, rows: Sequence[Row], columns: Schema) -> None:
        table = self._open()
        data = [{name: _in_utc(row.get(name)) for name in columns} for row in rows]
        write_deltalake(
            table,
            pa.Table.from_pylist(data, _arrow(columns)),
            mode="append",
            schema_mode=None
            if {field.name for field in table.schema().fields} == {*columns}
            else "merge",
            commit_properties=CommitProperties(max_commit_retries=_RIVALS),
        )

    def read(self, wanted: Newest) -> list[dict[str, Any]]:
        condition = pc.scalar(True)
        for name, value in wanted.equal.items():
            condition &= pc.field(name) == value
        if wanted.since:
            condition &= pc.field(wanted.by) >= _in_utc(wanted.since)
        kept = []
        for batch in pa.RecordBatchReader.from_stream(self._open().scan()):
            plain = [each.with_type(_plain(each.type)) for each in batch.schema]
            kept.append(pa.Table.from_batches([batch.cast(pa.schema(plain))]).filter(condition))
        if not kept:
            return []
        newest = pa.concat_tables(kept).sort_by([(wanted.by, "descending")])
        return list(newest.slice(0, wanted.limit).to_pylist())

    def _open(self) -> DeltaTable:
        return DeltaTable(self._location, storage_options=self._options)


def _arrow(columns: Schema) -> pa.Schema:
    return pa.schema({name: _TYPES[type_] for name, type_ in columns.items()})


def _plain(type_: pa.DataType) -> pa.DataType:
    """Arrow can neither filter nor sort the string views that delta-rs reads."""
    return pa.large_string() if pa.types.is_string_view(type_) else type_


def _in_utc(value: object) -> object:
    return value.astimezone(UTC) if isinstance(value, datetime) else value
