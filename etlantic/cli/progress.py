"""Show how far a run is, on standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from etlantic.plan import PipelinePlan
from etlantic.results import Event, EventConsumer, EventKind, StepRunResult

if TYPE_CHECKING:
    from rich.progress import Progress


@contextmanager
def progress(quiet: bool) -> Iterator[tuple[EventConsumer, ...]]:
    """Consumers for the run: a live bar on a terminal, and otherwise a line for each node."""
    if quiet or not sys.stderr.isatty():
        yield () if quiet else (_Tally(None),)
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.SpinnerColumn(),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.description}", markup=False),
    )
    console = Console(stderr=True)
    redirect = sys.stdout.isatty()
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=redirect) as bar:
        yield (_Tally(bar),)


class _Tally:
    def __init__(self, bar: Progress | None) -> None:
        self._bar = bar
        self._task = bar.add_task("planning", total=None) if bar else None
        self._total = 0
        self._done: set[str] = set()
        self._running: dict[str, None] = {}

    def __call__(self, event: Event) -> None:
        payload = event.payload
        if isinstance(payload, PipelinePlan):
            self._total = sum(node.runs for node in payload.nodes)
        elif event.kind is EventKind.STEP_STARTED and event.step:
            self._running[event.step] = None
        elif isinstance(payload, StepRunResult) and payload.name in self._running:
            del self._running[payload.name]
            self._done.add(payload.name)
            if self._bar is None:
                line = f"[{len(self._done)}/{self._total}] {payload.name} {payload.status}"
                click.echo(f"{line} in {payload.seconds:.2f} s", err=True)
        if self._bar and self._task is not None:
            names = ", ".join(self._running)
            done = len(self._done)
            self._bar.update(self._task, total=self._total, completed=done, description=names)
