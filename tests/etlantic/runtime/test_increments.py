from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlantic import (
    Code,
    DiagnosticError,
    Graph,
    IncrementalStrategy,
    JsonLinesHistory,
    MaterializationPolicy,
    Pipeline,
    Profile,
    Status,
    WriteIntent,
)
from tests.support.graphs import Bench, codes, ids, sink, source, step

BY_ID = WriteIntent.merge(["id"])


def at(minute):
    return datetime(2024, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)


def rows(*pairs):
    return [{"id": id_, "at": at(minute)} for id_, minute in pairs]


@pytest.fixture(params=["memory", "delta"])
def copier(request, tmp_path):
    """Builds source -> step -> sink, and gives `read()` for the sink's rows."""

    def build(strategy, write=None, function=lambda rows: rows, **options):
        assets = {"out": f"delta://{tmp_path}/out"} if request.param == "delta" else {}
        nodes = (
            source(incremental=strategy),
            step("copy", "raw", function),
            sink("out", "copy", write=write),
        )
        bench = Bench(*nodes, assets=assets, **{"rows": rows((1, 10), (2, 20))} | options)
        engine = bench.profile.start_engine()
        bench.read = lambda *columns: sorted(
            row[0] if len(row) == 1 else row
            for row in bench.profile.storage("out")
            .read(engine)
            .select(columns or "id")
            .collect()
            .rows()
        )
        return bench

    return build


def test_a_watermark_takes_each_row_once_and_says_how_far_it_got(copier):
    bench = copier(IncrementalStrategy.watermark("at"))
    bench.ok("incremental")
    bench.raw.append([*rows((3, 20), (4, 30), (5, 5)), {"id": 6, "at": None}])

    moved, again = bench.ok("incremental"), bench.ok("incremental")

    assert bench.read() == [1, 2, 3, 4, 6]
    assert (moved["out"].state.before, moved["out"].state.after) == (str(at(20)), str(at(30)))
    assert (again["out"].materialization.rows, again["out"].state) == (0, None)


def test_two_increments_may_not_share_a_target(tmp_path):
    nodes = [source(name, incremental=IncrementalStrategy.watermark("at")) for name in "ab"]
    nodes += [sink(f"{name}_out", name) for name in "ab"]
    shared = dict.fromkeys(("a_out", "b_out"), f"delta://{tmp_path}/out")
    bench = Bench(*nodes, assets=shared)
    (error,) = bench.pipeline.validate(bench.profile).errors
    assert (error.code, "'a_out', 'b_out'" in error.message) == (Code.UNSUPPORTED_INCREMENT, True)


@pytest.mark.parametrize(
    ("name", "file", "is_same"), [("A", "b", True), ("B", "a", True), ("B", "b", False)]
)
def test_another_pipelines_watermark_is_not_taken_for_ours(tmp_path, name, file, is_same):
    def load(name, file, text):
        (path := tmp_path / f"{file}.csv").write_text(f"id,at\n{text}\n")
        nodes = source(incremental=IncrementalStrategy.watermark("at")), sink("out", "raw")
        profile = Profile(assets={"raw": path, "out": f"delta://{tmp_path}/out"})
        return Pipeline.from_graph(Graph(name, nodes)).run(profile)

    load("A", "a", "1,10").raise_for_errors()
    assert codes(load(name, file, "2,20")) == ([] if is_same else [Code.STATE_LOST])


def test_an_overlap_catches_late_rows_without_repeating_any(copier):
    bench = copier(IncrementalStrategy.watermark("at", overlap="5 minutes"), BY_ID)
    bench.ok()
    bench.raw.append(rows((3, 15), (4, 14), (1, 25)))
    bench.ok()
    bench.ok()
    assert bench.read("id", "at") == [(1, at(25)), (2, at(20)), (3, at(15))]


def test_a_descending_watermark_goes_down(copier):
    bench = copier(IncrementalStrategy.watermark("at", ordering="descending"), BY_ID)
    bench.ok()
    bench.raw.append(rows((3, 5), (4, 30)))
    bench.ok()
    assert bench.read() == [1, 2, 3]


def test_a_cursor_takes_higher_keys_and_refuses_nulls(copier):
    bench = copier(IncrementalStrategy.cursor("id"))
    bench.ok()
    bench.raw.append(rows((3, 0)))
    bench.ok()
    bench.raw.append(rows((None, 0), (4, 0)))
    assert Code.WATERMARK_UNUSABLE in codes(bench.run())
    assert bench.read() == [1, 2, 3]


def test_a_change_feed_applies_inserts_updates_deletes_and_rows_that_leave_a_filter(copier):
    import polars as pl

    early = lambda rows: rows.filter(pl.col("at") < at(100))  # noqa: E731
    bench = copier(
        IncrementalStrategy.change_feed("version"), BY_ID, early, rows=rows((1, 1), (2, 2), (3, 3))
    )
    bench.ok()
    bench.raw.merge(rows((1, 500), (4, 4)), ["id"])
    bench.raw.merge(rows((4, 40)), ["id"])
    bench.raw.replace(rows((1, 500), (2, 2), (4, 40)))

    bench.ok()

    assert bench.read("id", "at") == [(2, at(2)), (4, at(40))]
    assert bench.ok()["out"].materialization.version is None


def test_a_change_feed_never_skips_a_delete_that_an_append_cannot_apply(copier):
    bench = copier(IncrementalStrategy.change_feed())
    bench.ok()
    bench.raw.append(rows((3, 3)))
    bench.ok()
    bench.raw.replace(rows((4, 4)))
    assert Code.CHANGES_NOT_APPLICABLE in codes(bench.run())
    assert bench.read() == [1, 2, 3]


def test_a_snapshot_diff_writes_only_what_differs(copier):
    bench = copier(IncrementalStrategy.snapshot_diff(["id"]), rows=rows((1, 1), (2, 2), (3, 3)))
    bench.ok()
    bench.raw.replace(rows((1, 1), (2, 22), (4, 4)))

    bench.ok()

    assert bench.read("id", "at") == [(1, at(1)), (2, at(22)), (4, at(4))]
    assert bench.ok()["out"].materialization.version is None


@pytest.mark.parametrize("write", [None, BY_ID])
def test_a_backfill_fills_its_range_once_and_leaves_the_watermark_alone(copier, write):
    bench = copier(IncrementalStrategy.watermark("at"), write)
    bench.ok()
    bench.raw.append(rows((3, 5), (4, 15), (5, 16), (6, 30)))

    for _ in range(2):
        result = bench.ok(backfill=("2024-01-01 00:05", at(16)))
    assert (bench.read(), result["out"].state) == ([1, 2, 3, 4], None)

    assert bench.ok("incremental")["out"].state.before == str(at(20))
    assert bench.read() == [1, 2, 3, 4, 6]


def test_an_appending_backfill_leaves_rows_past_the_watermark_to_the_next_run(copier):
    bench = copier(IncrementalStrategy.cursor("id"))
    bench.ok()
    bench.raw.append(rows((0, 0), (3, 0)))
    assert codes(bench.ok(backfill=(0, 99))) == [Code.RANGE_CUT]
    bench.ok()
    assert bench.read() == [0, 1, 2, 3]


def test_validation_dry_and_failed_runs_never_advance_state(copier):
    seen = []

    def flaky(rows):
        seen.append(rows.collect().height)
        return None if len(seen) == 4 else rows

    bench = copier(IncrementalStrategy.watermark("at"), function=flaky)
    bench.ok()
    bench.raw.append(rows((3, 30)))
    bench.ok("validate")
    bench.ok("incremental", materialization=MaterializationPolicy.none())
    assert not bench.run().success
    assert bench.read() == [1, 2]
    bench.ok()
    assert (seen, bench.read()) == ([2, 3, 1, 1, 1], [1, 2, 3])


def test_a_refresh_starts_again_and_sets_the_state(copier):
    bench = copier(IncrementalStrategy.watermark("at"), BY_ID)
    bench.ok("initialize")
    bench.raw.replace(rows((7, 1), (7, 2)))
    bench.ok("refresh")
    bench.raw.append(rows((8, 3)))
    bench.ok("incremental")
    assert bench.read("id", "at") == [(7, at(2)), (8, at(3))]


def test_rows_with_no_record_stop_the_run():
    bench = Bench(source(incremental=IncrementalStrategy.cursor("id")), sink("out", "raw"))
    bench.out.replace([{"id": 1}])
    assert codes(bench.run()) == [Code.STATE_LOST]


def test_sinks_that_share_a_step_each_catch_up_from_their_own_state():
    broken = []
    bench = Bench(
        source(incremental=IncrementalStrategy.cursor("id")),
        step("shared", "raw"),
        sink("a", "shared"),
        step("fragile", "shared", lambda rows: None if broken else rows),
        sink("b", "fragile"),
    )
    bench.ok()
    broken.append(True)
    bench.raw.append([{"id": 3}])
    assert bench.run()["b"].status is Status.BLOCKED
    broken.clear()
    bench.raw.append([{"id": 4}])
    bench.ok()
    assert ids(bench.a) == ids(bench.b) == [1, 2, 3, 4]


def test_one_key_twice_needs_an_order():
    bench = Bench(source(), sink("out", "raw", write=BY_ID), rows=rows((5, 1), (5, 2)))
    assert codes(bench.run()) == [Code.AMBIGUOUS_MERGE]
    assert bench.out.rows() == []


def test_skip_if_exists_writes_once_unless_refreshed():
    bench = Bench(source(), sink("out", "raw", write=WriteIntent.skip_if_exists()))
    bench.ok()
    bench.raw.replace([{"id": 9}])
    assert (codes(bench.ok()), ids(bench.out)) == ([Code.WRITE_SKIPPED], [1, 2])
    bench.ok("refresh")
    assert ids(bench.out) == [9]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.lists(st.none() | st.integers(0, 2), max_size=4), min_size=1, max_size=5))
def test_rows_that_never_arrive_below_the_bound_land_exactly_once(batches):
    bench = Bench(
        source(incremental=IncrementalStrategy.watermark("at")),
        sink("out", "raw"),
        rows=rows((0, 0)),
    )
    clock, arrived = 0, [0]
    for batch in batches:
        for advance in batch:
            clock += advance or 0
            arrived.append(len(arrived) // 2)  # Some rows are exact copies of others.
            bench.raw.append([{"id": arrived[-1], "at": None if advance is None else at(clock)}])
        bench.ok()
        assert ids(bench.out) == arrived


class TestReplay:
    def bench(self, tmp_path, *nodes, **options):
        return Bench(*nodes, history=JsonLinesHistory(tmp_path / "runs.jsonl"), **options)

    def test_it_uses_the_recorded_inputs_and_parameters(self, tmp_path):
        head = step("head", "raw", lambda rows, n: rows.head(n), parameters={"n": 5})
        bench = self.bench(tmp_path, source(), head, sink("out", "head"))
        first = bench.ok(parameter_overrides={"head": {"n": 1}})
        bench.raw.replace([{"id": 8}, {"id": 9}])
        bench.ok()

        replayed = bench.ok(replay=first.run_id)

        assert (ids(bench.out), replayed.intent) == ([1], "replay")

    def test_an_increment_restores_its_own_rows_only_and_leaves_the_state(self, tmp_path):
        bench = self.bench(
            tmp_path, source(incremental=IncrementalStrategy.cursor("id")), sink("out", "raw")
        )
        bench.ok()
        bench.raw.append([{"id": 3}])
        second = bench.ok()
        bench.raw.append([{"id": 4}])
        bench.ok()

        assert bench.ok(replay=second.run_id)["out"].materialization.rows == 0
        assert (bench.ok()["out"].materialization.rows, ids(bench.out)) == (0, [1, 2, 3, 4])

    def test_it_says_why_it_cannot(self, tmp_path):
        file = tmp_path / "in.csv"
        file.write_text("id\n1\n")
        bench = self.bench(tmp_path, source(), sink("out", "raw"), assets={"raw": file})
        first = bench.ok()
        file.write_text("id\n22\n")

        with pytest.raises(DiagnosticError, match=r"in\.csv has changed"):
            bench.run(replay=first.run_id)
        with pytest.raises(DiagnosticError, match="no such run"):
            bench.run(replay="unknown")
        assert "keeps no history" in Bench(source()).faults(replay=first.run_id)[0].message
