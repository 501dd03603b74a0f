"""One Delta write through Spark. It uses writer options only, since confs are shared by all
threads and serverless refuses them."""

from __future__ import annotations

import re
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from delta_plugin import spare
from delta_plugin.ledger import APP, Entry
from delta_plugin.logbook import Logbook
from delta_plugin.merging import Clauses
from delta_plugin.names import TableName, quote, sql_string
from delta_plugin.spark.history import commit_infos, transaction_version
from delta_plugin.spark.maintenance import SparkDriver
from delta_plugin.target import DeltaTarget
from etlantic.sdk import Code, Receipt, Record, WriteIntent, WriteMode, fault

if TYPE_CHECKING:
    from delta_plugin.spark.catalog import SparkCatalog

_USER_METADATA = "spark.databricks.delta.commitInfo.userMetadata"
# Py4J and Spark Connect wrap these in classes of their own.
_CONFLICT = re.compile(
    r"DELTA_CONCURRENT\w+|DELTA_(PROTOCOL|METADATA)_CHANGED|TABLE_OR_VIEW_ALREADY_EXISTS"
)
_NEEDS_COLUMN_MAPPING = re.compile(r"[ ,;{}()\n\t=]")


class SparkTarget(DeltaTarget):
    def __init__(self, catalog: SparkCatalog, name: TableName) -> None:
        self._catalog = catalog
        self._session = catalog.session
        self._name = name
        self._fields = StructType()
        self._merged: int | None = None
        super().__init__(str(name))

    def confirm(self, record: Record) -> Receipt | None:
        receipt = super().confirm(record)
        return (
            receipt
            if receipt is None or self._merged is None
            else replace(receipt, rows=self._merged)
        )

    def _refresh(self) -> None:
        self.other_format = None
        try:
            super()._refresh()
        except AnalysisException:
            # Asking for the format first would cost every ordinary table a round trip.
            self.other_format = self._other_format()
            if self.other_format is None:
                raise
            super()._refresh()

    def _load(self) -> bool:
        self.schema = None
        if self._exists():
            self._fields = self._session.table(self._name.sql).schema
            self.schema = {field.name: field.dataType.simpleString() for field in self._fields}
        return self.schema is not None and self.other_format is None

    def _exists(self) -> bool:
        return self._catalog.exists(self._name)

    def _is_delta(self) -> bool:
        return self._exists() and (self.other_format is None or self._other_format() is None)

    def _other_format(self) -> str | None:
        rows = self._session.sql(f"DESCRIBE TABLE EXTENDED {self._name.sql}").collect()
        facts = {row.col_name: row.data_type for row in rows}
        if "VIEW" in facts.get("Type", ""):
            raise fault(Code.UNSUITABLE_TARGET, f"{self.label} is a view, so it cannot be written.")
        provider = str(facts.get("Provider", "hive")).lower()
        return None if provider == "delta" else provider

    def _history(self, limit: int) -> Sequence[Entry]:
        return [Entry.of(info) for info in commit_infos(self._session, self._name, limit)]

    def _claimed(self) -> int | None:
        return transaction_version(self._session, self._name, APP)

    def prefetch(self) -> None:
        # Spark replays the log, in a job of its own, when it first needs a version's files.
        self._session.sql(f"DESCRIBE DETAIL {self._name.sql}").collect()

    def _commit(self, frame: DataFrame, intent: WriteIntent, record: Record) -> None:
        try:
            self._send(frame, intent, record)
        except Exception as error:
            if conflict := _CONFLICT.search(str(error)):
                raise self._beaten(conflict[0]) from error
            raise

    def _send(self, frame: DataFrame, intent: WriteIntent, record: Record) -> None:
        if self.schema is None or intent.mode is WriteMode.REPLACE:
            self.layout.check(self.label, dict(frame.dtypes))
        elif intent.mode is WriteMode.MERGE:
            if self._rival_since(self._history(1)):
                return
            # MERGE takes no writer options, so an empty append commits the record after it.
            record = self._merge(frame, intent, record)
            frame, intent = self._session.table(self._name.sql).limit(0), WriteIntent.append()
        assert record.position is not None
        options = {
            "userMetadata": replace(record, user_metadata=self._user_metadata()).to_json(),
            "txnAppId": record.position.app,
            "txnVersion": str(record.position.sequence),
            "partitionOverwriteMode": "static",
        }
        if self.other_format:
            self._convert(frame, options)
        elif self.schema is None:
            self._create(frame, options)
        elif intent.mode is WriteMode.APPEND:
            evolve = {"mergeSchema": "true"} if intent.evolve else {}
            frame.writeTo(self._name.sql).options(**options, **evolve).append()
        else:
            self._overwrite(frame, options)

    def _rival_since(self, newest: Sequence[Entry]) -> bool:
        since = self._ledger.version or 0
        later = self._history(newest[0].version - since) if newest[0].version > since else ()
        return any(entry.record for entry in later)

    def _merge(self, frame: DataFrame, intent: WriteIntent, record: Record) -> Record:
        stored, table = self.schema or {}, self._name.sql
        new = [
            (n, type_) for n, type_ in frame.dtypes if n not in stored and n != intent.delete_when
        ]
        if new:
            wider = (
                self._session.table(table)
                .limit(0)
                .unionByName(frame.select([quote(n) for n, _ in new]).limit(0), True)
            )
            wider.writeTo(table).option("mergeSchema", "true").append()
        view = f"_etlantic_merge_{uuid.uuid4().hex}"
        frame.createTempView(view)
        try:
            statement = _merge_statement(table, view, Clauses.of(intent, frame.columns, stored))
            self._merged = self._session.sql(statement).collect()[0].num_affected_rows
        finally:
            self._session.catalog.dropTempView(view)
        position, (newest,) = record.position, self._history(1)
        assert position is not None and position.read_version is not None
        own = newest.operation == "MERGE" and newest.version == position.read_version + 1 + bool(
            new
        )
        return (
            replace(record, position=replace(position, read_version=newest.version))
            if own
            else record
        )

    def _spare(self) -> tuple[Logbook, str]:
        book = self._catalog.logbook(self._name.parent.child(spare.NAME))
        return book, SparkDriver(self._session, self._name).detail().id

    def _finish_layout(self) -> None:
        detail, table = SparkDriver(self._session, self._name).detail(), self._name.sql
        if unset := self.layout.unset(detail.properties):
            pairs = (f"{sql_string(key)} = {sql_string(value)}" for key, value in unset.items())
            self._session.sql(f"ALTER TABLE {table} SET TBLPROPERTIES ({', '.join(pairs)})")
        if (columns := self.layout.cluster_by) and columns != detail.cluster_by:
            self._session.sql(f"ALTER TABLE {table} CLUSTER BY ({', '.join(map(quote, columns))})")

    def _create(self, frame: DataFrame, options: dict[str, str]) -> None:
        self._catalog.create_schema(self._name.parent)
        writer = frame.writeTo(self._name.sql).using("delta").options(**options)
        if any(map(_NEEDS_COLUMN_MAPPING.search, frame.columns)):
            writer = writer.tableProperty("delta.columnMapping.mode", "name")
        for key, value in self.layout.properties.items():
            writer = writer.tableProperty(key, value)
        if self.layout.partition_by:
            writer = writer.partitionedBy(
                *(F.col(quote(name)) for name in self.layout.partition_by)
            )
        writer.createOrReplace()  # create() would drop the commit's metadata.

    def _overwrite(self, frame: DataFrame, options: dict[str, str]) -> None:
        stored = list((self.schema or {}).items())
        new = [(field.name, field.dataType.simpleString()) for field in frame.schema]
        wanted = () if self.layout.cluster_by else self.layout.partition_by
        moves = wanted is not None and wanted != self._partitions()
        if new[: len(stored)] == stored and not moves:
            # Unlike overwriteSchema, this keeps NOT NULL, comments and partitioning by itself.
            merge = {"mergeSchema": "true"} if len(new) > len(stored) else {}
            frame.writeTo(self._name.sql).options(**options, **merge).overwrite(F.lit(True))
            return
        comments = {field.name: field.metadata.get("comment") for field in self._fields}
        frame = frame.select(
            [
                F.col(quote(field.name)).alias(field.name, metadata=metadata)
                for field in frame.schema
                for comment in [comments.get(field.name)]
                for metadata in [({"comment": comment} if comment else {}) | field.metadata]
            ]
        )
        kept = self._partitions() if wanted is None else wanted
        partitions = [name for name in kept if name in frame.columns]
        options = {**options, "overwriteSchema": "true"}
        if partitions and len(partitions) < len(new):
            writer = frame.write.format("delta").mode("overwrite").options(**options)
            writer.partitionBy(*partitions).saveAsTable(self._name.sql)
        else:
            frame.writeTo(self._name.sql).options(**options).overwrite(F.lit(True))

    def _partitions(self) -> tuple[str, ...]:
        return SparkDriver(self._session, self._name).detail().partition_by

    def _convert(self, frame: DataFrame, options: dict[str, str]) -> None:
        """Replace a table of another format, which stays whole until the new one is committed."""
        aside = self._name.parent.child(f"{self._name.last}_before_delta_{uuid.uuid4().hex[:8]}")
        with self._catalog.hold(self._name.parent, frame) as rows:
            self._session.sql(f"ALTER TABLE {self._name.sql} RENAME TO {aside.sql}")
            try:
                self._create(rows, options)
            finally:
                if not self._exists():
                    self._session.sql(f"ALTER TABLE {aside.sql} RENAME TO {self._name.sql}")
        self._session.sql(f"DROP TABLE {aside.sql}")

    def _user_metadata(self) -> str | None:
        """Our record takes the place of the session's commit metadata, so it carries that."""
        try:
            return self._session.conf.get(_USER_METADATA, None)
        except PySparkException as error:
            if "CONFIG_NOT_AVAILABLE" not in str(error):
                raise
            return None  # On serverless nobody can have set it.


def _merge_statement(table: str, view: str, clauses: Clauses) -> str:
    def when(case: str, condition: str | None, action: str) -> str:
        return f" WHEN {case}{f' AND {condition}' if condition else ''} THEN {action}"

    values = clauses.values
    assignments = ", ".join(f"t.{name} = {value}" for name, value in values.items())
    insert = f"INSERT ({', '.join(values)}) VALUES ({', '.join(values.values())})"
    return (
        f"MERGE INTO {table} t USING {view} s ON {clauses.match}"
        + (when("MATCHED", clauses.delete_if, "DELETE") if clauses.delete_if else "")
        + when("MATCHED", clauses.update_if, f"UPDATE SET {assignments}")
        + when("NOT MATCHED", clauses.insert_if, insert)
    )
