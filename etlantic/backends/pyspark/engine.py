"""Keeps to what Databricks serverless allows: no cache, RDD or change of conf."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType, StructField, StructType

from etlantic.backends.pyspark import errors
from etlantic.backends.pyspark.columns import EPOCH, OPERATIONS, Translator, quote
from etlantic.backends.pyspark.compiler import PySparkCompiler
from etlantic.backends.pyspark.jobs import ClassicJobs, ConnectJobs, is_connect
from etlantic.sdk import Code, Engine, Expr, Failure, JobScope, Schema, arrow, expr, fault
from etlantic.transform.compiler import Capabilities, Compiler

if TYPE_CHECKING:
    import pyarrow as pa

# What, in a query plan, can give other rows on a second pass or runs the user's Python again.
_VOLATILE = re.compile(
    r"\b(?:rand|randn|random|randstr|uniform|uuid|shuffle|monotonically_increasing_id"
    r"|spark_partition_id)\(|Limit|fetch=|limit=|Sample|JDBCRelation"
    r"|EvalPython|InPandas|InArrow|MapPartitions|pythonUDF|PySpark|UDF[(:]|@[0-9a-z]{20,}\("
)


class PySparkEngine(Engine):
    name = "pyspark"
    operations = OPERATIONS
    longest_chain = 8  # Spark Connect refuses a plan of about 45 nested operations.

    def __init__(self, session: SparkSession | None = None) -> None:
        session = session or SparkSession.getActiveSession()
        if session is None:
            raise fault(
                Code.INVALID_ARGUMENT,
                "The pyspark engine needs a session, and none is active.",
                "Start one, or pass engine_options={'session': spark} to the profile.",
            )
        self.session = session

    def is_frame(self, value: object) -> bool:
        return hasattr(type(value), "withColumns") and hasattr(type(value), "sparkSession")

    def schema(self, frame: DataFrame) -> Schema:
        fields = _known_fields(frame).values() or frame.schema
        return {field.name: field.dataType.simpleString() for field in fields}

    def empty(self, schema: Schema) -> DataFrame:
        columns = [F.lit(None).cast(type_).alias(name) for name, type_ in schema.items()]
        return self.session.range(0).select(columns)

    def select(self, frame: DataFrame, columns: Sequence[str]) -> DataFrame:
        known = _known_fields(frame)
        fields = [known[name] for name in columns] if known.keys() >= set(columns) else []
        present = list(known) if is_connect(frame) else frame.columns
        # Naming every column of a wide frame costs several calls to the JVM for each.
        if columns and present[: len(columns)] == list(columns):
            extra = present[len(columns) :]
            if all(name.startswith("_etlantic_") for name in extra) and {*extra}.isdisjoint(
                columns
            ):
                return _knowing(frame.drop(*extra), fields) if extra else frame
        return _knowing(frame.select([quote(name) for name in columns]), fields)

    def with_columns(self, frame: DataFrame, columns: Mapping[str, Expr]) -> DataFrame:
        if not columns:
            return frame
        translate, known = self._translator(frame), _known_fields(frame)
        added = frame.withColumns({name: translate(value) for name, value in columns.items()})
        if not known or any(
            value.op != "is_true" or name in known for name, value in columns.items()
        ):
            return added
        flags = (StructField(name, BooleanType(), False) for name in columns)
        return _knowing(added, [*known.values(), *flags])

    def filter(self, frame: DataFrame, condition: Expr) -> DataFrame:
        return frame if condition is expr.TRUE else frame.where(self._translator(frame)(condition))

    def limit(self, frame: DataFrame, rows: int) -> DataFrame:
        return frame.limit(rows)

    def union(self, first: DataFrame, second: DataFrame) -> DataFrame:
        return first.unionByName(second)

    def anti_join(self, frame: DataFrame, other: DataFrame, on: Sequence[str]) -> DataFrame:
        keys = {name: f"_etlantic_key_{index}" for index, name in enumerate(on)}
        right = other.select([F.col(quote(name)).alias(key) for name, key in keys.items()])
        matches = (F.col(quote(name)).eqNullSafe(F.col(key)) for name, key in keys.items())
        return frame.join(right, reduce(lambda a, b: a & b, matches), "left_anti")

    def aggregate(self, frame: DataFrame, measures: Mapping[str, Expr]) -> dict[str, Any]:
        translate = self._translator(frame)
        columns, instants = [], set()
        for name, measure in measures.items():
            column = translate(measure)
            if measure.op in ("min", "max") and self._is_instant(frame, measure.args[0]):
                # PySpark would hand back a wall-clock reading in the driver's zone.
                column = F.unix_micros(column)
                instants.add(name)
            columns.append(column.alias(name))
        values = dict(zip(measures, frame.agg(*columns).collect()[0], strict=True))
        for name in instants:
            if values[name] is not None:
                values[name] = EPOCH + timedelta(microseconds=values[name])
        return values

    def is_repeatable(self, frame: Any) -> bool:
        # explain() only prints, and redirecting stdout is not safe among threads.
        if is_connect(frame):
            plan = frame._explain_string(mode="formatted")
        else:
            utilities = frame._sc._jvm.PythonSQLUtils
            plan = utilities.explainString(frame._jdf.queryExecution(), "formatted")
        return not _VOLATILE.search(plan)

    def materialize(self, frame: DataFrame) -> DataFrame:
        return frame.localCheckpoint()

    def to_arrow(self, frame: DataFrame) -> pa.RecordBatchReader:
        arrow.library()  # Only a hand-over needs pyarrow, which a cluster may lack.
        from etlantic.backends.pyspark.arrow import collect

        return collect(frame, self.schema(frame))

    def from_arrow(self, data: pa.Table | pa.RecordBatchReader) -> DataFrame:
        table = arrow.table(data)
        from etlantic.backends.pyspark.arrow import create

        frame: DataFrame = create(self.session, table)
        return frame

    def scan_parquet(self, path: Path) -> DataFrame | None:
        """Not on a cluster, which has no such file, nor where Spark would read a pattern."""
        plain = re.fullmatch(r"[\w/.-]+\.parquet", str(path.resolve()), re.ASCII)
        if not (plain and getattr(type(self.session), "sees_local_files", False)):
            return None
        import pyarrow.parquet as pq

        stored = pq.read_schema(path)
        schema = arrow.from_schema(stored)
        if path.name[0] in "._" or stored.types != arrow.to_schema(schema).types:
            return None
        frame = self.session.read.parquet(plain[0])
        return frame if self.schema(frame) == schema else None

    def sink_parquet(self, frame: DataFrame, path: Path) -> bool:
        write = getattr(type(self.session), "write_parquet_file", None)
        return bool(write and write(self.session, frame, path))

    def asserting(
        self, frame: DataFrame, condition: Expr, column: str
    ) -> tuple[DataFrame, Callable[[Exception], bool]]:
        # Analysis errors print the plan, so the token must not appear in it whole.
        head, tail = "invalid-row-", uuid.uuid4().hex
        refusal = F.raise_error(F.concat(F.lit(head), F.lit(tail)))
        # spark_partition_id() pins the check in place: a deterministic one could be moved below a
        # join or limit, and fire on rows that the transform drops.
        holds = self._translator(frame)(condition) & (F.spark_partition_id() >= 0)
        checked = F.when(holds, F.col(quote(column))).otherwise(refusal)
        metadata = frame.schema[column].metadata
        guarded = frame.withColumn(column, checked)
        if metadata:
            guarded = guarded.withMetadata(column, metadata)
        guarded = _knowing(guarded, list(_known_fields(frame).values()))

        def is_refusal(error: Exception) -> bool:
            # Connect may hide the cause of a failed task. Any other cause will then recur.
            return head + tail in str(error) or "TASK_WRITE_FAILED" in str(error)

        return guarded, is_refusal

    @classmethod
    def capabilities(cls, options: Mapping[str, Any]) -> Capabilities | None:
        return PySparkCompiler.capabilities

    def compiler(self) -> Compiler[Any]:
        return PySparkCompiler()

    def classify(self, error: BaseException) -> Failure:
        if type(error).__module__.partition(".")[0] in ("pyspark", "py4j", "delta"):
            return errors.classify(error)
        return super().classify(error)

    def jobs(self, run_id: str) -> JobScope:
        scope = ConnectJobs if is_connect(self.session) else ClassicJobs
        return scope(self.session, f"etlantic-{run_id}")

    def _translator(self, frame: DataFrame) -> Translator:
        return Translator(partial(self.schema, frame))

    def _is_instant(self, frame: DataFrame, value: Expr) -> bool:
        while value.op == "only_if":
            value = value.args[0]
        type_ = value.value if value.op == "try_cast" else self.schema(frame).get(value.value)
        return bool(type_ == "timestamp")


def _known_fields(frame: DataFrame) -> dict[str, StructField]:
    """A Connect frame's columns, if it has them already and no name is repeated."""
    schema = vars(frame).get("_cached_schema") if is_connect(frame) else None
    fields = {field.name: field for field in schema or ()}
    return fields if len(fields) == len(schema or ()) else {}


def _knowing(frame: DataFrame, fields: list[StructField]) -> DataFrame:
    """Spare Connect the round trip for a schema that follows from the one before."""
    if fields:
        vars(frame)["_cached_schema"] = StructType(fields)
    return frame
