import pytest

from etlantic import DiagnosticError, QualityGate, Rule, RunRequest, RunSelection, Status
from etlantic.sdk import expr
from tests.support.graphs import Bench, ids, ref, sink, source, step


@pytest.fixture
def computed():
    return []


@pytest.fixture
def bench(computed):
    def counted(name):
        return lambda rows, n=9: rows.head(n).map_batches(lambda df: computed.append(name) or df)

    return Bench(
        source(),
        step("a", "raw", counted("a")),
        step("b", "a", counted("b"), parameters={"n": 9}),
        step("c", "b", counted("c")),
        sink("out", "c"),
        step("side", "a", counted("side")),
    )


def statuses(result):
    return {step.name: step.status.value for step in result.steps}


def test_a_rerun_computes_nothing_upstream_and_invalidates_only_what_follows(bench, computed):
    with bench.debug() as session:
        session.run()
        session.override("b", parameters={"n": 1})
        computed.clear()

        result = session.rerun("b", invalidate="downstream")

        assert statuses(result) == {
            "raw": "skipped",
            "a": "reused",
            "b": "succeeded",
            "c": "invalidated",
            "out": "invalidated",
            "side": "skipped",
        }
        assert (session["b"].collect().height, session["side"].collect().height) == (1, 2)
        with pytest.raises(DiagnosticError, match="out of date"):
            session["c"]
        session.run_until("out")
        assert (computed, session["out"].collect().height) == (["b", "c"], 1)
    assert bench.out.rows() == []


def test_results_downstream_can_be_kept(bench):
    with bench.debug() as session:
        session.run_until("c")
        session.rerun("a", invalidate="none")
        assert session.plan(RunSelection.only("out"))["c"].disposition == "reused"


def test_it_writes_when_asked_to_and_overrides_stay_in_the_session(bench):
    with bench.debug(RunRequest()) as session:
        session.override("c", implementation=lambda rows: rows.tail(1))
        session.run_until("out").raise_for_errors()
    assert ids(bench.out) == [2]
    bench.ok()
    assert ids(bench.out) == [1, 2]


def test_a_bad_override_is_refused_at_once_and_changes_nothing(bench):
    with bench.debug() as session:
        with pytest.raises(DiagnosticError, match="no such parameter"):
            session.override("b", parameters={"m": 1})
        with pytest.raises(DiagnosticError, match="Did you mean 'side'"):
            session.run_until("sied")
        assert session.run_until("b").success


def test_a_failed_gates_invalid_rows_can_be_read_and_its_rules_changed():
    gate = QualityGate(name="gate", input=ref("raw"), rules=(Rule("big", expr.col("id") > 1),))
    with Bench(source(), gate).debug() as session:
        assert session.run_until("gate")["gate"].status is Status.FAILED
        assert session.output("gate", "invalid").collect().rows() == [(1, "big")]
        session.override("gate", rules=[])
        assert session.rerun("gate").success
