"""Runs as series of numbers that can fairly be compared."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from etlantic.plan import RunIntent
from etlantic.results import PipelineRunResult, Status, StepRunResult


class Metric(StrEnum):
    ROWS = "rows"
    PASS_RATE = "pass_rate"
    SECONDS = "seconds"


@dataclass(frozen=True, slots=True, kw_only=True)
class Subject:
    """What is measured. Intents are kept apart: a refresh is no outlier among increments."""

    pipeline: str
    intent: RunIntent
    step: str | None
    """None for the run as a whole."""
    metric: Metric

    @property
    def title(self) -> str:
        return f"{self.metric} of '{self.step or self.pipeline}'"


@dataclass(frozen=True, slots=True)
class Point:
    run_id: str
    at: datetime
    value: float


def series(runs: Iterable[PipelineRunResult]) -> Iterator[tuple[Subject, list[Point]]]:
    """Each subject with its points, oldest first."""
    found: dict[tuple[str, RunIntent, str | None, Metric], list[Point]] = defaultdict(list)
    real = (run for run in runs if run.writes or run.intent is RunIntent.VALIDATE)  # No dry runs.
    ordered = sorted(real, key=lambda run: run.started_at)
    whole = {run.pipeline: 0 for run in ordered}
    for run in ordered:
        # A run of a few selected steps says nothing of how long the whole pipeline takes.
        ran = sum(step.status is Status.SUCCEEDED for step in run.steps)
        whole[run.pipeline] = max(whole[run.pipeline], ran)
        values: list[tuple[str | None, Metric, float]] = [
            (step.name, metric, value) for step in run.steps for metric, value in _measures(step)
        ]
        if run.success and ran * 2 > whole[run.pipeline]:
            values.insert(0, (None, Metric.SECONDS, run.seconds))
        for name, metric, value in values:
            point = Point(run.run_id, run.started_at, value)
            found[run.pipeline, run.intent, name, metric].append(point)
    for (pipeline, intent, name, metric), points in found.items():
        yield Subject(pipeline=pipeline, intent=intent, step=name, metric=metric), points


def _measures(step: StepRunResult) -> Iterator[tuple[Metric, float]]:
    """A gate that failed still measured its rows. A step that broke off has no fair duration."""
    checked, succeeded = step.validation, step.status is Status.SUCCEEDED
    if step.materialization and succeeded:
        yield Metric.ROWS, step.materialization.rows
    elif checked:
        yield Metric.ROWS, checked.evaluated_records
    if checked and checked.evaluated_records:
        yield Metric.PASS_RATE, checked.pass_rate
    if succeeded:
        yield Metric.SECONDS, step.seconds
