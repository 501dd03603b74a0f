"""Any engine's rows as a stream of Arrow batches, into and out of delta-rs."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
from deltalake import DeltaTable, Schema

from delta_plugin.rs import schemas
from delta_plugin.rs.target import Incoming
from etlantic import sdk
from etlantic.sdk import Code, Engine, Frame, fault


def scan(engine: Engine, table: DeltaTable) -> Frame:
    types = schemas.of(table)

    def read(columns: Sequence[str]) -> pa.RecordBatchReader:
        return sdk.arrow.stream(table.scan(list(columns)), {name: types[name] for name in columns})

    return engine.scan_stored(read, types)


class _Streamed(Incoming):
    def __init__(self, reader: pa.RecordBatchReader) -> None:
        self._reader = reader
        self.error: Exception | None = None
        for name, type_ in sdk.arrow.from_schema(reader.schema).items():
            if type_ in ("void", "time") or type_.startswith("interval") or "<void>" in type_:
                message = f"Delta cannot store '{name}', whose type is {type_}."
                raise fault(Code.TYPE_NOT_HELD, message, "Cast the column to another type.")
        self.schema = schemas.nullable(json.loads(Schema.from_arrow(reader.schema).to_json()))

    def batches(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self._reader.schema, self._watched())

    def unordered_columns(self) -> Sequence[str]:
        return schemas.floats(schemas.columns(self.schema))  # A NaN may be yet to come.

    def _watched(self) -> Iterator[pa.RecordBatch]:
        try:
            yield from self._reader
        except Exception as error:
            self.error = error
            raise


@contextmanager
def receive(engine: Engine, frame: Frame, partitions: Sequence[str]) -> Iterator[Incoming]:
    rows = _Streamed(engine.to_arrow(frame))
    try:
        yield rows
    finally:
        if rows.error:  # delta-rs keeps only the text of an error in the stream.
            raise rows.error
