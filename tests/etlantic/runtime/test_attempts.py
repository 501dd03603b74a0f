import asyncio
import os
import signal
import threading
import time

import pytest

from etlantic import Cancellation, Code, RetryPolicy, RunInterrupted, Status
from tests.support.graphs import Bench, codes, ids, memory, sink, source, step

QUICKLY = RetryPolicy(attempts=3, backoff="none")


def failing(*errors):
    remaining = list(errors)

    def function(rows, **_):
        if remaining:
            raise remaining.pop(0)
        return rows

    return function


def chain(function, **options):
    return Bench(source(), step("work", "raw", function, **options), sink("out", "work"))


def test_a_transient_failure_is_retried_and_reported():
    bench = chain(failing(ConnectionError("a"), ConnectionError("b")), retry=QUICKLY)
    result = bench.ok()
    assert (result["work"].attempts, codes(result), ids(bench.out)) == (
        3,
        [Code.RETRIED] * 2,
        [1, 2],
    )


@pytest.mark.parametrize(
    ("errors", "attempts"), [([ValueError("bug")], 1), ([ConnectionError()] * 3, 3)]
)
def test_a_permanent_failure_is_not_retried_and_attempts_are_limited(errors, attempts):
    result = chain(failing(*errors), retry=QUICKLY).run()
    assert (result["work"].attempts, result["out"].status) == (attempts, Status.BLOCKED)
    assert result.errors[0].location.file == __file__


def test_backoff_grows_up_to_its_cap():
    policy = RetryPolicy(attempts=9, backoff="exponential", retry_on={"transient"}, max_delay=5)
    assert [policy.pause_after(attempt) for attempt in range(1, 5)] == [1, 2, 4, 5]


def test_the_profiles_policy_does_not_repeat_a_step_that_holds_a_resource():
    work = step("work", "raw", failing(ConnectionError()), resources={"api": "api"})
    result = Bench(source(), work, retry=QUICKLY, resources={"api": object}).run()
    assert (result.success, result["work"].attempts) == (False, 1)


@pytest.mark.parametrize("lands", [False, True])
def test_a_write_is_repeated_only_if_it_is_known_not_to_have_landed(lands):
    from etlantic import WriteIntent

    store, errors = memory([{"id": 0}]), [ConnectionError("lost")]
    opened = store.open

    def open_flaky(engine):
        target = opened(engine)
        write = target.write

        def flaky(*arguments):
            if lands or not errors:
                write(*arguments)
            if errors:
                raise errors.pop()

        target.write = flaky
        return target

    store.open = open_flaky
    append = sink("out", "raw", write=WriteIntent.append(), retry=QUICKLY)
    result = Bench(source(), append, assets={"out": store}).ok()

    assert ids(store) == [0, 1, 2]
    assert codes(result) == [Code.ERROR_AFTER_COMMIT if lands else Code.RETRIED]


def test_a_timed_out_function_is_abandoned_and_not_retried_while_it_runs():
    release, policy = threading.Event(), RetryPolicy(backoff="none", retry_on={"timeout"})
    bench = chain(lambda rows: release.wait(30) and rows, timeout=0.05, retry=policy)

    result = bench.run()
    release.set()

    assert (codes(result)[0], result["work"].attempts, bench.out.rows()) == (Code.TIMED_OUT, 1, [])


def test_a_timed_out_coroutine_is_cancelled_and_can_be_retried():
    pauses = [30, 0]

    async def slow_once(rows):
        await asyncio.sleep(pauses.pop(0))
        return rows

    policy = RetryPolicy(backoff="none", retry_on={"timeout"})
    assert chain(slow_once, timeout=1, retry=policy).ok()["work"].attempts == 2


def test_a_cancelled_or_overdue_run_writes_nothing_more():
    token, release = Cancellation(), threading.Event()
    bench = chain(lambda rows: (token.cancel(), release.wait(30), rows)[-1])

    cancelled, overdue = bench.run(cancellation=token), bench.run(timeout=0.05)
    release.set()

    assert (cancelled.status, cancelled["out"].status) == (Status.CANCELLED, Status.CANCELLED)
    assert (Code.TIMED_OUT in codes(overdue), bench.out.rows()) == (True, [])


def test_an_interrupt_is_raised_with_the_result():
    with pytest.raises(RunInterrupted) as interrupt:
        chain(failing(KeyboardInterrupt())).run()
    statuses = [step.status for step in interrupt.value.result.steps]
    assert statuses == [Status.SUCCEEDED, Status.CANCELLED, Status.CANCELLED]


@pytest.mark.parametrize("replacement", [None, ConnectionError("lost")])
def test_ctrl_c_stops_the_run_even_if_a_library_drops_or_replaces_it(ctrl_c, replacement):
    def careless(rows):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt:
            if replacement:
                raise replacement from None
        return rows

    bench = on_this_thread(careless, retry=QUICKLY)
    with pytest.raises(RunInterrupted) as interrupt:
        bench.run()

    result = interrupt.value.result
    assert (result.status, result["work"].attempts, bench.out.rows()) == (Status.CANCELLED, 1, [])
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_programs_own_handler_may_let_the_run_go_on(ctrl_c):
    heard = []
    signal.signal(signal.SIGINT, lambda *_: heard.append(True))
    bench = on_this_thread(lambda rows: signal.raise_signal(signal.SIGINT) or rows)
    bench.ok()
    assert (heard, ids(bench.out)) == ([True], [1, 2])


def on_this_thread(function, **options):
    nodes = source(), step("work", "raw", function, **options), sink("out", "work")
    return Bench(*nodes, concurrency=1)


def test_async_steps_run_under_a_running_loop_and_share_it_under_arun():
    loops = []

    async def note_loop(rows):
        loops.append(asyncio.get_running_loop())
        return rows

    async def main():
        bench = chain(note_loop)
        bench.ok()
        (await bench.pipeline.arun(bench.profile)).raise_for_errors()
        return asyncio.get_running_loop()

    own = asyncio.run(main())
    assert [loop is own for loop in loops] == [False, True]


def test_cancelling_the_task_of_arun_cancels_the_run():
    async def main():
        started = asyncio.Event()

        async def forever(rows):
            started.set()
            await asyncio.sleep(30)

        bench = chain(forever)
        task = asyncio.create_task(bench.pipeline.arun(bench.profile))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return bench.out.rows()

    assert asyncio.run(main()) == []


def test_independent_steps_overlap_up_to_the_limit():
    meeting, active, peak = threading.Barrier(2, timeout=10), [], []

    def meet(rows):
        active.append(None)
        peak.append(len(active))
        meeting.wait()
        active.pop()
        return rows

    Bench(source(), *(step(f"s{n}", "raw", meet) for n in range(6)), concurrency=2).ok()
    assert max(peak) == 2


def test_nothing_is_written_if_any_source_is_missing(tmp_path):
    nodes = source(), sink("out", "raw"), source("other"), sink("more", "other")
    bench = Bench(*nodes, assets={"other": tmp_path / "absent.csv"})
    result = bench.run()
    assert ("absent.csv" in result.errors[0].message, bench.out.rows()) == (True, [])


class TestProcessMode:
    def test_the_step_runs_in_another_process(self):
        def with_pid(rows, column):
            import polars as pl

            return rows.with_columns(pl.lit(os.getpid()).alias(column))

        bench = chain(with_pid, mode="process", parameters={"column": "pid"})
        bench.ok()
        assert ids(bench.out) == [1, 2]
        assert os.getpid() not in ids(bench.out, "pid")

    def test_its_error_names_the_users_line(self):
        error = chain(lambda rows: 1 / 0, mode="process").run().errors[0]
        assert ("ZeroDivisionError" in error.message, error.location.file) == (True, __file__)

    def test_it_is_killed_at_its_timeout(self):
        assert (
            codes(chain(lambda rows: time.sleep(60), mode="process", timeout=0.2).run())[0]
            == Code.TIMED_OUT
        )
