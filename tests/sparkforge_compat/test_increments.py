"""Each valid row lands once, with a watermark (L5) or without (L6)."""

import uuid
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyspark.sql import functions as F

from tests.sparkforge_compat.support import (
    EVENTS,
    NO_THRESHOLDS,
    at,
    codes,
    events,
    frame,
    ids,
    ok,
    silver_only,
    total,
    with_gold,
)

embedded = pytest.mark.only("embedded")


def written(report, step="clean"):
    return ok(report).silver_results[step]["rows_written"]


def test_new_tied_and_null_rows_land_once(spark, schema):
    pipeline, source = silver_only(spark, schema).to_pipeline(), [(1, 10), (2, 11)]
    ok(pipeline.run_initial_load(events(spark, *source)))
    for new in ([(3, 12)], [(4, 12), (5, None)]):
        source += new
        assert written(report := pipeline.run_incremental(events(spark, *source))) == len(new)
        assert written(pipeline.run_incremental(events(spark, *source))) == 0
    assert codes(report.warnings) == ["L5"]
    assert ids(spark, f"{schema}.clean") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    "first", ["run_incremental", pytest.param("run_initial_load", marks=embedded)]
)
def test_rows_that_reach_a_live_source_during_the_run_land_once(spark, schema, table, first):
    source, today, arriving = table("source"), date.today(), [[(3, date.today()), (4, None)]]
    source.create(frame(spark, [(1, today), (2, today)], "id int, ts date"))

    def while_rows_arrive(spark, raw, silvers):
        if arriving:
            source.append(frame(spark, arriving.pop(), "id int, ts date"))
        return raw

    pipeline = silver_only(spark, schema, transform=while_rows_arrive).to_pipeline()
    ok(getattr(pipeline, first)({"raw": spark.table(source.name)}))
    ok(pipeline.run_incremental({"raw": spark.table(source.name)}))
    assert ids(spark, f"{schema}.clean") == [1, 2, 3, 4]


def test_the_bound_follows_other_writers_deletes_and_restores(spark, schema, table):
    clean, source = table("clean"), events(spark, (1, 10), (2, 11), (3, 12))
    pipeline = silver_only(spark, schema).to_pipeline()
    clean.create(events(spark, (1, 10))["raw"])
    assert written(pipeline.run_incremental(events(spark, (1, 10), (2, 11)))) == 1
    clean.append(events(spark, (3, 12))["raw"])
    assert written(pipeline.run_incremental(source)) == 0
    clean.delete("id = 3")
    assert written(pipeline.run_incremental(source)) == 1
    clean.restore(0)
    assert written(pipeline.run_incremental(source)) == 2
    assert ids(spark, clean.name) == [1, 2, 3]


@embedded
def test_state_survives_compaction_and_a_renamed_step(spark, schema, table):
    pipeline = silver_only(spark, schema).to_pipeline()
    ok(pipeline.run_initial_load(events(spark, (1, 10))))
    ok(pipeline.run_incremental(events(spark, (1, 10), (2, 11))))
    table("clean").compact()
    renamed = silver_only(spark, schema, name="renamed").to_pipeline()
    ok(renamed.run_incremental(events(spark, (1, 10), (2, 11), (3, 11))))
    assert ids(spark, f"{schema}.clean") == [1, 2, 3]


@embedded
def test_an_expired_log_loses_and_repeats_nothing(spark, schema, table):
    pipeline, clean = silver_only(spark, schema).to_pipeline(), table("clean")
    ok(pipeline.run_initial_load(events(spark, (1, 10))))
    ok(pipeline.run_incremental(events(spark, (1, 10), (2, 11))))
    clean.delta.alter.set_table_properties({"delta.logRetentionDuration": "interval 0 days"})
    clean.delta.create_checkpoint()
    clean.delta.cleanup_metadata()
    assert not any("userMetadata" in commit for commit in clean.delta.history())
    ok(pipeline.run_incremental(events(spark, (1, 10), (2, 11), (3, 12))))
    assert ids(spark, clean.name) == [1, 2, 3]


@embedded
@pytest.mark.parametrize("gate", ["bronze", "rules"])
def test_a_rejected_row_dated_2099_does_not_move_the_bound(spark, schema, gate):
    rules = {gate: {"id": ["positive"], "ts": []}}
    pipeline = silver_only(spark, schema, builder=NO_THRESHOLDS, **rules).to_pipeline()
    source = [(1, at(10)), (-1, at(0, year=2099))]
    for id_ in (2, 3, 4):
        source.append((id_, at(10 + id_)))
        ok(pipeline.run_incremental({"raw": frame(spark, source, EVENTS)}))
    assert ids(spark, f"{schema}.clean") == [1, 2, 3, 4]


@embedded
def test_rows_below_the_bound_are_skipped_and_a_second_copy_of_a_tie_is_not(spark, schema):
    pipeline = silver_only(spark, schema).to_pipeline()
    ok(pipeline.run_initial_load(events(spark, (1, 10))))
    ok(pipeline.run_incremental(events(spark, (1, 10), (1, 10), (2, 9))))
    assert ids(spark, f"{schema}.clean") == [1, 1]


@embedded
@pytest.mark.parametrize(
    "batches",
    [
        [[(1, 1), (2, 2)], [(3, 2), (4, 3)], [(5, 3)]],
        [[(1, 1), (2, None)], [(3, 2), (4, None)], [(5, 3), (6, None), (7, None)]],
    ],
)
def test_a_caller_may_pass_only_new_rows(spark, schema, batches):
    pipeline = silver_only(spark, schema).to_pipeline()
    for batch in batches:
        assert written(pipeline.run_incremental(events(spark, *batch))) == len(batch)
        assert written(pipeline.run_incremental(events(spark, *batch))) == 0


KEYS = {
    "date": [date(2024, 1, day) for day in (1, 2, 3)],
    "bigint": [2**60 + n for n in range(3)],
    "double": [0.1, 0.2, 0.30000000000000004],
    "decimal(38,20)": [Decimal(f"1.0000000000000000000{n}") for n in (1, 2, 3)],
    "string": ["a'", "b\\", "c${x}"],
    "timestamp_ntz": [f"2024-03-10 02:30:00.00000{n}" for n in (1, 2, 3)],
}


@embedded
@pytest.mark.parametrize("type_", KEYS)
def test_watermarks_of_other_types(spark, schema, type_):
    pipeline, (low, middle, high) = silver_only(spark, schema).to_pipeline(), KEYS[type_]
    source = [(1, low), (2, middle), (3, middle), (4, high)]
    for size in (2, 4, 4):
        ok(pipeline.run_incremental({"raw": frame(spark, source[:size], f"id int, ts {type_}")}))
    assert ids(spark, f"{schema}.clean") == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "stored",
    [
        "timestamp(ts)",
        pytest.param("date(ts)", marks=embedded),
        pytest.param("current_timestamp()", marks=embedded),
    ],
)
def test_a_text_key_with_a_watermark_column_made_from_it_or_from_the_clock(spark, schema, stored):
    pipeline = silver_only(
        spark,
        schema,
        transform=lambda spark, raw, prior: raw.selectExpr("id", f"{stored} AS mark"),
        rules={"id": [], "mark": []},
        watermark_col="mark",
    ).to_pipeline()
    source = [(1, "2024-01-01 09:00:00"), (2, "2024-01-02 09:00:00"), (3, "2024-01-02 10:00:00")]
    for size in (2, 3, 3):
        ok(pipeline.run_incremental({"raw": frame(spark, source[:size], "id int, ts string")}))
    assert ids(spark, f"{schema}.clean") == [1, 2, 3]


def test_a_timestamp_key_with_a_date_watermark(spark, schema):
    pipeline = silver_only(
        spark,
        schema,
        transform=lambda spark, raw, prior: raw.selectExpr("id", "date(ts) AS day"),
        rules={"id": [], "day": []},
        watermark_col="day",
    ).to_pipeline()
    source = [(1, 9), (2, 10), (3, 11)]
    for size in (2, 3, 3):
        ok(pipeline.run_incremental(events(spark, *source[:size])))
    assert ids(spark, f"{schema}.clean") == [1, 2, 3]


def test_a_key_that_is_the_clock(spark, schema):
    pipeline = silver_only(spark, schema).to_pipeline()
    for batch in ([1, 2], [3]):
        source = frame(spark, batch).withColumn("ts", F.current_timestamp())
        assert written(pipeline.run_incremental({"raw": source})) == len(batch)
    assert ids(spark, f"{schema}.clean") == [1, 2, 3]


@embedded
def test_too_many_ties_are_compared_by_count(spark, schema):
    def run(rows, day="least(id div 1500, 1)"):
        return pipeline.run_incremental({"raw": spark.range(rows).selectExpr("id", f"{day} ts")})

    pipeline = silver_only(spark, schema).to_pipeline()
    assert [written(run(1500)), written(run(1500)), written(run(3000))] == [1500, 0, 1500]
    (error,) = run(3001).errors
    assert "[L5]" in error and "merge_keys=" in error
    assert spark.table(f"{schema}.clean").count() == 3000


@embedded
def test_without_a_watermark_each_batch_is_appended_unless_a_failed_run_took_it(spark, schema):
    def run(*batch, gold=total):
        builder = silver_only(spark, schema, watermark_col=None)
        return with_gold(builder, transform=gold).run_incremental(events(spark, *batch))

    assert [written(run((1, 1))), written(run((1, 1)))] == [1, 1]
    assert not run((2, 2), gold=lambda *_: 1 / 0).success
    assert written(rerun := run((2, 2))) == 0 and codes(rerun.warnings) == ["L6"]
    assert written(run((2, 2))) == 1
    assert ids(spark, f"{schema}.clean") == [1, 1, 2, 2]


@embedded
def test_a_table_without_its_watermark_column_skips_only_rows_proven_taken(spark, schema):
    pipeline = silver_only(spark, schema, rules={"id": []}).to_pipeline()
    ok(pipeline.run_initial_load(events(spark, (1, 10), (2, 11))))
    assert written(pipeline.run_incremental(events(spark, (1, 10), (2, 11), (3, 12)))) == 1
    assert written(pipeline.run_incremental(events(spark, (4, 9)))) == 1
    assert ids(spark, f"{schema}.clean") == [1, 2, 3, 4]


ARRIVALS = st.lists(st.tuples(st.sampled_from([0, 0, 1, 2, None]), st.integers(-2, 6)), max_size=4)


@embedded
@settings(
    max_examples=20,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.lists(st.tuples(ARRIVALS, st.booleans()), min_size=2, max_size=4))
def test_each_valid_row_of_a_growing_source_lands_once(spark, batches):
    """Rows tie, repeat, lack a key or break the bronze (-1) or silver (-2) rule; runs fail."""
    schema, source, clock = f"t_{uuid.uuid4().hex}", [], 0
    rules = {"bronze": {"id": ["id <> -1"]}, "rules": {"id": ["id <> -2"], "ts": []}}

    def run(**more):
        pipeline = silver_only(spark, schema, builder=NO_THRESHOLDS, **rules, **more).to_pipeline()
        return pipeline.run_incremental({"raw": frame(spark, source, "id int, ts int")})

    for arrivals, fails in batches:
        for step, id_ in arrivals:
            clock += step or 0
            source.append((id_, None if step is None else clock))
        assert not run(transform=lambda *_: 1 / 0).success if fails else ok(run())
    ok(run())
    assert ids(spark, f"{schema}.clean") == sorted(id_ for id_, _ in source if id_ >= 0)


@embedded
def test_silvers_at_the_same_bound_share_the_pass_that_looks_for_ties(spark, schema, monkeypatch):
    from etlantic.backends.pyspark.engine import PySparkEngine

    passes, aggregate = [], PySparkEngine.aggregate
    monkeypatch.setattr(PySparkEngine, "aggregate", lambda *a: passes.append(a) or aggregate(*a))
    builder = silver_only(spark, schema)
    ok(builder.to_pipeline().run_initial_load(events(spark, (1, 10))))
    for name in ("second", "third"):
        builder.add_silver_transform(
            name=name,
            source_bronze="raw",
            transform=lambda spark, raw, prior: raw,
            rules={"id": [], "ts": []},
            table_name=name,
            watermark_col="ts",
        )
    passes.clear()
    ok(builder.to_pipeline().run_incremental(events(spark, (1, 10), (2, 10))))
    assert len(passes) == 1 + 2 + 3  # The bronze gate, each distinct bound, each silver gate.
    assert [ids(spark, f"{schema}.{name}") for name in ("clean", "second", "third")] == [[1, 2]] * 3
