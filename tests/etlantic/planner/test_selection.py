import pytest

from etlantic import Code, MaterializationPolicy, RunSelection, Status
from tests.support.graphs import Bench, codes, ids, sink, source, step


def diamond():
    return Bench(
        source(),
        step("clean", "raw", tags=frozenset({"daily"})),
        sink("table", "clean"),
        step("score", "table"),
        sink("scores", "score"),
        step("audit", "raw"),
    )


@pytest.mark.parametrize(
    ("selection", "included", "reused"),
    [
        (RunSelection.all(), "raw clean table score scores audit", ""),
        (RunSelection.only("clean"), "raw clean", ""),
        (RunSelection.only("score"), "score", "table"),
        (RunSelection.until("score"), "raw clean table score", ""),
        (RunSelection.from_("score"), "score scores", "table"),
        (RunSelection.between("clean", "score"), "raw clean table score", ""),
        (RunSelection.upstream_of("table"), "raw clean", ""),
        (RunSelection.downstream_of("table"), "score scores", "table"),
        (RunSelection.matching(tags={"daily"}), "raw clean", ""),
    ],
    ids=str,
)
def test_each_node_is_explained(selection, included, reused):
    nodes = diamond().plan(selection=selection).nodes

    assert [node.name for node in nodes if node.disposition == "included"] == included.split()
    assert [node.name for node in nodes if node.disposition == "reused"] == reused.split()
    assert selection == RunSelection.all() or all(node.reason for node in nodes)


def test_a_sink_that_is_not_selected_is_read_and_never_written():
    bench = diamond()
    bench.table.replace([{"id": 7}])

    result = bench.ok(selection=RunSelection.from_("score"))

    assert (ids(bench.table), ids(bench.scores)) == ([7], [7])
    assert (result["table"].status, result["audit"].status) == (Status.REUSED, Status.SKIPPED)


def test_an_unknown_name_or_tag_is_refused_with_the_nearest():
    (fault,) = diamond().faults(selection=RunSelection.until("claen"))
    assert (fault.code, fault.hint) == (Code.UNKNOWN_NODE, "Did you mean 'clean'?")
    assert codes(diamond().faults(selection=RunSelection.matching(tags={"x"}))) == [fault.code]
    nothing = RunSelection.between("scores", "clean")
    assert codes(diamond().faults(selection=nothing)) == [Code.EMPTY_SELECTION]


def test_without_materialization_everything_runs_and_nothing_is_written():
    bench = diamond()

    result = bench.ok(materialization=MaterializationPolicy.none())

    assert {step.status for step in result.steps} == {Status.SUCCEEDED}
    assert bench.table.rows() == bench.scores.rows() == []


def test_a_parameter_override_lasts_for_one_run():
    head = step("head", "raw", lambda rows, n: rows.head(n), parameters={"n": 2})
    bench = Bench(source(), head, sink("out", "head"))

    bench.ok(parameter_overrides={"head": {"n": 1}})
    assert ids(bench.out) == [1]
    bench.ok()
    assert ids(bench.out) == [1, 2]
    wrong = {"head": {"m": 1}, "haed": {"n": 1}}
    assert codes(bench.faults(parameter_overrides=wrong)) == [
        Code.UNKNOWN_NODE,
        Code.INVALID_OVERRIDE,
    ]
