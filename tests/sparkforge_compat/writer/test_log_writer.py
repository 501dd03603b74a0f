from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from importlib import import_module

import pytest
from pipeline_builder import LogWriter
from pipeline_builder.models import (
    ExecutionContext,
    ExecutionMode,
    ExecutionResult,
    PipelinePhase,
    StepResult,
)
from pipeline_builder.writer import WriteMode, WriterConfig, create_log_schema
from pipeline_builder.writer.exceptions import (
    WriterConfigurationError,
    WriterError,
    WriterSchemaError,
    WriterTableError,
    WriterValidationError,
)
from pipeline_builder.writer.models import create_log_rows_from_pipeline_report

from delta_plugin import TableName, catalog_of
from etlantic import RunIntent, Status
from sparkforge_compat.writer.rows import log_row
from tests.sparkforge_compat.support import (
    NO_THRESHOLDS,
    Table,
    events,
    frame,
    rows,
    silver_only,
    with_gold,
)
from tests.support.runs import made_run

embedded = pytest.mark.only("embedded")
pytestmark = pytest.mark.filterwarnings("ignore:Passing WriterConfig is deprecated")

SPARKFORGE_COLUMNS = dict(
    column.split(":")
    for column in """run_id:string run_mode:string run_started_at:timestamp run_ended_at:timestamp
    execution_id:string pipeline_id:string schema:string phase:string step_name:string
    step_type:string start_time:timestamp end_time:timestamp duration_secs:float table_fqn:string
    write_mode:string input_rows:int output_rows:int rows_written:int rows_processed:int
    table_total_rows:int valid_rows:int invalid_rows:int validation_rate:float success:boolean
    error_message:string memory_usage_mb:float cpu_usage_percent:float metadata:string
    created_at:string updated_at:string""".split()  # noqa: SIM905
)


@pytest.fixture
def logs(schema):
    return f"{schema}.logs"


@pytest.fixture
def writer(spark, schema):
    return LogWriter(spark, schema=schema, table_name="logs")


def seven_rows(spark, schema, **thresholds):
    """One of them breaks silver's rule."""
    pipeline = with_gold(silver_only(spark, schema, builder=thresholds))
    return pipeline.run_initial_load(events(spark, (None, 1), *((n, n) for n in range(6))))


def row(run_id="r", step="s", **values):
    ids = {"execution_id": run_id, "pipeline_id": "pipeline_20260101_000000", "phase": "silver"}
    return log_row(**ids | {"run_mode": "incremental"} | values, run_id=run_id, step_name=step)


def in_mode(spark, schema, mode, **settings):
    return LogWriter(spark, config=WriterConfig(schema, "logs", mode, **settings))


def existing(spark, name, columns):
    catalog_of(spark).logbook(TableName.parse(name)).create(columns)


def test_a_report_becomes_a_row_for_each_step_with_true_counts(spark, schema, writer, logs):
    report = seven_rows(spark, schema, **NO_THRESHOLDS)
    outcome = writer.append(report, run_id="nightly")
    assert {key: outcome[key] for key in ("success", "run_id", "rows_written", "table_fqn")} == {
        "success": True,
        "run_id": "nightly",
        "rows_written": 3,
        "table_fqn": logs,
    }
    wide = [(n, "bigint" if t == "int" else t) for n, t in SPARKFORGE_COLUMNS.items()]
    assert spark.table(logs).dtypes == wide
    counts = ("rows_processed", "rows_written", "valid_rows", "invalid_rows", "table_total_rows")
    assert rows(spark, logs, "phase", "step_name", "table_fqn", "write_mode", *counts) == [
        ("bronze", "raw", None, None, 7, 7, 7, 0, None),
        ("gold", "totals", f"{schema}.totals", "overwrite", 1, 1, 1, 0, 1),
        ("silver", "clean", f"{schema}.clean", "overwrite", 6, 6, 6, 1, 6),
    ]
    logged = spark.table(logs).where("phase = 'silver'").first()
    assert (logged.run_started_at, logged.execution_id) == (report.start_time, report.execution_id)
    assert (logged["schema"], logged.metadata, logged.updated_at) == (schema, "{}", None)
    assert logged.validation_rate == pytest.approx(600 / 7)
    assert writer.get("nightly")["clean"].validation.invalid_records == 1


@embedded
def test_a_failed_run_is_logged_with_its_cause(spark, schema, writer, logs):
    writer.append(seven_rows(spark, schema))
    silver = spark.table(logs).where("phase = 'silver'").first()
    assert (silver.success, silver.table_fqn, silver.rows_written) == (False, None, 0)
    assert (silver.valid_rows, silver.invalid_rows) == (6, 1)
    assert "min_silver_rate" in silver.error_message
    assert writer.recent()[0].status is Status.FAILED


def test_it_appends_to_sparkforges_table_and_leaves_its_types(spark, writer, logs):
    existing(spark, logs, SPARKFORGE_COLUMNS | {"added_by_hand": "string"})
    text = 'it\'s "${x}" \\ \n é'
    given = {"n": 1, "on": True, "off": None}
    writer.write_log_rows([row(rows_written=2**31 - 1, error_message=text, metadata=given)])
    with pytest.raises(WriterSchemaError, match=r"'rows_written' is 2147483648.*32-bit"):
        writer.write_log_rows([row("fits"), row(rows_written=2**31)])
    assert rows(spark, logs, "rows_written", "error_message", "metadata") == [
        (2**31 - 1, text, "{n=1, on=true, off=null}")
    ]
    assert spark.table(logs).dtypes[:30] == list(SPARKFORGE_COLUMNS.items())


@embedded
def test_an_older_table_gains_the_columns_that_it_lacks(spark, writer, logs):
    existing(spark, logs, {n: t for n, t in SPARKFORGE_COLUMNS.items() if n != "table_total_rows"})
    writer.write_log_rows([row(table_total_rows=2**40)])
    assert rows(spark, logs, "table_total_rows") == [(2**40,)]


@embedded
def test_create_table_replaces_in_one_commit(spark, warehouse, writer, logs):
    writer.append(made_run(run_id="old"))
    table = Table(spark, warehouse, logs)
    before = table.version
    writer.create_table(new := made_run(run_id="new"))
    assert (rows(spark, logs, "run_id"), table.version) == ([("new",)], before + 1)
    assert writer.get("new").started_at == new.started_at


@pytest.mark.parametrize(
    ("mode", "written", "expected"),
    [
        pytest.param(WriteMode.APPEND, 2, [("a", 1), ("b", 1), ("b", 2), ("c", 2)], marks=embedded),
        pytest.param(WriteMode.OVERWRITE, 2, [("b", 2), ("c", 2)], marks=embedded),
        pytest.param(WriteMode.IGNORE, 0, [("a", 1), ("b", 1)], marks=embedded),
        (WriteMode.MERGE, 2, [("a", 1), ("b", 2), ("c", 2)]),
    ],
)
def test_write_modes(spark, schema, logs, mode, written, expected):
    writer = in_mode(spark, schema, mode, partition_columns=["phase"])
    writer.write_log_rows([row(run, rows_written=1) for run in "ab"])
    outcome = writer.write_log_rows([row(run, rows_written=2) for run in "bc"])
    assert outcome["rows_written"] == written
    assert rows(spark, logs, "run_id", "rows_written") == expected


def test_writers_that_race_to_the_first_write_lose_no_row(spark, writer, logs):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(writer.append, [made_run(run_id=name) for name in "abc"]))
    assert rows(spark, logs, "run_id") == [("a",), ("b",), ("c",)]


@embedded
@pytest.mark.parametrize(
    "bad", [{"run_id": None}, {"valid_rows": 1.5}, {"success": "no"}, {"start_time": "soon"}]
)
def test_a_bad_value_is_named_and_nothing_is_made(spark, writer, logs, bad):
    with pytest.raises(WriterValidationError, match=f"Log row 1 has .* for '{next(iter(bad))}'"):
        writer.write_log_rows([row(), row() | bad])
    assert not spark.catalog.tableExists(logs)


@embedded
def test_what_is_not_a_report_or_not_a_log_table_is_refused(spark, warehouse, writer, logs):
    with pytest.raises(WriterValidationError, match="A NoneType cannot be logged"):
        writer.append(None)
    Table(spark, warehouse, logs).create(frame(spark, [1]))
    with pytest.raises(WriterSchemaError, match="not a log table: 'run_id' is missing"):
        writer.append(made_run())
    assert rows(spark, logs) == [(1,)]


@embedded
def test_optimize_compacts_and_vacuum_keeps_to_the_retention(writer):
    for run in "ab":
        writer.write_log_rows([row(run)])
    info = writer.optimize_table()["table_info"]
    assert (info["row_count"], info["details"][0]["numFiles"], info["history_count"]) == (2, 1, 4)
    with pytest.raises(WriterTableError, match="keeps old files for 168 hours"):
        writer.vacuum_table(0)


@embedded
def test_vacuum_deletes_old_files_once_the_check_is_off(spark, warehouse, writer, logs, request):
    check = "spark.databricks.delta.retentionDurationCheck.enabled"
    for _ in range(2):
        writer.create_table(made_run())
    folder = Table(spark, warehouse, logs).folder
    assert writer.vacuum_table()["vacuum_completed"]
    assert len(list(folder.glob("*.parquet"))) == 2
    spark.conf.set(check, "false")
    request.addfinalizer(lambda: spark.conf.unset(check))
    writer.vacuum_table(0)
    assert len(list(folder.glob("*.parquet"))) == 1


@embedded
def test_results_made_by_hand_are_logged(spark, writer, logs):
    now = datetime.now()
    step = StepResult.create_success("s", PipelinePhase.SILVER, now, now, 7, 6, 600 / 7)
    context = ExecutionContext(ExecutionMode.INITIAL, now)
    result = ExecutionResult.from_context_and_results(context, [step])
    assert writer.write_step_results({"s": step}, "a")["rows_written"] == 1
    assert "threshold_violations" in writer.write_execution_result(result, "b", metadata={"k": "v"})
    batch = writer.write_execution_result_batch([result, result], ["c", "d"])
    assert (batch["execution_results_count"], batch["total_rows_written"]) == (2, 2)
    assert rows(spark, logs, "run_id", "valid_rows", "invalid_rows", "metadata") == [
        (run, 6, 1, "{k=v}" if run == "b" else "{}") for run in "abcd"
    ]


@embedded
def test_metrics_count_each_write_once(writer):
    writer.write_log_rows([row(), row()])
    with pytest.raises(WriterError):
        writer.append("nothing")
    counts = ("total_writes", "successful_writes", "failed_writes", "total_rows_written")
    assert [writer.get_metrics()[name] for name in counts] == [2, 1, 1, 2]
    writer.reset_metrics()
    assert set(writer.get_metrics().values()) == {0}


@embedded
def test_a_pipeline_report_as_rows_has_a_pipeline_row_first(spark, schema, writer, logs, capsys):
    made = create_log_rows_from_pipeline_report(seven_rows(spark, schema), "r", "initial")
    assert [(each["phase"], each["success"]) for each in made] == [
        ("pipeline", False),
        ("bronze", True),
        ("silver", False),
        ("gold", False),
    ]
    assert writer.validate_log_data_quality(made)["data_quality_score"] == 25
    writer.write_log_rows(made)
    writer.show_logs(10)
    assert "pipeline_execution" in capsys.readouterr().out


@embedded
def test_it_is_a_history_provider(writer):
    old, new = made_run(0, invalid=10), made_run(1, intent=RunIntent.REFRESH)
    writer.append(old)
    writer.append(new)
    assert [(run.run_id, run.pipeline, run.intent, run.seconds) for run in writer.recent()] == [
        (new.run_id, "sales", RunIntent.REFRESH, 10),
        (old.run_id, "sales", RunIntent.INCREMENTAL, 10),
    ]
    assert writer.get(old.run_id)["gate"].validation.invalid_records == 10


@embedded
def test_the_analyses_find_a_drop_in_quality(writer):
    noon = datetime.now().replace(hour=12)

    def night(back, invalid):
        counts = {"valid_rows": 100 - invalid, "invalid_rows": invalid, "rows_written": 100}
        when = {"run_started_at": noon - timedelta(days=back), "duration_secs": 2}
        return row(f"r{back}", validation_rate=100 - invalid, **counts, **when)

    writer.write_log_rows([night(90, 1), *(night(back, 1) for back in range(2, 11)), night(1, 41)])
    quality = writer.analyze_quality_trends(days=30)
    assert quality["overall_metrics"]["total_executions"] == 10
    assert quality["overall_metrics"]["avg_validation_rate"] == 95
    assert [day["quality_score"] for day in quality["daily_trends"]] == [*"AAAAAAAAA", "D"]
    assert [alert["severity"] for alert in quality["degradation_alerts"]] == ["high"]
    found = writer.detect_quality_anomalies()
    assert [(each["step"], each["invalid_rows"]) for each in found["validation_anomalies"]] == [
        ("s", 41)
    ]
    assert [each["quality_change"] for each in found["temporal_anomalies"]] == [-40]
    runs = writer.analyze_execution_trends(30)
    assert runs["phase_trends"][0]["total_rows_written"] == 1000
    assert runs["trend_indicators"]["execution_volume_trend"] == "stable"
    overall = writer.generate_performance_report()["overall_statistics"]
    assert (overall["total_executions"], overall["avg_execution_time"]) == (11, 2)


@embedded
def test_the_analyses_of_no_runs_are_empty(writer):
    assert writer.analyze_quality_trends()["daily_trends"] == []
    assert writer.analyze_execution_trends()["step_trends"] == []
    assert writer.detect_quality_anomalies()["validation_anomalies"] == []
    assert writer.generate_performance_report()["phase_statistics"] == []


@embedded
def test_slow_steps_are_found_only_when_asked_for(spark, schema, writer):
    given = [row(step=str(seconds), duration_secs=seconds) for seconds in (1, 1, 1, 9)]
    asked = in_mode(spark, schema, WriteMode.APPEND, enable_anomaly_detection=True)
    assert [each["step"] for each in asked.detect_anomalies(given)["performance_anomalies"]] == [
        "9"
    ]
    assert writer.detect_anomalies(given)["total_anomalies"] == 0


@embedded
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"schema": "s"}, "Must provide either"),
        ({"schema": " ", "table_name": "t"}, "schema cannot be empty"),
        ({"schema": "s", "table_name": "t; DROP TABLE x"}, "not a usable catalog name"),
        ({"config": WriterConfig("s", "t", batch_size=0)}, "Batch size must be positive"),
    ],
)
def test_bad_settings_are_refused(spark, arguments, cause):
    with pytest.raises(WriterConfigurationError, match=cause):
        LogWriter(spark, **arguments)


def test_the_schema_marks_fourteen_columns_as_required():
    fields = create_log_schema().fields
    assert [field.name for field in fields] == list(SPARKFORGE_COLUMNS)
    assert sum(not field.nullable for field in fields) == 14


def test_table_name_patterns():
    config = WriterConfig("s", "t", WriteMode.APPEND, "{schema}.{table_name}", "_{run_mode}_{date}")
    assert config.generate_table_name("p", "initial", "0101") == "s.t_initial_0101"
    with pytest.raises(ValueError, match="run_mode cannot be None"):
        config.generate_table_name()


def test_errors_take_sparkforges_arguments_in_its_order():
    error = WriterSchemaError("Bad", ["x"], "wanted", suggestions=["Fix it"], context={"k": 1})
    assert (error.schema_errors, error.expected_schema, error.actual_schema) == (
        ["x"],
        "wanted",
        None,
    )
    assert str(error) == "Bad\nContext: {'k': 1}\nSuggestions: Fix it"


@pytest.mark.parametrize("module", ["writer", "writer.core"])
def test_every_import_name_gives_the_one_class(module):
    assert import_module(f"pipeline_builder.{module}").LogWriter is LogWriter
