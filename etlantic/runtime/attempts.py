"""Retries and timeouts."""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future
from itertools import count
from typing import TypeVar

from etlantic.diagnostics import Code, DiagnosticError, FailureKind, fault, warning
from etlantic.plan import Cancellation
from etlantic.runtime.context import RunContext, Unavailable
from etlantic.runtime.failures import diagnose

T = TypeVar("T")

_GRACE = 1.0
"""Seconds for work that was told to stop to do so."""


def with_retries(run: RunContext, node: str, work: Callable[[], T]) -> T:
    policy = run.plan[node].retry
    if policy is None:
        return work()
    for attempt in count(1):
        try:
            return work()
        except Unavailable:
            raise
        except Exception as error:
            cause = diagnose(run, node, error)[0]
            timed_out = cause.code is Code.TIMED_OUT and cause.kind is FailureKind.TRANSIENT
            if (
                attempt >= policy.attempts
                or ("timeout" if timed_out else cause.kind) not in policy.retry_on
            ):
                raise
            if run.cancellation.wait(policy.pause_after(attempt)):
                raise
            run.journal.retry(
                node, warning(Code.RETRIED, f"Attempt {attempt} failed: {cause.message}")
            )
    raise AssertionError("unreachable")


def bounded(run: RunContext, node: str, work: Callable[[Cancellation], T]) -> T:
    """Do `work` on another thread, and stop waiting at the node's timeout or the run's end.

    Async code, a process and engine jobs can be stopped. Plain Python cannot: it is abandoned, its
    result is never used, and it is not retried while it may still be running.
    """
    seconds, stop, woken = run.plan[node].timeout, Cancellation(), threading.Event()
    jobs = run.engine.jobs(f"{run.id}-{threading.get_ident()}-{run.journal.attempt(node)}")
    outcome: Future[T] = Future()

    def serve() -> None:
        try:
            with jobs.enter():
                outcome.set_result(work(stop))
        except BaseException as error:  # noqa: BLE001 - raised on the waiting thread
            outcome.set_exception(error)
        woken.set()

    thread = threading.Thread(target=contextvars.copy_context().run, args=(serve,), daemon=True)
    thread.start()
    try:
        with run.cancellation.calling(woken.set):
            woken.wait(seconds)
    finally:
        finished = outcome.done()
        if not finished:
            stop.cancel()
            jobs.cancel()
    if finished:
        return outcome.result()
    if run.cancellation.cancelled:
        raise fault(Code.CANCELLED, "The run was cancelled.")
    may_retry = (policy := run.plan[node].retry) and "timeout" in policy.retry_on
    thread.join(_GRACE if may_retry else 0)
    raise _timed_out(node, seconds or 0, stopped=not thread.is_alive())


def _timed_out(node: str, seconds: float, stopped: bool) -> DiagnosticError:
    kind = FailureKind.TRANSIENT if stopped else FailureKind.UNKNOWN_OUTCOME
    return fault(Code.TIMED_OUT, f"'{node}' did not finish within {seconds:g} s.", kind=kind)
