"""What a pipeline must do on any engine."""

from __future__ import annotations

from dataclasses import replace

import pytest

from etlantic.diagnostics import Code, FailureKind
from etlantic.graph import IncrementalStrategy, OutputRef, QualityAction, WriteIntent
from etlantic.plan import PipelinePlan, RunIntent
from etlantic.results import Event, PipelineRunResult, Status
from etlantic.sdk import Engine, Frame, Profile
from etlantic.testing.expressions import ExpressionChecks
from etlantic.testing.frames import frame_of, rows_of
from etlantic.testing.harness import STOCK, Harness, WithProfile
from etlantic.transform.expr import col

NODES = ["source", "step", "gate", "sink"]
GOOD = [("a", "x", 1), ("b", None, 2)]


class EngineConformance(WithProfile, ExpressionChecks):
    """Inherit from this in a class named `Test...`, and define the `profile` fixture."""

    @pytest.fixture
    def harness(self, profile: Profile) -> Harness:
        return Harness(profile)

    def test_equal_inputs_give_equal_outputs(self, harness: Harness, engine: Engine) -> None:
        harness.step = lambda rows: engine.filter(rows, col("qty") > 1)
        assert harness.write(GOOD) == 1
        assert harness.stored() == [("b", None, 2)]

    @pytest.mark.parametrize(
        ("error", "kind"),
        [(ValueError("no"), FailureKind.PERMANENT), (ConnectionError("no"), FailureKind.TRANSIENT)],
    )
    def test_failures_have_the_usual_categories(
        self, harness: Harness, error: Exception, kind: FailureKind
    ) -> None:
        def failing(rows: Frame) -> Frame:
            raise error

        harness.step = failing
        first = harness.run(GOOD).errors[0]
        assert (first.code, first.node, first.kind) == (Code.NODE_FAILED, "step", kind)

    def test_an_unknown_column_fails_the_step_that_named_it(
        self, harness: Harness, engine: Engine
    ) -> None:
        harness.step = lambda rows: engine.select(rows, ["quantity"])
        first = harness.run(GOOD).errors[0]
        assert first.node == "step"
        assert "quantity" in first.message

    def test_a_lent_frame_has_the_same_rows(self, engine: Engine) -> None:
        frame = frame_of(engine, STOCK, GOOD)
        assert rows_of(engine, engine.lend(engine.accept(frame))) == rows_of(engine, frame)

    def test_a_gate_rejects_false_and_null(self, harness: Harness) -> None:
        rows = [("a", "x", 5), ("b", "x", -1), ("c", "x", None)]
        assert harness.run(rows).errors[0].code is Code.BELOW_THRESHOLD
        assert not harness.target.exists(harness.profile.start_engine())
        harness.on_failure = QualityAction.drop()
        counts = harness.run(rows)["gate"].validation
        assert counts and (counts.valid_records, counts.rule_failures) == (1, {"qty > 0": 2})
        assert harness.stored() == [("a", "x", 5)]

    def test_run_modes_take_each_row_once(self, harness: Harness) -> None:
        harness.incremental = IncrementalStrategy.watermark("qty")
        more = [*GOOD, ("c", "ties", 2), ("d", "x", 3)]
        assert harness.write(GOOD, intent=RunIntent.INITIALIZE) == 2
        assert harness.write(more, intent=RunIntent.VALIDATE) == 0
        assert harness.write(more, intent=RunIntent.INCREMENTAL) == 2
        assert harness.write(more, intent=RunIntent.INCREMENTAL) == 0
        assert harness.stored() == more
        assert harness.write(GOOD, intent=RunIntent.REFRESH) == 2
        assert harness.stored() == GOOD

    def test_a_merge_matches_null_with_null(self, harness: Harness) -> None:
        for qty in (1, 2):
            harness.write([("a", None, qty)], WriteIntent.merge(["shop", "sku"]))
        assert harness.stored() == [("a", None, 2)]

    def test_a_key_twice_in_a_batch_needs_an_order(self, harness: Harness) -> None:
        harness.write([("4", "x", 1)])
        twice = [("5", "later", 2), ("5", "earlier", 1)]
        assert (
            harness.run(twice, WriteIntent.merge(["shop"])).errors[0].code is Code.AMBIGUOUS_MERGE
        )
        harness.write(twice, WriteIntent.merge(["shop"], order_by="qty"))
        assert harness.stored() == [("4", "x", 1), ("5", "later", 2)]

    def test_lineage_is_kept(self, harness: Harness) -> None:
        plan = harness.pipeline().plan(harness.bound(GOOD))
        assert [plan[name].inputs for name in NODES[1:]] == [(OutputRef(n),) for n in NODES[:-1]]
        assert str(plan["source"].binding) == "memory source"
        written = harness.run(GOOD)["sink"].materialization
        assert written and written.binding == harness.target.binding

    def test_fused_nodes_keep_their_identity(self, harness: Harness) -> None:
        events: list[Event] = []
        harness.profile = replace(harness.profile, consumers=[events.append])
        result = harness.run(GOOD)
        assert result["gate"].unit == result["sink"].unit
        assert [(step.name, step.status) for step in result.steps] == [
            (name, Status.SUCCEEDED) for name in NODES
        ]
        assert {event.step for event in events} >= set(NODES)

    def test_plans_and_results_serialise_the_same_each_time(self, harness: Harness) -> None:
        first, second = (harness.pipeline().plan(harness.bound(GOOD)).to_json() for _ in range(2))
        assert first == second == PipelinePlan.from_json(first).to_json()
        result = harness.run(GOOD).to_json()
        assert PipelineRunResult.from_json(result).to_json() == result
