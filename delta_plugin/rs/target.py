"""One Delta write through delta-rs."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import pyarrow as pa
from deltalake import (
    ColumnProperties,
    CommitProperties,
    DeltaTable,
    Schema,
    Transaction,
    WriterProperties,
    write_deltalake,
)
from deltalake.exceptions import CommitFailedError, TableNotFoundError
from deltalake.transaction import AddAction, create_table_with_add_actions

from delta_plugin.ledger import Entry
from delta_plugin.rs import schemas
from delta_plugin.rs.schemas import DeltaType
from delta_plugin.target import DeltaTarget
from etlantic.sdk import Code, FailureKind, Frame, Record, WriteIntent, WriteMode, fault

# Adding ready-made files checks nothing, so it is safe only under features that ask for no checks.
_PLAIN_FEATURES = {
    "appendOnly",
    "changeDataFeed",
    "checkConstraints",
    "deletionVectors",
    "generatedColumns",
    "invariants",
    "timestampNtz",
}


class Incoming(ABC):
    """The rows to write."""

    schema: DeltaType

    @abstractmethod
    def batches(self) -> pa.RecordBatchReader: ...

    def unordered_columns(self) -> Sequence[str]:
        """Columns that hold NaN. Statistics leave NaN out, so readers would skip its rows."""
        return ()

    def move_into(self, location: str) -> tuple[list[AddAction], int] | None:
        """Move ready-made files into the table's folder; give their actions and row count."""
        return None


Receive = Callable[[Frame, Sequence[str]], AbstractContextManager[Incoming]]
"""Takes a frame and the target's partition columns."""


class RsTarget(DeltaTarget):
    def __init__(
        self,
        label: str,
        location: str,
        receive: Receive,
        storage_options: Mapping[str, str] | None = None,
    ) -> None:
        self._location = location
        self._receive = receive
        self._options = dict(storage_options or {})
        self._table: DeltaTable | None = None
        super().__init__(label)

    def _load(self) -> bool:
        self._table = self._open()
        self.schema = None if self._table is None else schemas.columns(_stored(self._table))
        return self._table is not None

    def _open(self) -> DeltaTable | None:
        try:
            return DeltaTable(self._location, storage_options=self._options)
        except TableNotFoundError:
            return None

    def _exists(self) -> bool:
        self._table = self._open()
        return self._table is not None

    def _is_delta(self) -> bool:
        self._table = self._open()
        return self._table is not None

    def _history(self, limit: int | None) -> Sequence[Entry]:
        assert self._table is not None
        return [Entry.of(info) for info in self._table.history(limit)]

    def _commit(self, frame: Frame, intent: WriteIntent, record: Record) -> None:
        table, position = self._table, record.position
        assert position is not None
        # Unlike Spark, delta-rs would not skip a number that is already taken.
        taken = table.transaction_version(position.app) if table else None
        if taken is not None and taken >= position.sequence:
            return
        partitions = table.metadata().partition_columns if table else []
        with self._receive(frame, partitions) as rows:
            try:
                self._land(rows, intent, record)
            except CommitFailedError as error:
                message = f"Another writer committed to {self.label} first: {error}"
                raise fault(
                    Code.CONCURRENT_RUN, message, "Run again.", FailureKind.TRANSIENT
                ) from error

    def _land(self, rows: Incoming, intent: WriteIntent, record: Record) -> None:
        """Commits go through the snapshot that was checked, so a later rival makes them fail."""
        table = self._table
        mode: Any = "append" if intent.mode is WriteMode.APPEND else "overwrite"
        new = schemas.columns(rows.schema)
        old = schemas.columns(_stored(table)) if table else new
        same = old == new if mode == "append" else list(old.items()) == list(new.items())
        unordered = rows.unordered_columns()
        plain = same and not unordered and (table is None or _takes_files_unchecked(table))
        if plain and (moved := rows.move_into(self._location)):
            actions, count = moved
            properties = self._properties(record, {"numOutputRows": count})
            if table is None:
                schema = Schema.from_json(json.dumps(rows.schema))
                create_table_with_add_actions(
                    self._location, schema, actions, commit_properties=properties
                )
            else:
                partitions = table.metadata().partition_columns
                table.create_write_transaction(
                    [*actions], mode, table.schema(), partitions, commit_properties=properties
                )
            return
        schema_mode: Any = None
        layout = table.metadata().partition_columns if table else []
        if table and not same:
            extends = mode == "append" or list(new.items())[: len(old)] == list(old.items())
            schema_mode = "merge" if extends else "overwrite"
            layout = [name for name in layout if extends or name in new]
        shape = schemas.with_comments(rows.schema, _stored(table)) if table else rows.schema
        no_statistics = {name: ColumnProperties(statistics_enabled="NONE") for name in unordered}
        write_deltalake(
            table or self._location,
            rows.batches().cast(pa.schema(Schema.from_json(json.dumps(shape)).to_arrow())),
            mode=mode if table else "error",
            partition_by=layout,
            schema_mode=schema_mode,
            storage_options=self._options,
            writer_properties=WriterProperties(
                compression="SNAPPY", column_properties=dict(no_statistics)
            ),
            commit_properties=self._properties(record, {}),
        )

    def _properties(self, record: Record, facts: Mapping[str, object]) -> CommitProperties:
        assert record.position is not None
        return CommitProperties(
            custom_metadata={"userMetadata": record.to_json(), **facts},
            # With retries, two creators of one table would both succeed.
            max_commit_retries=0 if self._table is None else None,
            app_transactions=[Transaction(record.position.app, record.position.sequence)],
        )


def _stored(table: DeltaTable) -> DeltaType:
    return json.loads(table.schema().to_json())


def _takes_files_unchecked(table: DeltaTable) -> bool:
    settings = table.metadata().configuration
    return (
        set(table.protocol().writer_features or ()) <= _PLAIN_FEATURES
        and settings.get("delta.columnMapping.mode", "none") == "none"
        and not any(key.startswith("delta.constraints.") for key in settings)
        and not schemas.constrains(_stored(table))
    )
