"""The four run modes, how transforms are called, and the report."""

import json
import re
import threading
import uuid
from datetime import datetime

import pytest
from pipeline_builder.errors import ExecutionError
from pipeline_builder.pipeline import PipelineMode, PipelineStatus
from pyspark.sql import functions as F
from pyspark.sql.types import LongType, StringType, StructField, StructType

import sparkforge_compat
from etlantic import EventKind, PipelineRunResult
from tests.sparkforge_compat.support import (
    NO_THRESHOLDS,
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
ID = {"id": []}


def untimed(result):
    return {k: v for k, v in result.items() if k not in ("duration", "start_time", "end_time")}


def silver(builder, name, transform=same, **more):
    return builder.add_silver_transform(
        name=name, transform=transform, **{"rules": ID, "table_name": name} | more
    )


def test_initial_incremental_refresh_and_an_empty_refresh(spark, schema, table):
    by_id = {"transform": lambda spark, silvers: silvers["clean"], "rules": ID}
    pipeline = with_gold(silver_only(spark, schema), **by_id)
    ok(pipeline.run_initial_load(events(spark, (9, 9))))
    report = ok(pipeline.run_incremental(events(spark, (9, 9), (8, 12))))
    assert report.silver_results["clean"]["write_mode"] == "append"
    assert report.gold_results["totals"]["write_mode"] == "overwrite"
    assert (report.metrics.total_rows_processed, report.metrics.total_rows_written) == (5, 3)

    ok(pipeline.run_full_refresh(source := events(spark, (1, 10), (2, 11))))
    version = table("clean").version
    assert ok(pipeline.run_incremental(source)).silver_results["clean"]["rows_written"] == 0
    assert ids(spark, f"{schema}.clean") == ids(spark, f"{schema}.totals") == [1, 2]
    assert table("clean").version == version

    ok(pipeline.run_full_refresh(events(spark)))
    gold = spark.table(f"{schema}.totals")
    assert (gold.count(), gold.dtypes) == (0, [("id", "int")])


@embedded
def test_the_report(spark, schema):
    builder = silver_only(spark, schema, bronze={"id": ["not_null"]}, builder=NO_THRESHOLDS)
    pipeline = with_gold(builder)
    report = pipeline.run_initial_load(events(spark, (1, 1), (2, 2), (3, 3), (None, 4)))
    assert re.fullmatch(r"pipeline_\d{8}_\d{6}", report.pipeline_id)
    assert uuid.UUID(report.execution_id) and isinstance(report.result, PipelineRunResult)
    assert (report.mode, report.status) == (PipelineMode.INITIAL, PipelineStatus.COMPLETED)
    assert (report.status_str, report.errors, report.recommendations) == ("completed", [], [])
    assert report.start_time <= report.end_time <= datetime.now() and report.duration_seconds > 0
    assert (report.successful_steps, report.failed_steps) == (3, 0)
    assert (report.metrics.success_rate, report.metrics.failure_rate) == (100, 0)
    assert untimed(report.bronze_results["raw"]) == {
        "status": "completed",
        "rows_processed": 3,
        "input_rows": 3,
        "rows_written": None,
        "output_table": None,
        "write_mode": None,
        "validation_rate": 75.0,
    }
    assert untimed(report.silver_results["clean"]) == {
        "status": "completed",
        "rows_processed": 3,
        "input_rows": 3,
        "rows_written": 3,
        "output_table": f"{schema}.clean",
        "write_mode": "overwrite",
        "validation_rate": 100.0,
    }
    stored = json.loads(json.dumps(report.to_dict()))
    assert (stored["mode"], stored["metrics"]["total_steps"]) == ("initial", 3)
    assert "avg_validation_rate" not in stored["metrics"] and "result" not in stored
    assert json.loads(report.metrics.to_json())["total_rows_written"] == 4
    assert report.raise_for_errors() is report is pipeline.last_report


@embedded
def test_raise_for_errors_keeps_the_cause(spark, schema):
    pipeline = silver_only(spark, schema, transform=lambda *_: 1 / 0).to_pipeline()
    report = pipeline.run_initial_load(events(spark, (1, 1)))
    assert untimed(report.silver_results["clean"]) == {
        "status": "failed",
        "error": report.errors[0],
        "validation_rate": 100.0,
    } | dict.fromkeys(
        ["rows_processed", "input_rows", "rows_written", "output_table", "write_mode"]
    )
    with pytest.raises(ExecutionError, match="silver step 'clean'") as raised:
        report.raise_for_errors()
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_validation_applies_rules_to_this_runs_frames_and_creates_nothing(spark, schema):
    builder = silver_only(spark, schema, builder=NO_THRESHOLDS | {"on_invalid": "quarantine"})
    pipeline = with_gold(builder, rules={"n": ["n = 1"]})
    report = ok(pipeline.run_validation_only(events(spark, (1, 1), (None, 2))))
    result = report.silver_results["clean"]
    assert (result["validation_rate"], result["rows_written"]) == (50, 1)
    assert (result["output_table"], result["write_mode"]) == (None, None)
    assert report.gold_results["totals"]["validation_rate"] == 100
    assert not spark.catalog.databaseExists(schema)


@embedded
def test_only_a_source_that_is_no_frame_raises(spark, schema):
    pipeline = silver_only(spark, schema).to_pipeline()
    with pytest.raises(TypeError, match="'raw' is a list"):
        pipeline.run_incremental({"raw": [1]})
    assert "gave a list" in pipeline.run_full_refresh({"raw": [1]}).errors[0]
    ok(pipeline.run_initial_load(events(spark, (1, 1)) | {"unknown": spark.range(1)}))


@embedded
def test_what_each_transform_is_given(spark, schema):
    given = {}

    def spy(name):
        def transform(session, *frames):
            assert session is spark and name not in given
            given[name] = sorted(frames[-1])
            return spark.range(1)

        return transform

    def last(spark, silvers, prior_golds):
        given["last"] = (sorted(silvers), {k: v.count() for k, v in prior_golds.items()})
        return silvers["b"]

    builder = builder_for(spark, schema)
    builder.with_bronze_rules(name="other", rules=ID).with_bronze_rules(name="raw", rules=ID)
    silver(silver(silver(builder, "a", spy("a")), "b", spy("b")), "c", spy("c"), depends_on=["a"])
    builder.add_gold_transform(name="g", transform=spy("g"), rules=ID, table_name="g")
    pipeline = with_gold(builder, transform=last, rules=ID, source_silvers=["b"])
    ok(pipeline.run_initial_load(dict.fromkeys(["raw", "other"], spark.range(2))))
    assert given == {
        "a": ["other"],
        "b": ["a", "other"],
        "c": ["a"],
        "g": ["a", "b", "c"],
        "last": (["b"], {"g": 1}),
    }


@embedded
def test_prior_silvers_are_whole_tables_on_incremental_runs(spark, schema):
    builder = silver(silver_only(spark, schema), "copy", lambda _, raw, prior: prior["clean"])
    pipeline = builder.to_pipeline()
    ok(pipeline.run_initial_load(events(spark, (1, 1))))
    ok(pipeline.run_incremental(events(spark, (1, 1), (2, 2))))
    assert ids(spark, f"{schema}.copy") == [1, 1, 2]


def test_transforms_may_share_a_view_name_and_read_earlier_tables_by_name(spark, schema):
    def through_view(offset):
        def transform(spark, raw, prior):
            raw.selectExpr(f"id + {offset} AS id").createOrReplaceTempView("shared")
            return spark.sql("SELECT id FROM shared")

        return transform

    builder = builder_for(spark, schema).with_bronze_rules(name="raw", rules=ID)
    silver(silver(builder, "a", through_view(10)), "b", through_view(20))
    silver(builder, "c", lambda spark, *_: spark.table(f"{schema}.a"))
    ok(builder.to_pipeline().run_initial_load({"raw": frame(spark, [1])}))
    assert [ids(spark, f"{schema}.{name}") for name in "abc"] == [[11], [21], [11]]


def test_a_step_may_read_its_own_table_and_its_count_is_true(spark, schema, table):
    def unseen(spark, raw, prior):
        return raw.join(spark.table(f"{schema}.own"), "id", "left_anti")

    table("own").create(frame(spark, [1]))
    builder = builder_for(spark, schema).with_bronze_rules(name="raw", rules=ID)
    pipeline = silver(builder, "own", unseen).to_pipeline()
    report = ok(pipeline.run_incremental({"raw": frame(spark, [1, 2])}))
    assert report.silver_results["own"]["rows_written"] == 1
    ok(pipeline.run_full_refresh({"raw": frame(spark, [1, 2, 3])}))
    assert ids(spark, f"{schema}.own") == [3]


@embedded
def test_a_source_that_a_step_overwrites_is_read_before_that(spark, schema, table):
    table("own").create(frame(spark, [1]))
    builder = builder_for(spark, schema).with_bronze_rules(name="raw", rules=ID)
    silver(silver(builder, "own", lambda _, raw, prior: raw.selectExpr("id + 1 id")), "copy")
    ok(builder.to_pipeline().run_initial_load({"raw": spark.table(f"{schema}.own")}))
    assert (ids(spark, f"{schema}.own"), ids(spark, f"{schema}.copy")) == ([2], [1])


@embedded
def test_two_steps_may_share_a_table(spark, schema):
    builder = builder_for(spark, schema).with_bronze_rules(name="raw", rules=ID)
    silver(builder, "a", table_name="both")
    silver(builder, "b", lambda _, raw, prior: raw.selectExpr("id + 10 id"), table_name="both")
    pipeline = builder.to_pipeline()
    ok(pipeline.run_initial_load({"raw": frame(spark, [1])}))
    ok(pipeline.run_incremental({"raw": frame(spark, [2])}))
    assert ids(spark, f"{schema}.both") == [2, 11, 12]


@embedded
def test_existing_tables_are_rated_and_passed_on_with_all_columns(spark, schema, table):
    table("old").create(frame(spark, [(1, "a"), (None, "b")], "id int, text string"))
    builder = builder_for(spark, schema, **NO_THRESHOLDS)
    builder.with_silver_rules(name="old", table_name="old", rules={"id": ["not_null"]})
    builder.with_silver_rules(name="gone", table_name="gone", rules=ID, optional=True)
    builder.with_gold_rules(name="kpi", table_name="kpi", rules={"n": ["positive"]}, optional=True)
    pipeline = with_gold(builder, transform=lambda _, silvers: silvers["old"], rules={"text": []})
    report = ok(pipeline.run_initial_load())
    assert rows(spark, f"{schema}.totals") == [("a",)]
    assert report.silver_results["old"]["validation_rate"] == 50
    assert report.silver_results["old"]["rows_written"] is None
    assert report.silver_results["gone"]["rows_processed"] == 0
    assert codes(report.warnings) == ["L10", "L16", "L3"]
    assert table("old").version == 0


@embedded
def test_a_step_may_write_to_another_schema(spark, schema):
    spark.sql(f"CREATE SCHEMA {schema}_other")
    builder = builder_for(spark, schema).with_bronze_rules(name="raw", rules=ID)
    pipeline = silver(builder, "s", schema=f"{schema}_other", table_name="Mixed-Case").to_pipeline()
    ok(pipeline.run_initial_load({"raw": frame(spark, [1])}))
    assert ids(spark, f"{schema}_other.`mixed-case`") == [1]


@embedded
@pytest.mark.parametrize(
    ("names", "expected"), [(("v", "id"), [(5, "1")]), (("key", "text"), [(1, "5")])]
)
def test_schema_override_matches_by_name_else_by_position(spark, schema, names, expected):
    override = StructType([StructField(names[0], LongType()), StructField(names[1], StringType())])
    builder = silver_only(spark, schema, rules={"id": [], "v": []}, schema_override=override)
    pipeline, source = builder.to_pipeline(), {"raw": frame(spark, [(1, 5)], "id int, v int")}
    ok(pipeline.run_initial_load(source))
    ok(pipeline.run_incremental(source))
    assert spark.table(f"{schema}.clean").dtypes == [(names[0], "bigint"), (names[1], "string")]
    assert rows(spark, f"{schema}.clean") == expected * 2


@embedded
@pytest.mark.parametrize(
    ("override", "text"), [("id tinyint", "does not fit"), ("id date", "cannot turn")]
)
def test_schema_override_loses_no_value(spark, schema, override, text):
    pipeline = silver_only(spark, schema, rules=ID, schema_override=override).to_pipeline()
    assert text in pipeline.run_initial_load({"raw": frame(spark, [1000])}).errors[0]


def test_parallel_steps_overlap(spark, schema):
    both = threading.Barrier(2, timeout=20)

    def meet(spark, raw, prior):
        both.wait()
        return raw

    builder = builder_for(spark, schema, parallel=True).with_bronze_rules(name="raw", rules=ID)
    pipeline = silver(silver(builder, "a", meet), "b", meet).to_pipeline()
    ok(pipeline.run_initial_load({"raw": frame(spark, [1])}))
    assert ids(spark, f"{schema}.a") == ids(spark, f"{schema}.b") == [1]


def test_a_successful_run_caches_nothing_collects_no_rows_and_prints_no_error(
    spark, schema, setup, capfd, caplog, monkeypatch
):
    kind, collected = type(spark.range(1)), []
    collect = kind.collect

    def counting(self):
        collected.append(len(found := collect(self)))
        return found

    monkeypatch.setattr(kind, "collect", counting)
    for name in ("cache", "persist", "toPandas", "toLocalIterator"):
        monkeypatch.setattr(kind, name, None)
    builder = silver_only(spark, schema, builder=NO_THRESHOLDS)
    some = {"transform": lambda _, silvers: silvers["clean"], "rules": {"id": ["id > 0"]}}
    pipeline = with_gold(builder, **some)  # Its first write is refused: a row breaks the rule.
    source = spark.range(5000).select("id", F.timestamp_seconds("id").alias("ts"))
    ok(pipeline.run_initial_load({"raw": source.where("id < 4000")}))
    ok(pipeline.run_incremental({"raw": source}))
    printed = "".join(capfd.readouterr()) + caplog.text
    assert "Traceback" not in printed and '"level": "ERROR"' not in printed
    assert max(collected) <= 20
    assert spark.table(f"{schema}.totals").count() == 4999
    assert sorted(each.name for each in spark.catalog.listTables(schema) if each.database) == [
        "clean",
        "totals",
    ]
    if setup == "classic":
        assert spark._jsparkSession.sharedState().cacheManager().isEmpty()


@embedded
def test_logs_each_step_and_tells_watchers(spark, schema, capsys):
    seen, reports = [], []
    pipeline = silver_only(spark, schema, builder={"verbose": True}).to_pipeline()
    with sparkforge_compat.watch(seen.append, reports.append):
        report = pipeline.run_initial_load(events(spark, (1, 1)))
    pipeline.run_validation_only(events(spark, (1, 1)))
    printed = capsys.readouterr().out
    assert "Added Bronze step: raw" in printed and "Starting SILVER step: clean" in printed
    assert "1 rows processed, 1 rows written, 0 invalid, 100.0% valid" in printed
    assert reports == [report] and seen[-1].kind is EventKind.RUN_COMPLETED
