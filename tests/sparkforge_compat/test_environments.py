"""Notebooks, Unity Catalog names and serverless limits."""

import asyncio

import pytest

from tests.sparkforge_compat.support import events, ids, ok, rows, silver_only, with_gold


def test_runs_under_an_event_loop_with_a_catalog_in_the_schema_name(spark, schema):
    pipeline = with_gold(silver_only(spark, f"spark_catalog.{schema}"))

    async def cell():
        ok(pipeline.run_initial_load(bronze_sources=events(spark, (1, 10))))
        return ok(pipeline.run_incremental(bronze_sources=events(spark, (1, 10), (2, 11))))

    report = asyncio.run(cell())
    assert report.silver_results["clean"]["output_table"] == f"spark_catalog.{schema}.clean"
    assert ids(spark, f"{schema}.clean") == [1, 2]
    assert rows(spark, f"spark_catalog.{schema}.totals") == [(2,)]


@pytest.mark.only("connect")
@pytest.mark.parametrize(
    "forbidden",
    [
        lambda spark: spark.range(1).cache(),
        lambda spark: spark.range(1).persist(),
        lambda spark: spark.range(1).localCheckpoint(),
        lambda spark: spark.range(1).rdd,
        lambda spark: spark.sparkContext,
        lambda spark: spark.sql("CACHE TABLE t"),
        lambda spark: spark.conf.set("spark.sql.sources.partitionOverwriteMode", "static"),
        lambda spark: spark.conf.get("spark.sql.warehouse.dir", None),
    ],
)
def test_the_connect_set_up_refuses_what_serverless_refuses(spark, forbidden):
    assert spark.conf.get("spark.sql.session.timeZone") == "UTC"
    with pytest.raises(Exception, match=r"NOT_SUPPORTED|NOT_AVAILABLE|NOT_IMPLEMENTED"):
        forbidden(spark)
