from contextlib import asynccontextmanager, contextmanager

import pytest

from etlantic import CallbackAction, Code, Secret, Status
from tests.support.graphs import Bench, codes, sink, source, step


@pytest.mark.parametrize("fails", [False, True])
def test_hooks_nest_in_order_and_always_clean_up(fails):
    log = []

    @contextmanager
    def scope(name, value=None):
        log.append(f"open {name}")
        try:
            yield value
        finally:
            log.append(f"close {name}")

    @asynccontextmanager
    async def lifespan(run):
        with scope("lifespan"):
            yield "shared"

    def around_run(run, proceed):
        with scope(f"run with {run.state}"):
            return proceed()

    async def around_step(call, proceed):
        with scope(f"{call.name} #{call.attempt}"):
            return await proceed()

    def database():
        log.append("open db")
        yield "connection"
        log.append("close db")

    def work(rows, db):
        log.append(f"use {db}")
        return None if fails else rows

    bench = Bench(
        source(),
        step("work", "raw", work, resources={"db": "warehouse"}),
        lifespan=lifespan,
        run_middleware=[around_run],
        step_middleware=[around_step],
        resources={"warehouse": database, "unused": lambda: log.append("never")},
    )
    bench.plan()
    assert log == []

    assert bench.run().success is not fails
    assert log == [
        *("open lifespan", "open run with shared", "open work #1", "open db", "use connection"),
        *("close work #1", "close db", "close run with shared", "close lifespan"),
    ]


def test_a_failing_lifespan_leaves_a_result_and_runs_nothing():
    bench = Bench(source(), sink("out", "raw"), lifespan=lambda run: 1 / 0)
    result = bench.run()
    assert (result.status, codes(result)[-1]) == (Status.FAILED, Code.LIFECYCLE_FAILED)
    assert bench.out.rows() == []


def test_a_secret_is_read_at_run_time_and_masked_in_errors(monkeypatch):
    def leak(rows, key):
        raise RuntimeError(f"login refused for {key}")

    work = step("work", "raw", leak, resources={"key": "api"})
    bench = Bench(source(), work, resources={"api": Secret.from_env("BENCH_KEY")})
    assert codes(bench.run()) == [Code.RESOURCE_UNAVAILABLE]

    monkeypatch.setenv("BENCH_KEY", "s3cr3t-value")
    result = bench.run()

    assert "login refused for ***" in result.errors[0].message
    assert "s3cr3t-value" not in result.to_json() + bench.plan().to_json()


def test_an_unbound_resource_is_found_before_running():
    bench = Bench(
        source(), step("work", "raw", resources={"db": "warehose"}), resources={"warehouse": object}
    )
    (fault,) = bench.faults()
    assert (fault.code, fault.hint) == (Code.UNBOUND_RESOURCE, "Did you mean 'warehouse'?")


def test_a_callback_can_stop_the_run():
    nodes = (
        source(),
        step("bad", "raw", lambda rows: None),
        step("good", "raw"),
        sink("out", "good"),
    )
    bench = Bench(
        *nodes, concurrency=1, callbacks={"step.failed": lambda event: CallbackAction.STOP}
    )
    result = bench.run()
    assert (result.status, result["out"].status, bench.out.rows()) == (
        Status.FAILED,
        Status.CANCELLED,
        [],
    )
