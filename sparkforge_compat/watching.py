"""Follow the runs of pipelines that someone else's code builds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from etlantic import EventConsumer
from sparkforge_compat.report import PipelineReport


@dataclass(frozen=True, eq=False)
class Watcher:
    on_event: EventConsumer | None
    on_report: Callable[[PipelineReport], object] | None


WATCHERS: list[Watcher] = []


@contextmanager
def watch(
    on_event: EventConsumer | None = None,
    on_report: Callable[[PipelineReport], object] | None = None,
) -> Iterator[None]:
    """Within the block, get the events and the report of every run, on any thread."""
    WATCHERS.append(watcher := Watcher(on_event, on_report))
    try:
        yield
    finally:
        WATCHERS.remove(watcher)
