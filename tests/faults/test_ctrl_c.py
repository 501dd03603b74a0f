"""Ctrl-C ends a long run where it stands, with a report, and the target is as it was."""

import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pyarrow as pa
import pytest

import etlantic as et
from delta_plugin import DeltaTable
from etlantic.sdk import Batches
from etlantic.storage import Memory
from tests.faults import loads
from tests.faults.workers import PATIENCE, wait_until

BATCH = pa.record_batch({"id": [1]})
SCRIPTS = {
    "etlantic": """
from etlantic import Extract, Input, Load, Output, Pipeline, Transformation
from tests.faults.loads import Reading

class Stall(Transformation):
    rows: Input[Reading]
    result: Output[Reading]

@Stall.implementation("polars")
def stall(rows):
    wait()

class Job(Pipeline):
    raw = Extract[Reading](asset="raw")
    stalled = Stall.step(rows=raw.result)
    out = Load(input=stalled.result, asset="out")
""",
    "migration": """
from pipeline_builder import PipelineBuilder

builder = PipelineBuilder(spark=spark, schema="shop", verbose=False)
builder.with_bronze_rules(name="raw", rules={"id": []})
builder.add_silver_transform(name="out", transform=wait, rules={"id": []}, table_name="out")
builder.to_pipeline().run_initial_load({"raw": spark.range(3)})
""",
}
WAIT = """
import pathlib, time

def wait(*_):
    pathlib.Path("waiting").touch()
    while True:
        time.sleep(0.01)
"""


@pytest.fixture(autouse=True)
def keyboard():
    """A job started in the background ignores the signal."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def press():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@contextmanager
def interrupted():
    with pytest.raises(et.RunInterrupted) as raised:
        yield
    assert raised.value.result.status is et.Status.CANCELLED
    assert "PMRUN505" in raised.value.result.to_json()


def test_no_lock_is_left_held():
    def press_on_leaving(frame, event, _):
        if event == "call" and frame.f_locals.get("self") is guard and guard._is_owned():
            sys.setprofile(None)
            signal.raise_signal(signal.SIGINT)

    def step(rows):
        with guard:
            sys.setprofile(press_on_leaving)
        return rows

    guard, raw = threading.Condition(), et.Source(name="raw", asset="raw")
    nodes = [
        raw,
        et.Step(name="step", inputs={"rows": raw.result}, implementations={"arrow": step}),
    ]
    profile = et.Profile(engine="arrow", assets={"raw": Memory([{"id": 1}])}, concurrency=1)
    with pytest.raises(et.RunInterrupted):
        et.Pipeline.from_graph(et.Graph("locking", nodes)).run(profile)
    assert not guard._is_owned()


@pytest.mark.parametrize("store", ["delta", "postgres"])
@pytest.mark.parametrize("write", [et.WriteIntent.append(), et.WriteIntent.replace()])
def test_a_stream_that_would_never_end(request, tmp_path, schema, store, write):
    def endless():
        for count in itertools.count():
            if count == 3:
                press()
            yield BATCH

    def run(batches):
        raw = et.Source(name="raw", asset="raw")
        step = et.Step(
            name="rows",
            inputs={"rows": raw.result},
            implementations={"arrow": lambda rows: Batches(BATCH.schema, batches)},
        )
        sink = et.Sink(name="out", input=step.result, asset="out", write=write)
        profile = et.Profile(engine="arrow", assets={"raw": Memory([{"id": 1}]), "out": target})
        et.Pipeline.from_graph(et.Graph("stream", [raw, step, sink])).run(
            profile
        ).raise_for_errors()

    if store == "delta":
        target, count = DeltaTable(tmp_path), lambda: len(loads.delta_rows(tmp_path))
    else:
        db = request.getfixturevalue("postgres")
        target, count = f"{db.url}#{schema}", lambda: len(db.sql(f"TABLE {schema}"))
    run(lambda: [BATCH])
    with interrupted():
        run(endless)
    assert count() == 1


@pytest.mark.parametrize(
    ("kind", "lock"),
    [(loads.PostgresToDelta, "readings"), (loads.DeltaToPostgres, "log IN EXCLUSIVE MODE")],
)
def test_a_copy_that_waits_for_the_database(new_load, kind, lock):
    import psycopg

    def press_once_it_waits():
        wait_until(lambda: load.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        press()

    load = new_load(kind)
    load.feed(0)
    copy = load.copy(load.db.url)
    copy.run()
    load.feed(1)
    before = load.tables()
    with psycopg.connect(load.db.url) as holder, ThreadPoolExecutor(1) as pool:
        holder.execute(f"LOCK TABLE {lock}")
        pool.submit(press_once_it_waits)
        with interrupted():
            copy.run()
    assert load.tables() == before
    assert copy.run()["write"].materialization.rows == loads.ROWS


@pytest.mark.parametrize(
    "command",
    [("etlantic", "run", "job.py:Job"), ("migration", "run", "job.py")],
    ids="{0[0]}".format,
)
def test_a_command_reports_and_exits_1(tmp_path, command):
    package, *arguments = command
    (tmp_path / "job.py").write_text(WAIT + SCRIPTS[package])
    (tmp_path / "in.csv").write_text("id,key,note\n1,1,a\n")
    (tmp_path / "out.csv").write_text("as it was")
    assets = 'assets = {raw = "in.csv", out = "out.csv"}'
    (tmp_path / "etlantic.toml").write_text(f'[profiles.local]\nengine = "polars"\n{assets}')
    module = "etlantic.cli" if package == "etlantic" else package
    with subprocess.Popen(
        [sys.executable, "-m", module, *arguments, "--json"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(loads.sessions.ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as child:
        try:
            wait_until(lambda: (tmp_path / "waiting").exists() or child.poll() is not None)
            child.send_signal(signal.SIGINT)
            report, errors = child.communicate(timeout=PATIENCE)
        finally:
            child.kill()
    assert child.returncode == 1 and "Traceback" not in errors, errors
    assert "PMRUN505" in report and "cancelled" in json.dumps(json.loads(report)).lower()
    assert (tmp_path / "out.csv").read_text() == "as it was"
    assert not list(tmp_path.glob("warehouse/_staging/*"))
