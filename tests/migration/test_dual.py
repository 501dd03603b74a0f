import json

import pytest

from etlantic import DiagnosticError, EventKind, JsonLinesHistory, PipelineRunResult, Status
from migration import DualReporting, to_events, to_graph, to_result
from migration.trials.libraries import Library
from tests.migration.record import reporting_builder
from tests.migration.support import RECORDINGS, SPARKFORGE_SRC, live

pytestmark = pytest.mark.only("embedded")


@pytest.fixture
def recorded():
    return json.loads((RECORDINGS / "report.json").read_text())


def test_a_sparkforge_report_becomes_our_result(spark, recorded):
    result = to_result(recorded, reporting_builder(spark, "dual"))
    checked = result["kept:rules"].validation
    assert (checked.evaluated_records, checked.valid_records, checked.passed) == (4, 3, True)
    written = result["kept:table"].materialization
    assert (written.binding.location, written.rows, written.mode) == ("dual.kept", 3, "replace")
    assert (result.run_id, result.status) == (recorded["execution_id"], Status.FAILED)
    assert result["broken:table"].status is Status.BLOCKED
    assert [(found.node, "division by zero" in found.message) for found in result.errors] == [
        ("broken", True)
    ]
    assert PipelineRunResult.from_json(result.to_json()) == result


def test_its_events_are_those_of_a_run_of_ours(spark, recorded):
    events = to_events(recorded, reporting_builder(spark, "dual"))
    assert [event.kind for event in events[:2]] == [EventKind.RUN_PLANNED, EventKind.RUN_STARTED]
    assert [event.kind for event in events if event.step == "kept:table"] == [
        EventKind.STEP_STARTED,
        EventKind.ARTIFACT_MATERIALIZED,
        EventKind.STEP_COMPLETED,
    ]
    assert events[-1].kind is EventKind.RUN_FAILED


def test_anything_but_a_builder_is_refused():
    with pytest.raises(DiagnosticError, match="not a str"):
        to_graph("pipeline.py")


@live
def test_the_old_engine_runs_and_both_reports_arrive(spark, schema, tmp_path):
    ours, history = reporting_builder(spark, schema), JsonLinesHistory(tmp_path / "runs.jsonl")
    with Library.legacy(SPARKFORGE_SRC).importable(spark):
        builder = reporting_builder(spark, schema)
        assert list(to_graph(builder).by_name) == list(ours.to_pipeline().graph.by_name)
        pipeline = DualReporting(builder.to_pipeline(), [history, lambda event: 1 / 0])
        report = pipeline.run_initial_load(bronze_sources={"raw": spark.range(4)})
    assert type(report).__module__ == "pipeline_builder.pipeline.models"
    assert report.result["kept:table"].materialization.rows == 3
    assert report.result.diagnostics[-1].code == "PMRUN506"
    assert [run.run_id for run in history.recent()] == [report.execution_id]
