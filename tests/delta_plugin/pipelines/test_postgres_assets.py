"""PostgreSQL as an asset of pipelines that are no recipe."""

import pytest

from etlantic import IncrementalStrategy, WriteIntent
from etlantic.storage.postgres import PostgresTable
from sparkforge_compat import PipelineBuilder
from tests.support.graphs import Bench, sink, source, step

EVENTS = "CREATE TABLE events (id serial, at timestamptz DEFAULT now())"
ADD = "INSERT INTO events DEFAULT VALUES"


def test_any_engine_reads_and_writes_it_incrementally(db, writer):
    db.sql(f"{EVENTS}; {ADD}")
    bench = Bench(
        source(incremental=IncrementalStrategy.watermark("at")),
        step("same", "raw"),
        sink("out", "same", write=WriteIntent.merge(["id"])),
        assets={"raw": f"{db.url}#events", "out": f"{db.url}#copies.events"},
    )
    slow = writer()
    slow.execute(ADD)
    db.sql(ADD)
    bench.ok()
    slow.commit()
    bench.ok()
    assert db.sql("SELECT id FROM copies.events ORDER BY 1") == [("1",), ("2",), ("3",)]


@pytest.mark.only("embedded")
def test_a_bronze_step_loses_no_late_commit(db, writer, spark, schema):
    db.sql(f"{EVENTS}; {ADD}")
    rules = {"id": ["not_null"], "at": []}
    builder = PipelineBuilder(spark=spark, schema=schema, verbose=False)
    builder.with_bronze_sql_source(
        name="raw", sql_source=PostgresTable(db.url, "events"), rules=rules, incremental_col="at"
    )
    builder.add_silver_transform(
        name="clean",
        transform=lambda _, df, __: df,
        rules=rules,
        table_name="clean",
        watermark_col="at",
    )
    pipeline, slow = builder.to_pipeline(), writer()
    slow.execute(ADD)
    db.sql(ADD)

    pipeline.run_initial_load().raise_for_errors()
    slow.commit()
    pipeline.run_incremental().raise_for_errors()

    assert sorted(row.id for row in spark.table(f"{schema}.clean").collect()) == [1, 2, 3]
