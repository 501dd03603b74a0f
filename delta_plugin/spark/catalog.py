"""Tables in a Spark session's catalog."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from delta_plugin.logbook import Logbook, Row
from delta_plugin.names import TableName, quote
from delta_plugin.spark.logbook import SparkLogbook, literal_frame
from delta_plugin.spark.stages import Stages
from delta_plugin.spark.target import SparkTarget
from etlantic.sdk import Schema, Target


class SparkCatalog:
    def __init__(self, session: SparkSession) -> None:
        self.session = session

    def exists(self, name: TableName) -> bool:
        return self.session.catalog.tableExists(name.sql)

    def create_schema(self, name: TableName) -> None:
        # Asking first spares users who may write to a schema but not create one.
        if name.parts and not self.session.catalog.databaseExists(name.sql):
            self.session.sql(f"CREATE SCHEMA IF NOT EXISTS {name.sql}")

    def read(self, name: TableName, version: int | None = None) -> DataFrame:
        if version is None:
            return self.session.table(name.sql)
        return self.session.read.option("versionAsOf", version).table(name.sql)

    def open(self, name: TableName) -> Target:
        Stages(self.session, name.parent).sweep_claimed()
        return SparkTarget(self, name)

    def logbook(self, name: TableName) -> Logbook:
        return SparkLogbook(self, name)

    def frame_of(self, rows: Sequence[Row], columns: Schema) -> DataFrame:
        return literal_frame(self.session, rows, columns)

    def count(self, name: TableName) -> int | None:
        """None if there is no such table."""
        return self.read(name).count() if self.exists(name) else None

    @contextmanager
    def hold(self, schema: TableName, frame: DataFrame) -> Iterator[DataFrame]:
        """The rows of `frame`, stored for the length of the block."""
        fields = frame.schema.fields
        # Stored by position, since a table cannot take every column name, or a void column.
        stored = [
            F.col(quote(field.name)).alias(f"c{index}")
            for index, field in enumerate(fields)
            if field.dataType.typeName() != "void"
        ]
        with self._stored(schema, frame.select(*stored, F.lit(0).alias("row"))) as table:
            yield table.select(
                [
                    (
                        F.lit(None) if field.dataType.typeName() == "void" else F.col(f"c{index}")
                    ).alias(field.name, metadata=field.metadata)
                    for index, field in enumerate(fields)
                ]
            )

    def _stored(self, schema: TableName, frame: DataFrame) -> AbstractContextManager[DataFrame]:
        self.create_schema(schema)
        return Stages(self.session, schema).holding(frame)
