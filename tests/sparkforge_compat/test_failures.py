"""A failed step names its cause and the user's line, and costs no table."""

import contextlib
import inspect
import os
import signal
import threading
import time
from functools import partial

import pytest
from pipeline_builder.pipeline import PipelineStatus
from pyspark.sql import functions as F

from tests.sparkforge_compat.support import (
    builder_for,
    codes,
    events,
    frame,
    ids,
    ok,
    rows,
    same,
    silver_only,
    with_gold,
)

embedded = pytest.mark.only("embedded")


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return f"{__file__}:{first + next(i for i, line in enumerate(lines) if text in line)})"


def raises(spark, raw, prior):
    raise ValueError("no such rate")


def unknown_column(spark, raw, prior):
    return raw.select("nope")


def fails_on_the_second_row(spark, raw, prior):
    broken = F.when(F.col("id") == 2, F.raise_error("second row")).otherwise(F.col("id"))
    return raw.withColumn("id", broken.cast("int"))


def fails_in_a_udf(spark, raw, prior):
    def parse(value):
        return int("x" * value)

    return raw.withColumn("id", F.udf(parse, "int")("id"))


def retypes(spark, raw, prior):
    return raw.withColumn("id", F.col("id").cast("bigint"))


def test_each_kind_of_bad_input_leaves_table_history_and_watermark(spark, schema, table):
    def declare(transform):
        builder = builder_for(spark, schema)
        builder.with_bronze_rules(name="raw", rules={"id": []}, incremental_col="ts")
        builder.add_silver_transform(
            name="clean",
            transform=transform,
            rules={"id": ["not_null"], "ts": []},
            table_name="clean",
            watermark_col="ts",
        )
        return builder.to_pipeline()

    ok(declare(same).run_initial_load(events(spark, (1, 10), (2, 11))))
    source, step = events(spark, (1, 10), (2, 11), (3, 12)), line_of(declare, "add_silver")
    failures = [
        (declare(raises).run_full_refresh(source), "no such rate", line_of(raises, "raise V")),
        (declare(unknown_column).run_incremental(source), "nope", __file__),
        (declare(fails_on_the_second_row).run_initial_load(source), "second row", step),
        (declare(fails_in_a_udf).run_incremental(source), "invalid literal", __file__),
        (declare(retypes).run_incremental(source), "'id' was int and is now bigint", step),
        (declare(same).run_initial_load(events(spark, (None, 1))), "id: not_null: 1", step),
        (declare(lambda *_: None).run_initial_load(source), "return statement", step),
        (declare(lambda spark: spark).run_initial_load(source), "positional argument", step),
        (declare(same).run_initial_load({}), "No data was given", step),
    ]
    for report, cause, line in failures:
        error = report.silver_results["clean"]["error"]
        assert report.status is PipelineStatus.FAILED and report.errors[-1] == error
        assert "silver step 'clean'" in error and cause in error and line in error
        assert len(error) < 1000
    assert (table("clean").version, ids(spark, f"{schema}.clean")) == (0, [1, 2])
    assert ok(declare(same).run_incremental(source)).silver_results["clean"]["rows_written"] == 1


@embedded
def test_a_threshold_error_gives_the_rate_the_rules_and_the_argument(spark, schema):
    pipeline = silver_only(spark, schema).to_pipeline()
    report = pipeline.run_initial_load(events(spark, (1, 1), (None, 2)))
    (error,) = report.errors
    for text in ("[L2]", "(50%)", "threshold of 98%", "id: not_null: 1", "min_silver_rate"):
        assert text in error
    assert report.silver_results["clean"]["validation_rate"] == 50
    assert not spark.catalog.tableExists(f"{schema}.clean")


def test_a_failed_gold_gate_keeps_the_table(spark, schema, table):
    table("totals").create(frame(spark, [7], "n bigint"))
    builder = builder_for(spark, schema)
    builder.with_silver_rules(name="old", table_name="totals", rules={"n": []})
    report = with_gold(builder, rules={"n": ["n > 5"]}).run_initial_load()
    assert codes(report.errors) == ["L2"]
    assert (table("totals").version, rows(spark, f"{schema}.totals")) == (0, [(7,)])


@embedded
def test_a_bronze_threshold_judges_only_new_rows(spark, schema):
    pipeline = silver_only(spark, schema, bronze={"id": ["not_null"]}).to_pipeline()
    old = [(n, 1) for n in range(40)] + [(40, 2)]
    ok(pipeline.run_initial_load(events(spark, *old)))
    report = pipeline.run_incremental(events(spark, *old, (None, 3), (50, 3)))
    assert "1 of 2 new rows are valid" in report.errors[0]
    report = ok(pipeline.run_incremental(events(spark, *[(None, 0)] * 9, *old, (50, 3))))
    assert report.bronze_results["raw"]["validation_rate"] == 42 / 51 * 100


@embedded
def test_dependants_of_a_failure_do_not_run_and_other_branches_do(spark, schema):
    builder = silver_only(spark, schema, transform=raises)
    builder.add_silver_transform(name="other", transform=same, rules={"id": []}, table_name="other")
    report = with_gold(builder, transform=pytest.fail).run_initial_load(events(spark, (1, 1)))
    blocked = report.gold_results["totals"]
    assert blocked["status"] == "failed"
    assert "[L4]" in blocked["error"] and "'clean' failed: ValueError" in blocked["error"]
    assert (report.successful_steps, report.failed_steps) == (2, 2)
    assert ids(spark, f"{schema}.other") == [1]


@embedded
@pytest.mark.parametrize(
    ("columns", "text"),
    [("id int, a int, b int", "'b' is new"), ("id int", "'a' is missing")],
)
def test_an_append_refuses_other_columns(spark, schema, table, columns, text):
    table("clean").create(frame(spark, [(1, 1)], "id int, a int"))
    pipeline = silver_only(spark, schema, rules={"id": [], "a": [], "b": []}).to_pipeline()
    data = frame(spark, [(2,) * len(columns.split(","))], columns)
    assert text in pipeline.run_incremental({"raw": data}).errors[0]
    assert table("clean").version == 0


@embedded
def test_ctrl_c_in_a_transform_leaves_a_report(spark, schema):
    def interrupted(spark, silvers):
        raise KeyboardInterrupt

    pipeline = with_gold(silver_only(spark, schema), transform=interrupted)
    with pytest.raises(KeyboardInterrupt):
        pipeline.run_initial_load(events(spark, (1, 1)))
    report = pipeline.last_report
    assert (report.status, report.success) == (PipelineStatus.CANCELLED, False)
    assert report.silver_results["clean"]["rows_written"] == 1
    assert "stopped before 'totals'" in report.errors[0]


@pytest.mark.parametrize(
    "handler", ["Python's", pytest.param("PySpark's", marks=pytest.mark.only("classic"))]
)
@pytest.mark.parametrize("moment", ["before the job", "during the job"])
def test_ctrl_c_cancels_the_job_and_keeps_the_table(spark, schema, table, ctrl_c, handler, moment):
    if handler == "PySpark's":
        signal.signal(signal.SIGINT, partial(cancel_all_jobs, spark))
    table("totals").create(frame(spark, [7], "n bigint"))

    def endless(spark, silvers):
        if moment == "during the job":
            threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT)).start()
        else:
            with contextlib.suppress(KeyboardInterrupt):  # As Python does in a finalizer.
                signal.raise_signal(signal.SIGINT)
        return spark.range(0, 10**13, 1, 1).selectExpr("max(xxhash64(id)) AS n")

    builder = builder_for(spark, schema)
    builder.with_silver_rules(name="old", table_name="totals", rules={"n": []})
    pipeline = with_gold(builder, transform=endless)
    with pytest.raises(KeyboardInterrupt):
        pipeline.run_initial_load()

    assert pipeline.last_report.status is PipelineStatus.CANCELLED
    assert rows(spark, f"{schema}.totals") == [(7,)]
    assert any(is_idle() for _ in range(150)), "The job is still computing."


def cancel_all_jobs(spark, *_):
    """What a SparkContext does on SIGINT. Its call breaks the one that was interrupted."""
    spark.sparkContext.cancelAllJobs()
    raise KeyboardInterrupt


def is_idle():
    """The embedded engine computes in this process."""
    before = time.process_time()
    time.sleep(0.2)
    return time.process_time() - before < 0.03
