"""Where the results of runs are kept."""

from __future__ import annotations

import heapq
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter

from etlantic.diagnostics import Code, fault
from etlantic.io_policy import SafeIoPolicy
from etlantic.results import Event, PipelineRunResult

_STARTED = attrgetter("started_at")


@dataclass(frozen=True, slots=True, kw_only=True)
class HistoryQuery:
    """Which runs are wanted. None matches every run."""

    pipeline: str | None = None
    run_id: str | None = None
    since: datetime | None = None
    limit: int | None = None

    def __post_init__(self) -> None:
        if self.limit is not None and self.limit < 0:
            raise fault(Code.INVALID_ARGUMENT, f"limit is {self.limit}; the least is 0.")

    def matches(self, result: PipelineRunResult) -> bool:
        return (
            self.pipeline in (None, result.pipeline)
            and self.run_id in (None, result.run_id)
            and (self.since is None or result.started_at >= self.since)
        )


class History(ABC):
    """A provider implements `append` and `scan`. It is also an event consumer."""

    @abstractmethod
    def append(self, result: PipelineRunResult, /) -> object:
        """Keep `result`. Safe beside other threads and processes that do the same."""

    @abstractmethod
    def scan(self, query: HistoryQuery) -> Iterable[PipelineRunResult]:
        """The runs that `query` asks for, in any order. Returning others too is allowed."""

    def under(self, io_policy: SafeIoPolicy) -> History:
        """This provider as a profile with that policy uses it. For those that keep local files."""
        return self

    def recent(
        self,
        pipeline: str | None = None,
        *,
        limit: int | None = 100,
        since: datetime | None = None,
    ) -> list[PipelineRunResult]:
        """Runs, newest first. A `since` without a zone is in local time."""
        since = since and since.astimezone()
        return self._find(HistoryQuery(pipeline=pipeline, since=since, limit=limit))

    def get(self, run_id: str) -> PipelineRunResult | None:
        return next(iter(self._find(HistoryQuery(run_id=run_id, limit=1))), None)

    def __call__(self, event: Event) -> None:
        if isinstance(event.payload, PipelineRunResult):
            self.append(event.payload)

    def _find(self, query: HistoryQuery) -> list[PipelineRunResult]:
        runs = filter(query.matches, self.scan(query))
        if query.limit is None:
            return sorted(runs, key=_STARTED, reverse=True)
        return heapq.nlargest(query.limit, runs, key=_STARTED)
