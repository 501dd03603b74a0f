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
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.transaction import AddAction, create_table_with_add_actions

from delta_plugin import spare
from delta_plugin.ledger import APP, Entry
from delta_plugin.logbook import Logbook
from delta_plugin.merging import Clauses
from delta_plugin.rs import schemas
from delta_plugin.rs.logbook import RsLogbook
from delta_plugin.rs.schemas import DeltaType
from delta_plugin.target import DeltaTarget
from etlantic.sdk import (
    Code,
    Frame,
    Record,
    WriteIntent,
    WriteMode,
    arrow,
    fault,
    interruptibly,
)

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
        self.schema = None if self._table is None else schemas.of(self._table)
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

    def _history(self, limit: int) -> Sequence[Entry]:
        assert self._table is not None
        return [Entry.of(info) for info in self._table.history(limit)]

    def _claimed(self) -> int | None:
        assert self._table is not None
        return self._table.transaction_version(APP)

    def _commit(self, frame: Frame, intent: WriteIntent, record: Record) -> None:
        table, position = self._table, record.position
        assert position is not None
        # Unlike Spark, delta-rs would not skip a number that is already taken.
        taken = table.transaction_version(position.app) if table else None
        if taken is not None and taken >= position.sequence:
            return
        lays_out = table is None or intent.mode is WriteMode.REPLACE
        if lays_out and self.layout.cluster_by:
            message = f"{self.label} is written through delta-rs, which cannot cluster a table."
            hint = "Use partition_by=, or optimize(z_order_by=...) afterwards."
            raise fault(Code.UNSUITABLE_TARGET, message, hint)
        partitions = table.metadata().partition_columns if table else []
        if lays_out and self.layout.partition_by is not None:
            partitions = list(self.layout.partition_by)
        with self._receive(frame, partitions) as rows:
            if lays_out:
                self.layout.check(self.label, schemas.columns(rows.schema))
            try:
                if table and intent.mode is WriteMode.MERGE:
                    interruptibly(lambda: self._merge(table, rows, intent, record))
                else:
                    interruptibly(lambda: self._land(rows, intent, record, partitions))
            except DeltaError as error:
                made_by_rival = table is None and "already exists" in str(error)
                if not (made_by_rival or isinstance(error, CommitFailedError)):
                    raise
                raise self._beaten(error) from error

    def _merge(
        self, table: DeltaTable, rows: Incoming, intent: WriteIntent, record: Record
    ) -> None:
        before, stored, new = table.version(), schemas.of(table), schemas.columns(rows.schema)
        clauses = Clauses.of(intent, new, stored)
        merger = table.merge(
            self._batches(rows),
            clauses.match,
            source_alias="s",
            target_alias="t",
            merge_schema=bool(new.keys() - stored.keys() - {intent.delete_when}),
            writer_properties=writer_properties(schemas.floats({**stored, **new})),
            commit_properties=self._properties(record, {}),
        )
        if clauses.delete_if:
            merger.when_matched_delete(clauses.delete_if)
        merger.when_matched_update(dict(clauses.values), clauses.update_if)
        merger.when_not_matched_insert(dict(clauses.values), clauses.insert_if).execute()
        if table.version() == before:  # A merge that changes nothing commits nothing.
            properties = self._properties(record, {"numOutputRows": 0})
            partitions = table.metadata().partition_columns
            table.create_write_transaction(
                [], "append", table.schema(), partitions, commit_properties=properties
            )

    def _land(
        self, rows: Incoming, intent: WriteIntent, record: Record, partitions: list[str]
    ) -> None:
        """Commits go through the snapshot that was checked, so a later rival makes them fail."""
        table = self._table
        mode: Any = "append" if intent.mode is WriteMode.APPEND else "overwrite"
        new = schemas.columns(rows.schema)
        old = schemas.of(table) if table else new
        same = old == new if mode == "append" else list(old.items()) == list(new.items())
        same = same and (table is None or table.metadata().partition_columns == partitions)
        # Delta's own properties may need table features, which only delta-rs's writer turns on.
        settings = (
            {}
            if table
            else {k: v for k, v in self.layout.properties.items() if k.startswith("delta.")}
        )
        unordered = rows.unordered_columns()
        plain = (
            same and not unordered and (_takes_files_unchecked(table) if table else not settings)
        )
        if plain and (moved := rows.move_into(self._location)):
            actions, count = moved
            properties = self._properties(record, {"numOutputRows": count})
            if table is None:
                schema = Schema.from_json(json.dumps(rows.schema))
                create_table_with_add_actions(
                    self._location,
                    schema,
                    actions,
                    partition_by=partitions,
                    commit_properties=properties,
                )
            else:
                table.create_write_transaction(
                    [*actions], mode, table.schema(), partitions, commit_properties=properties
                )
            return
        schema_mode: Any = None
        if table and not same:
            extends = mode == "append" or list(new.items())[: len(old)] == list(old.items())
            extends = extends and table.metadata().partition_columns == partitions
            schema_mode = "merge" if extends else "overwrite"
            partitions = [name for name in partitions if extends or name in new]
            if not extends and len(partitions) == len(new):
                partitions = []  # The files would have no column, and read back as nulls.
        shape = schemas.with_comments(rows.schema, schemas.stored(table)) if table else rows.schema
        write_deltalake(
            table or self._location,
            self._batches(rows).cast(pa.schema(Schema.from_json(json.dumps(shape)).to_arrow())),
            mode=mode if table else "error",
            partition_by=partitions,
            configuration=settings or None,
            schema_mode=schema_mode,
            storage_options=self._options,
            writer_properties=writer_properties(unordered),
            commit_properties=self._properties(record, {}),
        )

    def _batches(self, rows: Incoming) -> pa.RecordBatchReader:
        return arrow.cancellable(rows.batches(), self.cancellation)

    def _spare(self) -> tuple[Logbook, str]:
        assert self._table is not None
        book = RsLogbook(f"{self._location.rstrip('/')}/{spare.NAME}", self._options)
        return book, str(self._table.metadata().id)

    def _finish_layout(self) -> None:
        assert self._table is not None
        if unset := self.layout.unset(self._table.metadata().configuration):
            self._table.alter.set_table_properties(unset, raise_if_not_exists=False)

    def _properties(self, record: Record, facts: Mapping[str, object]) -> CommitProperties:
        assert record.position is not None
        return CommitProperties(
            custom_metadata={"userMetadata": record.to_json(), **facts},
            # With retries, two creators of one table would both succeed.
            max_commit_retries=0 if self._table is None else None,
            app_transactions=[Transaction(record.position.app, record.position.sequence)],
        )


def writer_properties(unordered: Sequence[str]) -> WriterProperties:
    plain = ColumnProperties(statistics_enabled="NONE")
    return WriterProperties(compression="SNAPPY", column_properties=dict.fromkeys(unordered, plain))


def _takes_files_unchecked(table: DeltaTable) -> bool:
    settings = table.metadata().configuration
    return (
        set(table.protocol().writer_features or ()) <= _PLAIN_FEATURES
        and settings.get("delta.columnMapping.mode", "none") == "none"
        and not any(key.startswith("delta.constraints.") for key in settings)
        and not schemas.constrains(schemas.stored(table))
    )
