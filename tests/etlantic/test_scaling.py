"""Ten times the columns, rules or steps takes about ten times the work, counted in calls."""

import gc
import sys

import pytest
from pydantic import create_model

import etlantic as e
from benchmarks import contracts
from benchmarks.job import Job, digest, write_input
from etlantic.sdk import expr
from etlantic.storage import Memory
from etlantic.transform import functions as F
from etlantic.transform.definition import Portable
from tests.support.graphs import Bench, codes, sink, source, step


def calls(work):
    made = 0

    def count(frame, event, _):
        nonlocal made
        made += event in ("call", "c_call")

    sys.setprofile(count)
    try:
        work()
    finally:
        sys.setprofile(None)
    return made


def assert_linear(work, size):
    work(2)
    assert calls(lambda: work(10 * size)) < 11 * calls(lambda: work(size))


def run(declared, names, engine="polars"):
    assets = {"raw": Memory([{name: "a" if name == "note" else 1 for name in names}])}
    profile = e.Profile(engine=engine, concurrency=1, assets=assets | {"out": Memory()})
    declared.run(profile).raise_for_errors()
    return profile.assets["out"].rows()


@pytest.mark.parametrize("engine", ["polars", "pandas"])
@pytest.mark.parametrize(("what", "size"), [("columns", 40), ("rules", 30), ("steps", 8)])
def test_a_run(engine, what, size):
    def work(size):
        job = Job(**{what: size + 3 * (what == "columns") + 1})
        assert len(run(contracts.pipeline(job), job.names, engine)) == 1

    assert_linear(work, size)


def test_planning_a_chain():
    profile = e.Profile(engine="polars", assets={"raw": Memory(), "out": Memory()})
    assert_linear(lambda steps: contracts.pipeline(Job(steps=steps)).plan(profile), 50)


def portable(define, names):
    contract = create_model("Row", __base__=e.Data, **dict.fromkeys(names, (int | None, ...)))
    ports = {"rows": e.Input[contract], "result": e.Output[contract]}
    step = type("Wide", (e.Transformation,), {"__annotations__": ports})
    step.portable(define)
    raw = e.Extract[contract](asset="raw")
    wide = step.step(rows=raw.result)
    out = e.Load(input=wide.result, asset="out")
    return run(type("P", (e.Pipeline,), {"raw": raw, "wide": wide, "out": out}), names)


@pytest.mark.parametrize(
    "define",
    [
        lambda rows: rows.withColumns({name: F.col(name) + 1 for name in rows.columns}),
        lambda rows: rows.fillna(0),
        lambda rows: rows.dropna(),
    ],
    ids=["withColumns", "fillna", "dropna"],
)
def test_a_portable_step_on_every_column(define):
    assert_linear(lambda width: portable(define, [f"c{at}" for at in range(width)]), 20)


def test_columns_assigned_together_still_see_the_earlier_ones():
    def define(rows):
        return rows.withColumns(a=F.col("a") + 1, b=F.col("b") + 10, c=F.col("a") + F.col("`b`"))

    assert portable(define, "abc") == [{"a": 2, "b": 11, "c": 13}]


@pytest.mark.parametrize("engine", ["polars", "pandas", "sql"])
def test_the_benchmarks_job_writes_what_code_by_hand_does(engine, tmp_path):
    write_input(job := Job(steps=5, rejects=0.3), tmp_path)
    for way, work in contracts.WAYS.items():
        work(engine, job, tmp_path / "first.parquet", tmp_path / f"{way}.parquet", None)
    ours, *others = (digest(tmp_path / f"{way}.parquet") for way in contracts.WAYS)
    assert others == [ours, ours]
    assert 600 < ours[1] < 800


def open_chain(steps, gated, **settings):
    shift = Portable(contracts.add_one, "shift", {"rows": None})
    nodes = [source()]
    for at in range(steps):
        nodes.append(e.Step(name=f"s{at}", inputs={"rows": nodes[-1].result}, portable=shift))
        if gated:
            rules = (e.Rule("positive", expr.col("c1") > 0),)
            nodes.append(e.QualityGate(name=f"g{at}", input=nodes[-1].result, rules=rules))
    return Bench(*nodes, sink("out", nodes[-1].name), rows=[{"c1": 0}], **settings)


def test_gates_without_contracts_do_not_redo_the_chain():
    kept = [node.name for node in open_chain(9, gated=True).plan().nodes if node.persisted]
    assert kept == ["g3", "g7"]
    assert not any(node.persisted for node in open_chain(50, gated=False).plan().nodes)


def test_an_unknown_engine_in_a_chain_is_reported_and_not_raised():
    nodes = source(), step("first", "raw", engine="nope"), sink("out", "first")
    assert e.Code.UNKNOWN_PLUGIN in codes(Bench(*nodes).faults())


def test_a_long_chain_runs_on_sql():
    (chain := open_chain(200, gated=False, engine="sql")).ok()
    assert chain.out.rows() == [{"c1": 200}]


@pytest.mark.only("embedded")
def test_a_long_chain_runs_on_spark_connect(spark):
    (chain := open_chain(60, gated=False, engine="pyspark", engine_options={"session": spark})).ok()
    assert chain.out.rows() == [{"c1": 60}]


def test_a_finished_run_holds_no_rows_even_before_garbage_is_collected(tmp_path):
    import pyarrow as pa

    write_input(job := Job(rows=50_000, rejects=0.3), tmp_path)
    gc.collect()
    gc.disable()
    try:
        before = pa.total_allocated_bytes()
        contracts.ours("pandas", job, tmp_path / "first.parquet", tmp_path / "out.parquet", None)
        assert pa.total_allocated_bytes() - before < job.rows * 8
    finally:
        gc.enable()
