"""Ten times the columns, rules or steps takes about ten times the work, counted in calls."""

import sys

import pytest
from pydantic import create_model

import etlantic as e
from benchmarks import contracts
from benchmarks.job import Job, digest, write_input
from etlantic.storage import Memory
from etlantic.transform import functions as F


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
