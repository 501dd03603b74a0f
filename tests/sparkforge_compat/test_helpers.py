"""Table operations, validation helpers, result objects, timing and logging."""

import logging
from datetime import datetime, timedelta

import pytest
from pipeline_builder import table_operations as tables
from pipeline_builder import validation
from pipeline_builder.errors import DataError, ValidationError
from pipeline_builder.logging import PipelineLogger
from pipeline_builder.models import (
    ExecutionContext,
    ExecutionMode,
    ExecutionResult,
    PipelinePhase,
    StepResult,
)
from pipeline_builder.performance import format_duration, performance_monitor, time_operation

from tests.sparkforge_compat.support import frame, ids, rows

embedded = pytest.mark.only("embedded")


def test_table_operations(spark, schema, table):
    name = tables.fqn(schema, "t")
    assert tables.is_delta_lake_available(spark) and not tables.table_exists(spark, name)
    assert tables.write_overwrite_table(frame(spark, ["a"], "text string"), name) == 1
    assert tables.write_overwrite_table(frame(spark, [1, 2]), name, overwriteSchema=True) == 2
    assert (tables.read_table(spark, name).count(), table("t").version) == (2, 1)
    assert [tables.drop_table(spark, name) for _ in range(2)] == [True, False]
    with pytest.raises(DataError, match="does not exist"):
        tables.read_table(spark, name)


@embedded
def test_a_table_write_that_fails_loses_nothing(spark, schema):
    tables.write_append_table(frame(spark, [1]), name := f"{schema}.t")
    with pytest.raises(DataError, match="midway"):
        tables.write_overwrite_table(spark.sql("SELECT string(raise_error('midway')) id"), name)
    with pytest.raises(DataError, match="Schema mismatch"):
        tables.write_append_table(frame(spark, ["a"], "id string"), name)
    with pytest.raises(DataError, match="replaceWhere"):
        tables.write_overwrite_table(frame(spark, [2]), name, replaceWhere="id = 2")
    assert not tables.drop_table(spark, f"{name}; DROP TABLE {name}")
    assert ids(spark, name) == [1]
    tables.write_append_table(frame(spark, [(2, 5)], "id int, v int"), name, mergeSchema=True)
    assert rows(spark, name) == [(1, None), (2, 5)]


def test_apply_column_rules(spark):
    data = frame(spark, [(1, 5), (2, -1), (3, None)], "id int, v int")
    valid, invalid, stats = validation.apply_column_rules(data, {"v": ["positive"]}, "silver", "s")
    assert [tuple(row) for row in valid.collect()] == [(5,)]
    assert (invalid.columns, invalid.count()) == (["v"], 2)
    assert (stats.total_rows, stats.valid_rows, stats.invalid_rows) == (3, 1, 2)
    assert (stats.stage, stats.validation_rate, stats.is_valid) == ("silver", 1 / 3 * 100, False)


@embedded
def test_other_validation_helpers(spark):
    data, rules = frame(spark, [(1, 5), (2, -1)], "id int, v int"), {"v": ["gt", 0], "gone": []}
    valid, invalid, _ = validation.apply_column_rules(data, rules, "bronze", "b", False)
    assert valid.columns == invalid.columns == ["id", "v"]
    for bad in (None, {"gone": ["not_null"]}):
        with pytest.raises(ValidationError):
            validation.apply_column_rules(data, bad, "bronze", "b")
    assert validation.assess_data_quality(data, rules)["quality_rate"] == 50
    assert validation.assess_data_quality(data.limit(0)) == {
        "total_rows": 0,
        "valid_rows": 0,
        "invalid_rows": 0,
        "quality_rate": 100,
        "is_empty": True,
    }
    assert data.where(validation.and_all_rules(rules)).count() == 1
    assert validation.and_all_rules({"v": []}) is True
    assert validation.validate_dataframe_schema(data, ["v"])
    assert not validation.validate_dataframe_schema(data, ["v", "w"])
    assert validation.get_dataframe_info(data)["row_count"] == 2
    assert "error" in validation.get_dataframe_info(None)
    assert [validation.safe_divide(1, by, -1) for by in (2, 0, None)] == [0.5, -1, -1]


def test_result_objects():
    start = datetime(2024, 1, 1)
    times = start, start + timedelta(seconds=2)
    good = StepResult.create_success("a", PipelinePhase.SILVER, *times, 10, 9, 90.0, table_fqn="t")
    bad = StepResult.create_failure("b", PipelinePhase.GOLD, *times, "no")
    assert (good.throughput_rows_per_sec, good.error_rate, good.is_valid) == (5, 10, False)
    context = ExecutionContext(ExecutionMode.INCREMENTAL, start)
    assert (context.run_mode, context.started_at, context.is_running) == (
        "incremental",
        start,
        True,
    )
    context.finish()
    result = ExecutionResult.from_context_and_results(context, [good, bad])
    result.validate()
    assert (result.success, result.metrics.failed_steps, context.is_finished) == (False, 1, True)
    assert (result.metrics.total_rows_written, result.metrics.avg_validation_rate) == (9, 45)
    good.rows_written = -1
    with pytest.raises(ValueError, match="rows_written"):
        result.validate()


def test_timing_helpers_log_and_pass_results_and_errors_on(caplog):
    caplog.set_level(logging.INFO, "pipeline_builder.performance")
    double = time_operation("double")(lambda value: value * 2)
    assert [double(1), double(2)] == [2, 4]
    with performance_monitor("slow", max_duration=1e-9):
        pass
    with pytest.raises(KeyError), performance_monitor("lookup"):
        raise KeyError("k")
    for text in ("Completed double in", "exceeding threshold", "Failed lookup after"):
        assert text in caplog.text
    assert [format_duration(seconds) for seconds in (1, 90, 7200)] == ["1.00s", "1.50m", "2.00h"]


def test_the_logger_prints_only_when_verbose_and_always_writes_its_file(capsys, tmp_path):
    PipelineLogger("loud").info("shown", rows=3)
    quiet = PipelineLogger("quiet", log_file=str(tmp_path / "log"), verbose=False)
    quiet.warning("filed")
    quiet.debug("below the level")
    quiet.close()
    assert capsys.readouterr().out.endswith("loud - INFO - shown (rows=3)\n")
    assert (tmp_path / "log").read_text().endswith("quiet - WARNING - filed\n")


@pytest.mark.only("embedded")
def test_a_timed_write_gives_its_rows_and_times(spark, schema):
    from pipeline_builder.performance import time_write_operation

    spark.sql(f"CREATE SCHEMA {schema}")
    time_write_operation("overwrite", spark.range(3), f"{schema}.t")
    rows, seconds, started, ended = time_write_operation("append", spark.range(2), f"{schema}.t")
    assert (rows, spark.table(f"{schema}.t").count()) == (2, 5)
    assert seconds == pytest.approx((ended - started).total_seconds(), abs=0.001)
    with pytest.raises(ValueError, match="'merge'"):
        time_write_operation("merge", spark.range(1), f"{schema}.t")
