"""A portable transformation as a silver or gold step, beside ordinary ones."""

import pytest

from etlantic import Data, Input, Output, Parameter, Transformation
from etlantic.transform import functions as F
from etlantic.transform import portable
from tests.sparkforge_compat.support import (
    NO_THRESHOLDS,
    builder_for,
    events,
    frame,
    ids,
    ok,
    silver_only,
)


class Event(Data):
    id: int


class Above(Transformation):
    rows: Input[Event]
    least: Parameter[int] = 0
    result: Output[Event]


@Above.portable
def above(rows, least):
    return rows.filter(F.col("id") >= least)


def run(spark, schema, gold):
    builder = builder_for(spark, schema)
    builder.with_bronze_rules(name="raw", rules={"id": ["not_null"]})
    silver = {"source_bronze": "raw", "rules": {"id": ["not_null"]}, "table_name": "clean"}
    builder.add_silver_transform(name="clean", transform=Above.step(least=2), **silver)
    builder.add_gold_transform(
        name="total", transform=gold, rules={"n": ["positive"]}, table_name="total"
    )
    return builder.to_pipeline().run_initial_load(bronze_sources={"raw": frame(spark, [1, 2, 3])})


def test_portable_steps_write_their_tables(spark, schema):
    report = run(spark, schema, portable(lambda clean: clean.agg(F.sum("id").alias("n"))))
    assert report.success, report.errors
    assert [row.n for row in spark.table(f"{schema}.total").collect()] == [5]


@pytest.mark.only("embedded")
def test_a_misspelt_column_fails_its_step_with_the_nearest_name(spark, schema):
    report = run(spark, schema, portable(lambda clean: clean.agg(F.sum("idd").alias("n"))))
    assert "Did you mean 'id'?" in str(report.errors)
    assert spark.table(f"{schema}.clean").count() == 2


@pytest.mark.only("embedded")
def test_quarantined_rows_can_be_replayed_through_a_portable_step(spark, schema):
    settings = NO_THRESHOLDS | {"on_invalid": "quarantine"}
    bronze = {"id": ["positive"]}
    builder = silver_only(
        spark, schema, builder=settings, bronze=bronze, transform=portable(lambda raw: raw)
    )
    pipeline = builder.to_pipeline()
    ok(pipeline.run_initial_load(events(spark, (-1, 1), (3, 3))))
    ok(pipeline.replay_quarantine("raw", lambda rows: rows.withColumn("id", -rows.id), keys="id"))
    assert ids(spark, f"{schema}.clean") == [1, 3]
