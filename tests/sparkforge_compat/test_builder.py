"""What the builder accepts, what it refuses, and the nodes that it makes."""

import json

import pytest
from pipeline_builder import PipelineBuilder, PipelineRunner
from pipeline_builder.errors import ConfigurationError, ExecutionError, StepError, ValidationError

import sparkforge_compat
from etlantic import OutputRef, PipelinePlan, QualityGate, Sink, Source, Step
from tests.sparkforge_compat.support import (
    builder_for,
    codes,
    events,
    frame,
    ok,
    rows,
    same,
    silver_only,
    total,
    with_gold,
)

pytestmark = pytest.mark.only("embedded")

RULES = {"id": ["not_null"]}
SILVER = {"name": "s", "transform": same, "rules": RULES, "table_name": "s"}
GOLD = {"name": "g", "transform": total, "rules": {"n": []}, "table_name": "g"}


@pytest.fixture
def builder(spark, schema):
    return builder_for(spark, schema).with_bronze_rules(name="raw", rules=RULES)


def kinds(builder):
    return [(node.name, type(node)) for node in builder.to_pipeline().graph.nodes]


def test_the_old_import_name_gives_our_builder(builder):
    assert PipelineBuilder is sparkforge_compat.PipelineBuilder
    assert isinstance(builder.to_pipeline(), PipelineRunner)


def test_constructor_and_steps_take_only_keywords(spark, builder):
    with pytest.raises(TypeError):
        PipelineBuilder(spark, "s")
    with pytest.raises(TypeError):
        builder.with_bronze_rules("other", RULES)


@pytest.mark.parametrize(
    ("preset", "rates", "verbose"),
    [
        (lambda spark, schema: PipelineBuilder(spark=spark, schema=schema), (95, 98, 99), True),
        (PipelineBuilder.for_development, (80, 85, 90), True),
        (PipelineBuilder.for_production, (95, 98, 99), False),
        (PipelineBuilder.for_testing, (70, 75, 80), True),
    ],
)
def test_presets(spark, preset, rates, verbose):
    config = preset(spark, "s").config
    assert (config.min_bronze_rate, config.min_silver_rate, config.min_gold_rate) == rates
    assert config.verbose is verbose


def test_a_preset_takes_other_settings(spark):
    builder = PipelineBuilder.for_testing(spark, "s", min_gold_rate=150, on_invalid="keep")
    assert (builder.config.min_gold_rate, builder.options.on_invalid) == (150, "keep")


@pytest.mark.parametrize(
    ("helper", "kept"),
    [
        (lambda: PipelineBuilder.not_null_rules(["n", "s"]), [(0, "b"), (1, ""), (2, "a")]),
        (lambda: PipelineBuilder.positive_number_rules(["n"]), [(1,), (2,), (3,)]),
        (lambda: PipelineBuilder.string_not_empty_rules(["s"]), [("a",), ("b",), ("c",)]),
        (lambda: PipelineBuilder.timestamp_rules(["n"]), [(0,), (1,), (2,), (3,)]),
    ],
)
def test_rule_helpers(spark, schema, helper, kept):
    data = frame(spark, [(2, "a"), (0, "b"), (1, ""), (None, "c"), (3, None)], "n int, s string")
    builder = builder_for(spark, schema, min_silver_rate=0)
    builder.with_bronze_rules(name="raw", rules={"n": []})
    builder.add_silver_transform(**SILVER | {"rules": helper()})
    ok(builder.to_pipeline().run_initial_load({"raw": data}))
    assert rows(spark, f"{schema}.s") == kept


def test_detects_timestamp_columns_by_name(spark):
    struct = frame(spark, [], "Created_At date, counts int, id int").schema
    assert PipelineBuilder.detect_timestamp_columns(struct) == ["created_at", "counts"]
    assert PipelineBuilder.detect_timestamp_columns(["id", "EVENT_TIME"]) == ["event_time"]


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"spark": None}, ConfigurationError),
        ({"schema": ""}, ConfigurationError),
        ({"on_invalid": "ignore"}, ValidationError),
    ],
)
def test_refuses_bad_settings(spark, settings, error):
    with pytest.raises(error):
        PipelineBuilder(**{"spark": spark, "schema": "s"} | settings)


@pytest.mark.parametrize(
    ("method", "arguments", "error", "text"),
    [
        ("with_bronze_rules", {"name": "", "rules": RULES}, ExecutionError, "empty"),
        ("with_bronze_rules", {"name": "raw", "rules": RULES}, StepError, "already exists"),
        ("with_bronze_rules", {"name": "b", "rules": {}}, ValidationError, "non-empty"),
        ("with_bronze_rules", {"name": "b", "rules": ["id"]}, ValidationError, "dictionary"),
        (
            "with_bronze_rules",
            {"name": "b", "rules": RULES, "incremental_col": 1},
            ValidationError,
            "string",
        ),
        ("add_silver_transform", SILVER | {"source_bronze": "rav"}, ExecutionError, "mean 'raw'"),
        ("add_silver_transform", SILVER | {"schema": "absent"}, ExecutionError, "'absent'"),
        ("add_silver_transform", SILVER | {"transform": 1}, ValidationError, "callable"),
        ("add_silver_transform", SILVER | {"table_name": ""}, ValidationError, "Table name"),
        ("add_silver_transform", SILVER | {"on_invalid": "x"}, ValidationError, "on_invalid"),
        ("add_gold_transform", GOLD | {"source_silvers": ["x"]}, ExecutionError, "'x' not found"),
        ("add_gold_transform", GOLD | {"source_silvers": []}, ValidationError, "non-empty list"),
        ("add_gold_transform", GOLD | {"source_silvers": "first"}, ValidationError, "list"),
        ("add_gold_transform", GOLD | {"rules": {}}, ValidationError, "non-empty"),
    ],
)
def test_refuses_a_bad_step(builder, method, arguments, error, text):
    builder.add_silver_transform(**SILVER | {"name": "first"})
    with pytest.raises(error, match=text):
        getattr(builder, method)(**arguments)


def test_a_step_needs_a_layer_to_read_from(spark, builder):
    with pytest.raises(ExecutionError, match="No bronze steps"):
        builder_for(spark, "s").add_silver_transform(**SILVER)
    with pytest.raises(ExecutionError, match="No silver steps"):
        builder.add_gold_transform(**GOLD)


@pytest.mark.parametrize(
    ("steps", "text"),
    [
        ([{"rules": {}}], "missing validation rules"),
        ([{"name": "raw"}], "Duplicate step name found: raw"),
        ([{"table_name": "a b"}], "not a usable catalog name"),
        ([{"name": "x", "depends_on": ["y"]}, {"name": "y", "depends_on": ["x"]}], "x -> y -> x"),
    ],
)
def test_to_pipeline_raises_what_validation_lists(builder, steps, text):
    for step in steps:
        builder.add_silver_transform(**SILVER | step)
    (problem,) = builder.validate_pipeline()
    assert text in problem
    with pytest.raises(ValueError, match="failed with 1 errors"):
        builder.to_pipeline()


def test_a_required_table_must_exist(builder):
    builder.with_silver_rules(name="old", table_name="old", rules=RULES)
    with pytest.raises(ValueError, match=r"requires existing table '\w+\.old'"):
        builder.to_pipeline()


def test_validators_run_on_each_step(builder):
    class Naming:
        def validate(self, step, context):
            return [] if step.name.startswith("raw") else [f"{step.name} in {context.schema}"]

    assert builder.add_validator(Naming()).validate_pipeline() == []
    builder.add_silver_transform(**SILVER)
    assert builder.validate_pipeline() == [f"s in {builder.schema}"]


def test_omitted_sources_and_the_order_of_steps(builder):
    builder.add_bronze_step(name="latest", rules=RULES, description="Discarded")
    builder.add_silver_step(**SILVER | {"name": "a", "depends_on": ["b", "unknown"]})
    builder.add_silver_step(**SILVER | {"name": "b", "source_bronze": "raw"})
    builder.add_gold_step(**GOLD)
    builder.add_silver_step(**SILVER | {"name": "c", "depends_on": ["b"], "source_silvers": ["a"]})
    pipeline = builder.to_pipeline()
    assert pipeline.silver_steps["a"].source_bronze == "latest"
    assert pipeline.silver_steps["c"].source_silvers == ["a"]
    assert pipeline.gold_steps["g"].source_silvers == ["a", "b"]
    assert pipeline.execution_order == ["raw", "latest", "b", "a", "g", "c"]


def test_bronze_is_a_source_and_a_gate(builder):
    assert kinds(builder) == [("raw", Source), ("raw:rules", QualityGate)]
    gate = builder.to_pipeline().graph["raw:rules"]
    assert (gate.policy.min_pass_rate, gate.only_columns) == (0.95, False)
    assert gate.location.file == __file__


def test_a_transform_is_a_step_a_gate_and_a_sink(builder, schema):
    builder.add_silver_transform(**SILVER).add_gold_transform(**GOLD, on_invalid="quarantine")
    assert kinds(builder)[2:] == [
        (f"{step}{part}", kind)
        for step in "sg"
        for part, kind in (("", Step), (":rules", QualityGate), (":table", Sink))
    ]
    graph = builder.to_pipeline().graph
    assert graph["s"].upstream == (OutputRef("raw:rules"),)
    assert graph["g"].upstream == (OutputRef("s:table"),)
    assert (graph["s:table"].asset, graph["g:table"].increment) == (f"{schema}.s", None)
    assert graph["g:rules"].invalid_output == f"{schema}.g_quarantine"


@pytest.mark.parametrize("method", ["with_silver_rules", "with_gold_rules"])
def test_an_existing_table_is_a_source_and_a_gate(builder, method):
    getattr(builder, method)(name="old", table_name="old", rules=RULES, optional=True)
    assert kinds(builder)[2:] == [("old", Source), ("old:rules", QualityGate)]


def test_a_plan_is_deterministic_json_and_reads_nothing(spark, schema):
    first, second = (with_gold(silver_only(spark, schema)).plan("incremental") for _ in range(2))
    assert first.to_json() == second.to_json()
    assert PipelinePlan.from_json(first.to_json()) == first
    assert json.loads(first.to_json())["intent"] == "incremental"
    assert "'ts'" in str(first.explain())
    assert not spark.catalog.databaseExists(schema)


def test_steps_are_read_afresh_at_each_run(spark, schema):
    pipeline = silver_only(spark, schema).to_pipeline()
    pipeline.silver_steps["clean"].rules = {"id": ["positive"]}
    report = ok(pipeline.run_initial_load(events(spark, (1, 10))))
    assert rows(spark, f"{schema}.clean") == [(1,)]
    assert codes(report.warnings) == ["L10"]
