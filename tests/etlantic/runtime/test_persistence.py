from dataclasses import replace

import pytest

from etlantic import Code, PersistencePolicy, Status
from tests.support.graphs import Bench, codes, ids, ref, sink, source, step


def add(rows, amount):
    return rows.with_columns(id=_id() + amount)


def _id():
    import polars as pl

    return pl.col("id")


def durable(tmp_path, function=add, **options):
    file = tmp_path / "in.csv"
    file.exists() or file.write_text("id\n1\n")
    return Bench(
        source(schema={"id": "bigint"}),
        step("costly", "raw", function, parameters={"amount": 1}),
        sink("out", "costly"),
        persist={ref("costly"): PersistencePolicy.durable()},
        **{"assets": {"raw": file}, "artifacts": tmp_path / "artifacts"} | options,
    )


def test_a_durable_result_is_reused_and_what_made_it_is_skipped(tmp_path):
    first = durable(tmp_path).ok()
    again = durable(tmp_path)

    result = again.ok()

    assert first["costly"].artifacts[0].cache_key
    assert [step.status for step in result.steps] == [
        Status.SKIPPED,
        Status.REUSED,
        Status.SUCCEEDED,
    ]
    assert ids(again.out) == [2]


@pytest.mark.parametrize("change", ["input", "parameter", "code", "closure", "profile", "file"])
def test_it_is_not_reused_after_any_change(tmp_path, change):
    def times(factor):
        return lambda rows, amount: add(rows, amount * factor)

    durable(tmp_path, times(1)).ok()
    function = {"code": lambda rows, amount: rows, "closure": times(2)}.get(change, times(1))
    bench = durable(tmp_path, function)
    if change == "input":
        (tmp_path / "in.csv").write_text("id\n10\n")
    if change == "profile":
        bench.profile = replace(bench.profile, name="another")
    if change == "file":
        next((tmp_path / "artifacts").glob("*.parquet")).write_bytes(b"damaged")

    result = bench.ok(
        parameter_overrides={"costly": {"amount": 5}} if change == "parameter" else {}
    )

    assert result["costly"].status is Status.SUCCEEDED
    assert ids(bench.out) == [{"input": 11, "parameter": 6, "code": 1, "closure": 3}.get(change, 2)]


def test_a_durable_result_needs_a_folder(tmp_path):
    assert codes(durable(tmp_path, artifacts=None).faults()) == [Code.UNBOUND_ASSET]


@pytest.mark.parametrize(("policy", "times"), [("ephemeral", 2), ("when_reused", 1), ("cache", 1)])
def test_a_cached_result_is_computed_once(policy, times):
    computed = []
    counted = step(
        "once", "raw", lambda rows: rows.map_batches(lambda df: computed.append(1) or df)
    )
    persist = {ref("once"): getattr(PersistencePolicy, policy)()}
    Bench(source(), counted, sink("a", "once"), sink("b", "once"), persist=persist).ok()
    assert len(computed) == times
