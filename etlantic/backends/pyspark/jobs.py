"""Tag a run's Spark jobs, on whichever thread they start."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from etlantic.sdk import JobScope


def is_connect(value: object) -> bool:
    return any(base.__module__.startswith("pyspark.sql.connect") for base in type(value).__mro__)


class ConnectJobs(JobScope):
    def __init__(self, session: Any, tag: str) -> None:
        self._session = session
        self.link = self._tag = tag

    @contextmanager
    def enter(self) -> Iterator[None]:
        self._session.addTag(self._tag)
        try:
            yield
        finally:
            self._session.removeTag(self._tag)

    def cancel(self) -> None:
        self._session.interruptTag(self._tag)


class ClassicJobs(JobScope):
    def __init__(self, session: Any, tag: str) -> None:
        self._session = session
        self._context = session.sparkContext._jsc.sc()
        self.link = self._tag = tag
        self._caller = threading.current_thread()
        self._properties = self._context.getLocalProperties().clone()

    @contextmanager
    def enter(self) -> Iterator[None]:
        if threading.current_thread() is not self._caller:
            # The job group, the scheduler pool and a notebook's identity are all kept per thread.
            self._context.setLocalProperties(self._properties.clone())
        # Without an active session on this thread, Spark 3.5 overwrites a table by dropping it.
        java_session = self._session._jsparkSession
        self._session._jvm.SparkSession.setActiveSession(java_session)
        self._context.addJobTag(self._tag)
        try:
            yield
        finally:
            self._context.removeJobTag(self._tag)

    def cancel(self) -> None:
        self._context.cancelJobsWithTag(self._tag)
