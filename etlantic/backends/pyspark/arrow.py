"""DataFrames to and from Arrow. Spark 3.5 can do both, but has no public call for either."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
from pyspark.sql.pandas.serializers import ArrowStreamSerializer
from pyspark.sql.pandas.types import from_arrow_schema

from etlantic.backends.pyspark.jobs import is_connect
from etlantic.sdk import Schema, arrow


def collect(frame: Any, schema: Schema) -> pa.RecordBatchReader:
    blank = arrow.to_schema(schema).empty_table()
    if hasattr(type(frame), "toArrow"):
        table = frame.toArrow()
    elif is_connect(frame):
        table = frame._to_table()[0]
    else:
        batches = frame._collect_as_arrow()
        table = pa.Table.from_batches(batches) if batches else blank
    return arrow.stream(table, schema)


def create(session: Any, table: pa.Table) -> Any:
    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    if not table.num_rows:  # PySpark 4 fails on a timestamp column that has no chunks.
        return session.createDataFrame([], schema)
    if int(session.version.partition(".")[0]) >= 4:
        return session.createDataFrame(table, schema)
    if is_connect(session):
        # Databricks runtimes on Spark 3.5 ship a pyarrow that lacks this option.
        maps = {"maps_as_pydicts": "strict"} if "map<" in schema.simpleString() else {}
        return session.createDataFrame(table.to_pylist(**maps), schema)
    jvm = session._jvm
    batches = session.sparkContext._serialize_to_jvm(
        table.to_batches(max_chunksize=10_000),
        ArrowStreamSerializer(),
        jvm.PythonSQLUtils.readArrowStreamFromFile,
        lambda: jvm.ArrowIteratorServer(),
    )
    created = jvm.PythonSQLUtils.toDataFrame(batches, schema.json(), session._jsparkSession)
    return type(session.range(0))(created, session)
