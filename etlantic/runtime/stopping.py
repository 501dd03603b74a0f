"""Make sure that a run which is told to stop does stop."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType

from etlantic.sdk import JobScope

_AGAIN = 0.25
"""Seconds between requests to an engine to stop its jobs."""
_TURNING = (threading.Condition.__enter__.__code__, threading.Condition.__exit__.__code__)


class JobStopper:
    """An engine stops only the jobs that it has, and a unit may be about to send one. So the
    request is repeated until the units have ended."""

    def __init__(self, jobs: Iterable[JobScope]) -> None:
        self._jobs = list(jobs)
        self._lock = threading.Lock()
        self._ended = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        with self._lock:
            if self._thread is None and not self._ended.is_set():
                self._thread = threading.Thread(target=self._insist, daemon=True)
                self._thread.start()

    def end(self) -> None:
        """After this, no request can hit the work of winding up."""
        with self._lock:
            self._ended.set()
        if self._thread:
            self._thread.join()

    def _insist(self) -> None:
        while True:
            for jobs in self._jobs:
                jobs.cancel()
            if self._ended.wait(_AGAIN):
                return


@contextmanager
def on_ctrl_c(cancel: Callable[[], None]) -> Iterator[None]:
    """If Ctrl-C raises within the block, call `cancel` and end the block in `KeyboardInterrupt`.

    The exception alone cannot be trusted to arrive: Py4J and DuckDB may replace it with an error
    of their own, and Python drops it inside a finalizer.
    """
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    pressed = False

    def handle(number: int, frame: FrameType | None) -> None:
        nonlocal pressed
        try:
            previous(number, frame)
        except BaseException:
            pressed = True
            # The code that was interrupted may hold a lock that cancelling needs.
            canceller = threading.Thread(target=cancel, daemon=True)
            canceller.start()
            canceller.join(timeout=1)
            if not _is_turning_a_lock(frame):
                raise

    signal.signal(signal.SIGINT, handle)
    try:
        yield
    except Exception:
        if pressed:
            raise KeyboardInterrupt  # noqa: B904 - the error is what became of it, not its cause
        raise
    finally:
        if signal.getsignal(signal.SIGINT) is handle:  # A step may have installed its own.
            signal.signal(signal.SIGINT, previous)
    if pressed:
        raise KeyboardInterrupt


def _is_turning_a_lock(frame: FrameType | None) -> bool:
    """Raising there would leave the lock held for good, and gRPC's hangs the whole session.

    Under a debugger, the innermost frame is its trace function.
    """
    return any(each and each.f_code in _TURNING for each in (frame, frame and frame.f_back))
