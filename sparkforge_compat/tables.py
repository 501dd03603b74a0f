"""SparkForge's `table_operations`. A write is an ordinary run of one source and one sink."""

from __future__ import annotations

from typing import Any

from delta_plugin import TableName
from etlantic import DiagnosticError, Graph, Pipeline, Sink, Source, WriteIntent
from etlantic.sdk import Given
from sparkforge_compat.errors import DataError
from sparkforge_compat.mock_backend import backend_for
from sparkforge_compat.spark import catalog_for, is_sparkless, name_in, session_of

_IMPLIED_OPTIONS = {"overwriteschema", "mergeschema", "partitionoverwritemode"}
_DELTA_SETTINGS = ("catalog.spark_catalog", "extensions", "sources.default")


def fqn(schema: str, table: str) -> str:
    if not (schema and table):
        raise ValueError("Schema and table names cannot be empty")
    return f"{schema}.{table}"


def is_delta_lake_available(spark: Any) -> bool:
    """Databricks and the embedded session have Delta built in. Other sessions configure it."""
    if is_sparkless(spark) or "delta_catalog" in vars(spark):
        return not is_sparkless(spark)
    from pyspark.errors import PySparkException

    try:
        settings = (spark.conf.get(f"spark.sql.{key}", None) for key in _DELTA_SETTINGS)
        return any("delta" in (value or "").lower() for value in settings)
    except PySparkException as error:
        if "CONFIG_NOT_AVAILABLE" not in str(error):
            raise
        return True  # Only Databricks serverless hides them.


def table_exists(spark: Any, fqn: str) -> bool:
    """False for a name that no table could have."""
    try:
        TableName.parse(fqn)
    except DiagnosticError:
        return False
    return bool(catalog_for(spark).exists(name_in(spark, fqn)))


def read_table(spark: Any, fqn: str) -> Any:
    if not table_exists(spark, fqn):
        raise DataError(f"Table {fqn} does not exist")
    return catalog_for(spark).read(name_in(spark, fqn))


def drop_table(spark: Any, fqn: str) -> bool:
    """Whether there was a table to drop."""
    if found := table_exists(spark, fqn):
        name = name_in(spark, fqn)
        spark.sql(f"DROP TABLE IF EXISTS {name if is_sparkless(spark) else name.sql}")
    return found


def write_overwrite_table(df: Any, fqn: str, **options: object) -> int:
    """Replace the table's rows and schema in one commit. Gives the number of rows written."""
    return _write(df, fqn, WriteIntent.replace(), options)


def write_append_table(df: Any, fqn: str, **options: object) -> int:
    evolve = str(options.get("mergeSchema")).lower() == "true"
    return _write(df, fqn, WriteIntent.append(evolve=evolve), options)


def _write(df: Any, name: str, intent: WriteIntent, options: dict[str, object]) -> int:
    if others := sorted(key for key in options if key.lower() not in _IMPLIED_OPTIONS):
        raise DataError(
            f"Failed to write table {name}: the options {others} are not supported",
            suggestions=["Use df.write.format('delta').options(...).saveAsTable(...)"],
        )
    backend, source = backend_for(session_of(df)), Source(name="rows", asset="rows")
    sink = Sink(name="table", input=source.result, asset="table", write=intent)
    try:
        assets = {"rows": Given("rows", df), "table": backend.table(name)}
        profile = backend.profile(str(TableName.parse(name).parent) or "default", assets=assets)
        result = Pipeline.from_graph(Graph(name, [source, sink])).run(profile).raise_for_errors()
    except DiagnosticError as error:
        raise DataError(f"Failed to write table {name}: {error}", cause=error) from error
    written = result[sink.name].materialization
    return written.rows if written else 0
