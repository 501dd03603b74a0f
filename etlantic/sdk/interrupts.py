"""Keep Ctrl-C working while a native library is at work."""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")

_GLANCE = 0.1


def interruptibly(work: Callable[[], T], stop: Callable[[], object] = lambda: None) -> T:
    """Do `work` off the main thread, where it would hold back Ctrl-C or take it for itself.

    After Ctrl-C, call `stop` until the work has ended. A second Ctrl-C abandons it.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    outcome: Future[T] = Future()

    def serve() -> None:
        try:
            if outcome.set_running_or_notify_cancel():
                outcome.set_result(work())
        except BaseException as error:  # noqa: BLE001 - raised on the waiting thread
            outcome.set_exception(error)

    try:
        threading.Thread(target=contextvars.copy_context().run, args=(serve,), daemon=True).start()
        while wait([outcome], _GLANCE).not_done:
            continue
    except BaseException:
        while not (outcome.cancel() or outcome.done()):
            stop()
            wait([outcome], _GLANCE)
        raise
    return outcome.result()
