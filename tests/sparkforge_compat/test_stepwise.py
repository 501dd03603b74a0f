"""Running a pipeline piece by piece (L19 to L22), and on hand-built steps."""

from collections import Counter

import pytest
from pipeline_builder.errors import ConfigurationError
from pipeline_builder.execution import (
    ExecutionEngine,
    ExecutionError,
    ExecutionMode,
    StepStatus,
    StepType,
)
from pipeline_builder.models import BronzeStep, GoldStep, PipelineConfig, SilverStep
from pipeline_builder.models import ValidationThresholds as Thresholds
from pipeline_builder.pipeline import PipelineDebugSession, PipelineMode, PipelineStatus
from pipeline_builder.pipeline.runner import SimplePipelineRunner
from pyspark.sql import functions as F

from tests.sparkforge_compat.support import (
    NO_THRESHOLDS,
    events,
    frame,
    ids,
    ok,
    rows,
    same,
    silver_only,
    total,
    with_gold,
)

embedded = pytest.mark.only("embedded")


def above(spark, raw, prior_silvers, params=None):
    return raw.where(F.col("id") > (params or {}).get("least", 0))


def values(data, column="id"):
    return sorted(row[column] for row in data.collect())


def ran(report):
    return [*report.bronze_results, *report.silver_results, *report.gold_results]


@pytest.fixture
def pipeline(spark, schema):
    rules = {"bronze": {"id": ["not_null"]}, "rules": {"id": ["id <> 3"]}}
    return with_gold(silver_only(spark, schema, transform=above, builder=NO_THRESHOLDS, **rules))


@pytest.fixture
def source(spark):
    return events(spark, (1, 1), (2, 2), (3, 3), (None, 4))


@pytest.fixture
def config(schema):
    return PipelineConfig(schema, Thresholds(0, 0, 0), verbose=False)


@pytest.fixture
def steps(schema):
    return [
        GoldStep("totals", {"n": []}, "totals", total, source_silvers=["clean"], schema=schema),
        SilverStep("clean", "raw", {"id": ["id <> 3"]}, "clean", above, schema=schema),
        BronzeStep("raw", {"id": ["not_null"]}),
    ]


def test_run_until_then_run_step_then_rerun_step(spark, schema, pipeline, source):
    report, context = pipeline.run_until("clean", bronze_sources=source)
    assert ran(ok(report)) == list(context) == ["raw", "clean"]
    assert (values(context["raw"]), values(context["clean"])) == ([1, 2, 3], [1, 2])
    assert not spark.catalog.tableExists(f"{schema}.totals")

    report, same_context = pipeline.run_step("totals", context=context)
    assert ran(ok(report)) == ["totals"] and same_context is context
    assert rows(spark, f"{schema}.totals") == [(2,)]

    report, _ = pipeline.rerun_step("clean", context=context, step_params={"clean": {"least": 1}})
    assert ran(ok(report)) == ["clean"] and list(context) == ["raw", "clean"]
    assert values(context["clean"]) == ids(spark, f"{schema}.clean") == [2]


def test_a_dry_run_applies_rules_and_the_cut_and_creates_nothing(spark, schema, pipeline, source):
    report, context = pipeline.run_until("totals", bronze_sources=source, write_outputs=False)
    result = ok(report).silver_results["clean"]
    assert (result["rows_written"], result["output_table"], result["write_mode"]) == (2, None, None)
    assert context["clean"].columns == ["id"] and values(context["totals"], "n") == [2]
    assert not spark.catalog.databaseExists(schema)


@pytest.mark.parametrize("writes", [pytest.param(True, marks=embedded), False])
def test_rerunning_a_step_computes_nothing_upstream(spark, schema, setup, tmp_path, writes):
    calls, log = Counter(), str(tmp_path / "rows")

    def traced(value):
        with open(log, "a") as file:
            file.write(".")
        return value

    def transform(spark, raw, prior):
        calls["clean"] += 1
        return raw.withColumn("id", F.udf(traced, "int")("id"))

    pipeline = with_gold(silver_only(spark, schema, transform=transform))
    sources = events(spark, (1, 1), (2, 2))
    _, context = pipeline.run_until("totals", bronze_sources=sources, write_outputs=writes)
    report, _ = pipeline.rerun_step("totals", context=context, write_outputs=writes)
    assert values(context["totals"], "n") == [2] and calls == {"clean": 1}
    assert [node.name for node in ok(report).result.steps if node.validation] == ["totals:rules"]
    if setup != "connect":  # Serverless can keep rows only in a table, and a dry run makes none.
        assert (tmp_path / "rows").read_text() == ".."


def test_frames_in_the_context_outlive_a_run_that_staged_them(spark, schema, pipeline):
    random = frame(spark, [1, 2]).withColumn("ts", F.rand())
    _, context = pipeline.run_until("clean", bronze_sources={"raw": random})
    assert values(context["raw"]) == values(context["clean"]) == [1, 2]
    assert [each.name for each in spark.catalog.listTables(schema) if each.database] == ["clean"]


@embedded
def test_run_step_reads_earlier_tables_and_prefers_the_context(spark, pipeline, source):
    ok(pipeline.run_initial_load(source))
    report, context = pipeline.run_step("totals")
    assert ran(ok(report)) == ["totals"] and values(context["clean"]) == [1, 2]
    _, context = pipeline.run_step("totals", context={"clean": spark.range(7)})
    assert values(context["totals"], "n") == [7]


@embedded
def test_a_bronze_frame_is_checked_before_a_single_step_gets_it(pipeline, source):
    report, context = pipeline.run_step("clean", bronze_sources=source, step_transform=same)
    assert ran(ok(report)) == ["clean"] and values(context["raw"]) == [1, 2, 3]
    report, _ = pipeline.rerun_step("raw", context=context, step_rules={"ts": ["not_null"]})
    assert ok(report).bronze_results["raw"]["rows_processed"] == 4 and list(context) == ["raw"]


@embedded
def test_prior_silvers_hold_only_the_steps_that_have_a_result(spark, schema):
    def spy(spark, raw, prior):
        seen.append(list(prior))
        return raw

    builder, seen = silver_only(spark, schema), []
    builder.add_silver_transform(name="later", transform=spy, rules={"id": []}, table_name="later")
    pipeline, source = builder.to_pipeline(), events(spark, (1, 1))
    for name in ("later", "clean", "later"):
        ok(pipeline.run_step(name, bronze_sources=source)[0])
    assert seen == [[], ["clean"]]


@embedded
def test_an_incremental_step_takes_only_new_rows(spark, schema):
    pipeline, mode = silver_only(spark, schema).to_pipeline(), PipelineMode.INCREMENTAL
    _, context = pipeline.run_until("clean", bronze_sources=events(spark, (1, 1)))
    more = events(spark, (1, 1), (2, 1), (3, 2))
    for writes, expected in ((False, 2), (True, 2), (True, 0)):
        report, _ = pipeline.run_step("clean", None, mode, context, more, write_outputs=writes)
        assert ok(report).silver_results["clean"]["rows_written"] == expected
    assert values(context["clean"]) == ids(spark, f"{schema}.clean") == [1, 2, 3]


@embedded
def test_a_failed_target_stops_the_run(spark, schema, pipeline, source):
    pipeline.silver_steps["clean"].transform = lambda *_: 1 / 0
    report, context = pipeline.run_until("clean", bronze_sources=source)
    assert (report.status, ran(report)) == (PipelineStatus.FAILED, ["raw", "clean"])
    assert list(context) == ["raw"] and not spark.catalog.tableExists(f"{schema}.totals")


@embedded
@pytest.mark.parametrize("method", ["run_until", "run_step", "rerun_step"])
def test_an_unknown_step_is_named_and_nothing_is_written(spark, schema, pipeline, method):
    report, _ = getattr(pipeline, method)("claen")
    (error,) = report.errors
    assert "'claen' not found" in error and "Did you mean 'clean'?" in error
    assert report.execution_id == f"error_{report.pipeline_id}" and not report.metrics.total_steps
    assert not spark.catalog.databaseExists(schema)


@embedded
@pytest.mark.parametrize(("step", "lacking"), [("clean", "raw"), ("totals", "clean")])
def test_a_missing_input_is_named(pipeline, step, lacking):
    report, context = pipeline.run_step(step)
    assert f"because '{lacking}' failed" in report.errors[-1] and context == {}


@embedded
def test_params_for_an_unknown_step_give_a_warning(pipeline, source):
    params = {"claen": {"least": 1}, "totals": {}}
    report, _ = pipeline.run_until("clean", bronze_sources=source, step_params=params)
    (warning,) = [text for text in ok(report).warnings if "step_params" in text]
    assert "'claen'" in warning and "Did you mean 'clean'?" in warning


@embedded
def test_step_rules_last_for_the_run_and_step_transform_stays(pipeline, source):
    def doubled(spark, raw, prior):
        return raw.withColumn("id", F.col("id") * 2)

    changes = {"step_transform": doubled, "step_rules": {"id": ["gt", 2]}}
    _, context = pipeline.run_step("clean", bronze_sources=source, **changes)
    assert values(context["clean"]) == [4, 6]
    assert values(pipeline.rerun_step("clean", context=context)[1]["clean"]) == [2, 4, 6]
    with pytest.raises(ValueError, match="transform override"):
        pipeline.run_step("raw", step_transform=doubled)


@embedded
def test_params_go_by_name_or_as_keywords_or_nowhere_and_never_twice(pipeline, source):
    calls = []

    def keywords(spark, raw, prior, **params):
        calls.append(params)
        return raw

    def broken(spark, raw, prior, params=None):
        calls.append(params)
        raise TypeError("mine")

    given = {"bronze_sources": source, "step_params": {"clean": {"x": 1}}, "write_outputs": False}
    reports = [
        pipeline.run_step("clean", step_transform=transform, **given)[0]
        for transform in (keywords, same, broken)
    ]
    assert [report.success for report in reports] == [True, True, False]
    assert calls == [{"x": 1}, {"x": 1}]


@embedded
def test_a_debug_session_remembers_context_and_params(spark, config, steps, source):
    session = PipelineDebugSession(spark, config, steps, bronze_sources=source)
    ok(session.run_until("totals", write_outputs=False)[0])
    assert not session.run_until("typo")[0].success and len(session.context) == 3
    session.set_step_params("clean", {"least": 1})
    session.rerun_step("clean", invalidate_downstream=False, write_outputs=False)
    assert values(session.context["totals"], "n") == [2]
    assert values(session.run_step("totals", write_outputs=False)[1]["totals"], "n") == [1]
    session.clear_step_params()
    report, context = session.run_until("clean")
    assert report.bronze_results["raw"]["validation_rate"] == 75
    assert values(context["clean"]) == [1, 2] and "totals" not in session.context


@embedded
def test_a_silver_step_may_be_run_without_its_bronze_step(spark, config, steps, source):
    report, context = SimplePipelineRunner(spark, config).run_step(
        "clean", steps[:2], bronze_sources=source
    )
    assert ran(ok(report)) == ["clean"] and values(context["clean"]) == [1, 2]


@embedded
def test_a_runner_takes_hand_built_steps(spark, schema, config, steps, source):
    ok(SimplePipelineRunner(spark, config).run_pipeline(steps, bronze_sources=source))
    steps[1].rules = {}
    ok(SimplePipelineRunner(spark, config, steps=steps).run_full_refresh(source))
    assert spark.table(f"{schema}.clean").columns == ["id", "ts"]
    with pytest.raises(ConfigurationError, match=r"etlantic\.sdk\.Engine"):
        SimplePipelineRunner(spark, config, engine=object())


@embedded
def test_the_execution_engine_runs_one_step_or_several(spark, schema, config, steps, source):
    engine, (gold, silver, bronze) = ExecutionEngine(spark, config), steps
    assert engine.execute_step(bronze, source).validation_rate == 75
    result = engine.execute_step(silver, source, step_params={"least": 1})
    assert (result.step_type, result.status) == (StepType.SILVER, StepStatus.COMPLETED)
    assert (result.rows_written, result.output_table) == (1, f"{schema}.clean")
    engine.execute_step(gold, source, ExecutionMode.VALIDATION_ONLY)
    assert values(source["totals"], "n") == [1]

    whole = engine.execute_pipeline(steps, ExecutionMode.INITIAL, source)
    assert [step.step_name for step in whole.steps] == ["raw", "clean", "totals"]
    assert whole.status == "completed" and rows(spark, f"{schema}.totals") == [(2,)]
    assert len(engine.execute_pipeline(steps, context=source, start_at_step="clean").steps) == 2
    assert engine.execute_pipeline(steps).status == "failed"
    assert engine.execute_pipeline([]).steps == []


@embedded
def test_the_execution_engine_raises_for_a_step_that_cannot_run(spark, config, steps):
    engine = ExecutionEngine(spark, config)
    for step, lacking in zip(steps, ("clean", "raw", "raw"), strict=True):
        with pytest.raises(ExecutionError, match=f"'{lacking}'"):
            engine.execute_step(step, {})
    with pytest.raises(ExecutionError, match="'typo' not found"):
        engine.execute_pipeline(steps, start_at_step="typo")
