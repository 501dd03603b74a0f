"""Lifecycle events."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import TypeAlias

from etlantic.diagnostics import Code, Severity, redact
from etlantic.plan import PipelinePlan
from etlantic.results.models import (
    MaterializationResult,
    PipelineRunResult,
    RunDiagnostic,
    StateTransitionResult,
    StepRunResult,
    ValidationResult,
)


class EventKind(StrEnum):
    RUN_PLANNED = "run.planned"
    RUN_STARTED = "run.started"
    STEP_STARTED = "step.started"
    VALIDATION_COMPLETED = "validation.completed"
    ARTIFACT_MATERIALIZED = "artifact.materialized"
    STATE_COMMITTED = "state.committed"
    STEP_COMPLETED = "step.completed"
    STEP_FAILED = "step.failed"
    RUN_COMPLETED = "run.completed"
    RUN_FAILED = "run.failed"


Payload: TypeAlias = (
    PipelinePlan
    | ValidationResult
    | MaterializationResult
    | StateTransitionResult
    | StepRunResult
    | PipelineRunResult
    | None
)


@dataclass(frozen=True, slots=True)
class Event:
    kind: EventKind
    at: datetime
    pipeline: str
    plan_id: str
    run_id: str
    step: str | None = None
    payload: Payload = None
    """The plan or result that the event announces."""
    attempt: int | None = None

    def announce(self, consumers: Iterable[EventConsumer]) -> list[RunDiagnostic]:
        """Tell each consumer, and give a warning for each one that raised."""
        problems = []
        for consumer in consumers:
            try:
                consumer(self)
            except Exception as error:  # noqa: BLE001 - reported in the result
                message = redact(f"An event consumer failed on {self.kind}: {error!r}")
                problems.append(
                    RunDiagnostic(Code.CONSUMER_FAILED, message, Severity.WARNING, cause=error)
                )
        return problems


EventConsumer: TypeAlias = Callable[[Event], object]
