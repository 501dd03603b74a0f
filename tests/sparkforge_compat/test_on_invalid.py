"""What becomes of rows that break a rule."""

import pytest
from pyspark.sql import functions as F

from tests.sparkforge_compat.support import (
    NO_THRESHOLDS,
    codes,
    events,
    frame,
    ids,
    ok,
    rows,
    silver_only,
)

embedded = pytest.mark.only("embedded")
QUARANTINE = NO_THRESHOLDS | {"on_invalid": "quarantine"}


@embedded
@pytest.mark.parametrize(
    ("on_builder", "on_step", "expected"),
    [("drop", None, [2]), ("keep", None, [-1, 2]), ("keep", "keep", [-1, 1, 2])],
)
def test_keep_on_the_builder_affects_only_steps_that_write_nothing(
    spark, schema, on_builder, on_step, expected
):
    builder = silver_only(
        spark,
        schema,
        builder=NO_THRESHOLDS | {"on_invalid": on_builder},
        bronze={"id": ["positive"]},
        rules={"id": ["id <> 1"], "ts": []},
        on_invalid=on_step,
    )
    report = ok(builder.to_pipeline().run_initial_load(events(spark, (-1, 1), (1, 2), (2, 3))))
    assert ids(spark, f"{schema}.clean") == expected
    assert report.silver_results["clean"]["rows_written"] == len(expected)
    assert codes(report.warnings) == (["L3"] if on_builder == "drop" else [])


def test_quarantine_is_written_even_when_the_gate_fails_and_only_once(spark, schema):
    rules = {"id": ["positive", "non_zero"], "ts": []}
    pipeline = silver_only(spark, schema, rules=rules, on_invalid="quarantine").to_pipeline()
    first = pipeline.run_initial_load(source := events(spark, (1, 1), (0, 2), (-1, 3), (-1, 3)))
    assert codes(first.errors) == codes(pipeline.run_initial_load(source).errors) == ["L2"]
    assert rows(spark, f"{schema}.clean_quarantine", "id", "_failed_rules", "_run_id") == [
        (-1, "id: positive", first.execution_id),
        (-1, "id: positive", first.execution_id),
        (0, "id: positive; id: non_zero", first.execution_id),
    ]


@embedded
def test_a_bronze_quarantine_grows_by_new_rows_and_survives_a_refresh(spark, schema):
    builder = silver_only(spark, schema, bronze={"id": ["positive"]}, builder=QUARANTINE)
    pipeline = builder.to_pipeline()
    ok(pipeline.run_initial_load(events(spark, (1, 1), (-1, 2))))
    ok(pipeline.run_incremental(events(spark, (1, 1), (-1, 2), (-2, 3), (2, 4))))
    ok(pipeline.run_full_refresh(events(spark, (1, 1))))
    assert ids(spark, f"{schema}.raw_quarantine") == [-2, -1]


@embedded
def test_a_load_time_does_not_make_a_quarantined_row_new(spark, schema):
    def stamped(spark, raw, prior):
        return raw.withColumn("loaded", F.current_timestamp())

    rules = {"id": ["positive"], "loaded": []}
    builder = silver_only(spark, schema, transform=stamped, rules=rules, builder=QUARANTINE)
    for _ in range(2):
        ok(builder.to_pipeline().run_full_refresh({"raw": frame(spark, [1, -1])}))
    assert ids(spark, f"{schema}.clean_quarantine") == [-1]


@embedded
def test_a_quarantine_follows_new_and_retyped_columns(spark, schema):
    builder = silver_only(spark, schema, rules={"id": ["positive"]}, builder=QUARANTINE)
    pipeline = builder.to_pipeline()
    ok(pipeline.run_full_refresh({"raw": frame(spark, [(-1, 5)], "id int, v int")}))
    ok(pipeline.run_full_refresh({"raw": frame(spark, [(-2, "x", 1)], "id int, v string, w int")}))
    found = rows(spark, f"{schema}.clean_quarantine", "id", "v", "v_string", "w")
    assert found == [(-2, None, "x", 1), (-1, 5, None, None)]


def test_each_random_row_is_in_exactly_one_output(spark, schema):
    builder = silver_only(
        spark,
        schema,
        transform=lambda spark, raw, prior: raw.withColumn("token", F.expr("uuid()")),
        rules={"id": [], "token": ["token < '8'"]},
        builder=QUARANTINE,
    )
    report = ok(builder.to_pipeline().run_initial_load({"raw": spark.range(1000)}))
    kept, rejected = (rows(spark, f"{schema}.{n}") for n in ("clean", "clean_quarantine"))
    assert sorted(row[0] for row in kept + rejected) == list(range(1000))
    assert all(row[1] < "8" for row in kept) and all(row[1] >= "8" for row in rejected)
    assert report.silver_results["clean"]["rows_written"] == len(kept)
    assert report.result["clean:rules"].validation.invalid_records == len(rejected)
