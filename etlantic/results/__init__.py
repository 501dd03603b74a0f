"""What happened in a run: results at the end, events along the way."""

from etlantic.results.events import Event, EventConsumer, EventKind
from etlantic.results.models import (
    ArtifactKey,
    ArtifactRef,
    ArtifactResult,
    MaterializationResult,
    PipelineRunResult,
    RunDiagnostic,
    RunInterrupted,
    StateTransitionResult,
    Status,
    StepRunResult,
    ValidationResult,
)

__all__ = [
    "ArtifactKey",
    "ArtifactRef",
    "ArtifactResult",
    "Event",
    "EventConsumer",
    "EventKind",
    "MaterializationResult",
    "PipelineRunResult",
    "RunDiagnostic",
    "RunInterrupted",
    "StateTransitionResult",
    "Status",
    "StepRunResult",
    "ValidationResult",
]
