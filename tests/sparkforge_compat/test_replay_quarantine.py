import pytest
from pipeline_builder.errors import ValidationError

from tests.sparkforge_compat.support import (
    NO_THRESHOLDS,
    at,
    events,
    ids,
    ok,
    rows,
    same,
    silver_only,
    with_gold,
)

embedded = pytest.mark.only("embedded")
QUARANTINE = NO_THRESHOLDS | {"on_invalid": "quarantine"}
POSITIVE = {"id": ["positive"], "ts": []}


def flip(found):
    return found.withColumn("id", -found.id)


@pytest.fixture
def source(spark):
    return events(spark, (-1, 1), (0, 2), (3, 3))


def test_fixed_rows_below_the_watermark_are_added_once(spark, schema, source):
    pipeline = silver_only(spark, schema, builder=QUARANTINE, rules=POSITIVE).to_pipeline()
    ok(pipeline.run_initial_load(source))
    reports = [ok(pipeline.replay_quarantine("clean", flip, keys="id")) for _ in range(2)]
    assert [report.silver_results["clean"]["rows_written"] for report in reports] == [1, 0]
    assert ids(spark, f"{schema}.clean") == [1, 3]
    assert ids(spark, f"{schema}.clean_quarantine") == [-1, 0]


@embedded
def test_a_relaxed_rule_lets_rows_in_and_increments_go_on(spark, schema, source):
    strict = silver_only(spark, schema, builder=QUARANTINE, rules=POSITIVE).to_pipeline()
    ok(strict.run_initial_load(source))
    relaxed = with_gold(silver_only(spark, schema, rules={"id": ["non_negative"], "ts": []}))
    ok(relaxed.replay_quarantine("clean", keys="id"))
    ok(relaxed.run_incremental(events(spark, (-1, 1), (0, 2), (3, 3), (4, 4))))
    assert ids(spark, f"{schema}.clean") == [0, 3, 4]


@embedded
def test_rows_that_a_refresh_has_taken_are_not_added_again(spark, schema, source):
    strict = silver_only(spark, schema, builder=QUARANTINE, rules=POSITIVE).to_pipeline()
    ok(strict.run_initial_load(source))
    relaxed = silver_only(spark, schema).to_pipeline()
    ok(relaxed.run_full_refresh(source))
    ok(relaxed.replay_quarantine("clean", keys="id"))
    assert ids(spark, f"{schema}.clean") == [-1, 0, 3]


@embedded
def test_bronze_rows_go_through_their_silver_transforms(spark, schema, source):
    def tenfold(spark, raw, silvers):
        return raw.withColumn("id", raw.id * 10)

    pipeline = (
        silver_only(spark, schema, builder=QUARANTINE, bronze=POSITIVE, transform=tenfold)
        .with_bronze_rules(name="other", rules={"id": []})
        .add_silver_transform(name="apart", transform=same, rules={"id": []}, table_name="apart")
        .to_pipeline()
    )
    ok(pipeline.run_initial_load(source | {"other": spark.range(1)}))
    ok(pipeline.replay_quarantine("raw", flip, keys="id"))
    assert (ids(spark, f"{schema}.clean"), ids(spark, f"{schema}.apart")) == ([10, 30], [0])
    assert ids(spark, f"{schema}.raw_quarantine") == [-1, 0]


@embedded
def test_a_replayed_row_does_not_undo_a_newer_one(spark, schema):
    keywords = {"builder": QUARANTINE, "rules": POSITIVE, "merge_keys": "id", "overlap": "1 hour"}
    pipeline = silver_only(spark, schema, **keywords).to_pipeline()
    ok(pipeline.run_initial_load(events(spark, (-1, 1), (1, 5), (2, 1), (-2, 3))))
    ok(pipeline.replay_quarantine("clean", flip))
    assert rows(spark, f"{schema}.clean") == [(1, at(5)), (2, at(3))]


@embedded
def test_a_fix_cannot_move_the_watermark_past_what_was_read(spark, schema):
    def stamped(found):
        return found.selectExpr("-id AS id", "current_timestamp() AS ts")

    pipeline = silver_only(spark, schema, builder=QUARANTINE, rules=POSITIVE).to_pipeline()
    ok(pipeline.run_initial_load(events(spark, (1, 1), (-2, 2))))
    report = pipeline.replay_quarantine("clean", stamped, keys="id")
    assert "later 'ts' than any run has seen" in report.errors[0]
    ok(pipeline.replay_quarantine("clean", flip, keys="id"))
    ok(pipeline.run_incremental(events(spark, (1, 1), (-2, 2), (3, 3))))
    assert ids(spark, f"{schema}.clean") == [1, 2, 3]


@embedded
def test_a_failed_runs_rejects_cannot_jump_ahead_of_its_good_rows(spark, schema):
    builder = silver_only(spark, schema, builder={"on_invalid": "quarantine"}, rules=POSITIVE)
    pipeline = builder.to_pipeline()
    ok(pipeline.run_initial_load(events(spark, (1, 1))))
    assert not pipeline.run_incremental(events(spark, (1, 1), (2, 2), (-3, 3))).success
    with pytest.raises(ValidationError, match="did not write"):
        pipeline.replay_quarantine("clean", flip, keys="id")
    assert ids(spark, f"{schema}.clean") == [1]


@embedded
@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("claen", "Did you mean 'clean'"),
        ("totals", "afresh in each run"),
        ("raw", "no quarantined rows"),
        ("clean", "Pass keys="),
    ],
)
def test_what_cannot_be_replayed_is_refused(spark, schema, source, step, cause):
    pipeline = with_gold(silver_only(spark, schema, builder=QUARANTINE, rules=POSITIVE))
    ok(pipeline.run_initial_load(source))
    with pytest.raises(ValidationError, match=cause):
        pipeline.replay_quarantine(step)
