"""The real SparkForge and ours, on one Spark. Set SPARKFORGE_SRC to its `src` folder."""

import os
import sys
from unittest.mock import patch

import pytest
from pyspark.sql import functions as F

import sparkforge_compat
from tests.sparkforge_compat.support import at, frame, ok, rows

pytestmark = [
    pytest.mark.only("classic"),
    pytest.mark.skipif("SPARKFORGE_SRC" not in os.environ, reason="SPARKFORGE_SRC is not set"),
]

ORDERS = [(n, "ab"[n % 2], n - 1.0, at(n)) for n in range(1, 9)]
TABLES = ("orders", "sales")
TIMES = ("pipeline_id", "execution_id", "time", "duration", "duration_seconds")


@pytest.fixture(scope="module")
def real(spark):
    """SparkForge's builder. It keeps the import names meanwhile, since it imports lazily."""
    source = os.environ["SPARKFORGE_SRC"]
    ours = {n: sys.modules.pop(n) for n in list(sys.modules) if n.startswith("pipeline_builder")}
    with patch.object(sys, "path", [source, *sys.path]):
        from pipeline_builder.engine_config import configure_engine

        configure_engine(spark=spark)
        from pipeline_builder import PipelineBuilder

        assert PipelineBuilder is not sparkforge_compat.PipelineBuilder
        yield PipelineBuilder
    for name in [name for name in sys.modules if name.startswith("pipeline_builder")]:
        del sys.modules[name]
    sys.modules.update(ours)
    spark.catalog.clearCache()


def run(builder_class, spark, schema, mode, size):
    builder = builder_class(spark=spark, schema=schema, min_silver_rate=50, verbose=False)
    builder.with_bronze_rules(name="raw", rules={"id": ["not_null"]}, incremental_col="ts")
    builder.add_silver_transform(
        name="orders",
        transform=lambda spark, raw, prior: raw.withColumn("shop", F.upper("shop")),
        rules={"shop": [["in", ["A", "B"]]], "amount": ["positive"], "ts": [], "absent": []},
        table_name="orders",
        watermark_col="ts",
    )
    builder.add_gold_transform(
        name="sales",
        transform=lambda spark, silvers: silvers["orders"].groupBy("shop").sum("amount"),
        rules={"shop": [F.col("shop").isNotNull()], "sum(amount)": []},
        table_name="sales",
        schema_override=frame(spark, [], "shop string, total double").schema,
    )
    source = frame(spark, ORDERS[:size], "id int, shop string, amount double, ts timestamp")
    return ok(getattr(builder.to_pipeline(), mode)(bronze_sources={"raw": source}))


def comparable(value, schema):
    if isinstance(value, dict):
        kept = (key for key in value if not key.endswith((*TIMES, "warnings")))
        return {key: comparable(value[key], schema) for key in kept}
    return value.replace(schema, "") if isinstance(value, str) else value


def stored(spark, schema):
    return [(spark.table(f"{schema}.{t}").schema, rows(spark, f"{schema}.{t}")) for t in TABLES]


def test_each_gives_the_same_tables_and_reports_and_continues_the_others(spark, schema, real):
    schemas, builders = (f"{schema}_a", f"{schema}_b"), [real, sparkforge_compat.PipelineBuilder]
    for mode, size in (("run_initial_load", 4), ("run_incremental", 6), ("run_incremental", 8)):
        first, second = (
            (comparable(run(builder, spark, name, mode, size).to_dict(), name), stored(spark, name))
            for builder, name in zip(builders, schemas, strict=True)
        )
        assert first == second
        builders.reverse()
    assert rows(spark, f"{schemas[0]}.sales") == [("A", 16.0), ("B", 12.0)]
