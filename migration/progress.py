"""Show how far a run has got."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

from etlantic import Event, EventKind, PipelinePlan, StepRunResult
from sparkforge_compat import watch


@contextmanager
def showing_progress(console: Console) -> Iterator[None]:
    """A bar on a terminal while a run lasts; elsewhere, a line as each step starts."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bar = Progress(SpinnerColumn(), *columns, console=console, transient=True)
    runs = _Bars(bar)

    def announce(event: Event) -> None:
        if name := _starting(event):
            console.print(f"Running {name}")

    try:
        with watch(on_event=runs if console.is_terminal else announce):
            yield
    finally:
        if bar.live.is_started:
            bar.stop()


def _starting(event: Event) -> str | None:
    """A step's gate and table are nodes too, named `step:rules` and `step:table`."""
    name = event.step or ""
    return name if event.kind is EventKind.STEP_STARTED and ":" not in name else None


class _Bars:
    def __init__(self, bar: Progress) -> None:
        self._bar = bar
        self._tasks: dict[str, TaskID] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event.payload, PipelinePlan):
            self._tasks[event.run_id] = self._bar.add_task("", total=len(event.payload.nodes))
            self._bar.start()
        elif name := _starting(event):
            self._bar.update(self._tasks[event.run_id], description=name)
        elif isinstance(event.payload, StepRunResult):
            self._bar.advance(self._tasks[event.run_id])
        elif event.kind in (EventKind.RUN_COMPLETED, EventKind.RUN_FAILED):
            self._bar.remove_task(self._tasks.pop(event.run_id))
            if not self._tasks:
                self._bar.stop()
