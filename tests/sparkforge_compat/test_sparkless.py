"""Users' unit tests pass the Sparkless mock as `spark`."""

import gc
from datetime import datetime

import pytest
from pipeline_builder import LogWriter, PipelineBuilder, compat
from pipeline_builder.engine_config import configure_engine, reset_engine_state

from tests.sparkforge_compat.support import EVENTS, NO_THRESHOLDS, at, ok, silver_only, with_gold


@pytest.fixture(scope="module", autouse=True)
def freed_on_this_thread():
    """Sparkless complains if a later test's thread collects its objects."""
    yield
    gc.collect()


@pytest.fixture
def mock():
    from sparkless.sql import SparkSession

    session = SparkSession.builder.appName("tests").getOrCreate()
    yield session
    session.stop()
    reset_engine_state()


def source(mock, *rows):
    return {"raw": mock.createDataFrame([(id_, at(hour)) for id_, hour in rows], EVENTS)}


def values(mock, table, column="id"):
    return sorted((row[column] for row in mock.table(table).collect()), key=str)


def counted(spark, silvers):
    from sparkless.sql import functions as F

    return silvers["clean"].agg(F.count("*").alias("n"))


def pipeline_of(mock, **silver):
    return with_gold(silver_only(mock, "Shop", **silver), transform=counted)


def test_initial_and_incremental_runs_load_each_row_once(mock):
    pipeline = pipeline_of(mock, builder=NO_THRESHOLDS)
    first = ok(pipeline.run_initial_load(source(mock, (1, 1), (None, 1), (2, 2))))
    assert first.silver_results["clean"]["validation_rate"] == pytest.approx(200 / 3)
    more = source(mock, (1, 1), (None, 1), (2, 2), (3, 2), (4, 4))
    written = [ok(pipeline.run_incremental(more)).silver_results["clean"] for _ in range(2)]
    assert [entry["rows_written"] for entry in written] == [2, 0]
    assert values(mock, "Shop.clean") == [1, 2, 3, 4]
    assert values(mock, "Shop.totals", "n") == [4]


def test_a_table_that_the_test_made_itself_gives_the_bound(mock):
    source(mock, (7, 2))["raw"].write.mode("overwrite").saveAsTable("Shop.clean")
    ok(pipeline_of(mock).run_incremental(source(mock, (1, 1), (3, 3))))
    assert values(mock, "Shop.clean") == [3, 7]


def test_without_a_watermark_each_batch_is_appended(mock):
    pipeline = pipeline_of(mock, watermark_col=None)
    ok(pipeline.run_initial_load(source(mock, (1, 1))))
    for _ in range(2):
        ok(pipeline.run_incremental(source(mock, (2, 1))))
    assert values(mock, "Shop.clean") == [1, 2, 2]


def test_every_form_of_rule_is_enforced_and_a_failure_keeps_the_table(mock):
    from sparkless.sql import functions as F

    rules = {"id": ["positive", ["lt", 50], "id != 7", F.col("id") != 8], "ts": ["not_null"]}
    pipeline = pipeline_of(mock, rules=rules, on_invalid="quarantine")
    ok(pipeline.run_initial_load(source(mock, (1, 1))))
    report = pipeline.run_initial_load(source(mock, (0, 1), (7, 1), (8, 1), (60, 1), (2, 1)))
    assert "min_silver_rate" in report.errors[0]
    assert values(mock, "Shop.clean") == [1]
    assert values(mock, "Shop.clean_quarantine") == [0, 60, 7, 8]


def test_values_survive_the_way_to_the_table(mock):
    from sparkless.sql import functions as F
    from sparkless.sql import types as T

    def enrich(spark, raw, silvers):
        columns = {"now": F.current_timestamp(), "hour": F.hour("ts"), "day": F.to_date("ts")}
        return raw.withColumns(columns)

    kinds = {"id": T.StringType, "now": T.TimestampType, "hour": T.IntegerType, "day": T.DateType}
    override = T.StructType([T.StructField(name, kind()) for name, kind in kinds.items()])
    rules = {name: ["not_null"] for name in kinds}
    pipeline = pipeline_of(mock, transform=enrich, rules=rules, schema_override=override)
    ok(pipeline.run_initial_load(source(mock, (1, 5))))
    ok(pipeline.run_incremental(source(mock, (1, 5), (2, 6))))
    assert (values(mock, "Shop.clean"), values(mock, "Shop.clean", "hour")) == (["1", "2"], [5, 6])
    assert values(mock, "Shop.clean", "day") == [at(5).date()] * 2
    assert all(isinstance(now, datetime) for now in values(mock, "Shop.clean", "now"))


def test_the_log_writer_writes_and_analyses(mock):
    report = ok(pipeline_of(mock).run_initial_load(source(mock, (1, 1), (2, 2))))
    writer = LogWriter(mock, schema="Ops", table_name="logs")
    writer.create_table(report)
    writer.append(report, "second")
    assert values(mock, "Ops.logs", "table_total_rows") == [1, 1, 2, 2, None, None]
    assert set(values(mock, "Ops.logs", "run_started_at")) == {report.start_time}
    assert writer.analyze_quality_trends()["overall_metrics"]["total_executions"] == 6
    assert writer.get_table_info()["row_count"] == 6
    assert writer.optimize_table()["skipped"]
    assert writer.get("second")["clean"].validation.valid_records == 2


def test_configuring_the_mock_gives_its_names(mock):
    configure_engine(spark=mock)
    assert compat.is_mock_spark()
    assert compat.F.__name__ == "sparkless.sql.functions"


@pytest.mark.only("embedded")
def test_the_session_decides_not_what_was_configured(mock, spark):
    configure_engine(spark=mock)
    assert PipelineBuilder(spark=spark, schema="s").functions.__name__.startswith("pyspark")


def test_stepwise_runs_and_helpers_work_on_the_mock(mock):
    from pipeline_builder import table_operations as tables
    from pipeline_builder.validation import apply_column_rules

    pipeline, sources = pipeline_of(mock, builder=NO_THRESHOLDS), source(mock, (1, 1), (None, 2))
    _, context = pipeline.run_until("clean", bronze_sources=sources, write_outputs=False)
    ok(pipeline.run_step("totals", context=context)[0])
    assert values(mock, "Shop.totals", "n") == [1]
    valid, invalid, _ = apply_column_rules(sources["raw"], {"id": ["not_null"]}, "bronze", "raw")
    assert tables.write_overwrite_table(valid, "Shop.Valid") == invalid.count() == 1
    assert tables.read_table(mock, "Shop.Valid").columns == ["id"]
    assert [tables.drop_table(mock, "Shop.Valid") for _ in range(2)] == [True, False]


def test_merges_and_stepwise_runs_work_as_on_spark(mock):
    pipeline = pipeline_of(mock, merge_keys="id")
    report, frames = pipeline.run_until("clean", bronze_sources=source(mock, (1, 1), (2, 2)))
    assert (report.errors, frames["clean"].count()) == ([], 2)
    ok(pipeline.run_incremental(source(mock, (1, 3))))
    assert values(mock, "Shop.clean", "ts") == [at(2), at(3)]


def test_quarantined_rows_can_be_replayed(mock):
    rules = {"id": ["positive"], "ts": []}
    pipeline = pipeline_of(mock, builder=NO_THRESHOLDS, rules=rules, on_invalid="quarantine")
    ok(pipeline.run_initial_load(source(mock, (-1, 1), (2, 2))))
    for _ in range(2):
        ok(
            pipeline.replay_quarantine(
                "clean", lambda r: r.withColumn("id", (r["id"] * -1).cast("long")), keys="id"
            )
        )
    assert values(mock, "Shop.clean") == [1, 2]
