"""Structured log records for events. We never configure the user's logging."""

from __future__ import annotations

import logging
import sys
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from etlantic.plan import PipelinePlan
from etlantic.results import (
    Event,
    EventKind,
    MaterializationResult,
    PipelineRunResult,
    StepRunResult,
    ValidationResult,
)

_STANDARD = logging.getLogger("etlantic")
_STANDARD.addHandler(logging.NullHandler())

_FAILURES = (EventKind.STEP_FAILED, EventKind.RUN_FAILED)


def log_event(event: Event) -> None:
    """Log through structlog if the user has set it up, else through the `etlantic` logger."""
    level = logging.ERROR if event.kind in _FAILURES else logging.INFO
    if (logger := _logger(level)) is None:
        return
    ids = {"pipeline": event.pipeline, "plan_id": event.plan_id, "run_id": event.run_id}
    logger.log(
        level,
        event.kind.value,
        **ids,
        step=event.step,
        attempt=event.attempt,
        **_attributes(event.payload),
    )


def step_context(
    plan: PipelinePlan, run_id: str, step: str, attempt: int
) -> AbstractContextManager[object]:
    """Give the same ids to what a step itself logs through structlog."""
    if (loaded := sys.modules.get("structlog")) is None:
        return nullcontext()
    ids = {"pipeline": plan.pipeline, "plan_id": plan.id, "run_id": run_id}
    bound: AbstractContextManager[object] = loaded.contextvars.bound_contextvars(
        **ids, step=step, attempt=attempt
    )
    return bound


def _logger(level: int) -> Any:
    loaded = sys.modules.get("structlog")
    if loaded is not None and loaded.is_configured():
        return loaded.get_logger("etlantic")
    if not _STANDARD.isEnabledFor(level):
        return None
    import structlog  # Slow to import, and needed only when a record will go somewhere.

    return structlog.wrap_logger(
        _STANDARD, [structlog.stdlib.render_to_log_kwargs], structlog.stdlib.BoundLogger
    )


def _attributes(payload: object) -> dict[str, object]:
    match payload:
        case ValidationResult():
            return {"rows": payload.evaluated_records, "invalid": payload.invalid_records}
        case MaterializationResult():
            return {"rows": payload.rows, "asset": str(payload.binding), "version": payload.version}
        case StepRunResult() | PipelineRunResult():
            engine = (
                {"engine": payload.engine, "job": payload.job}
                if isinstance(payload, StepRunResult)
                else {}
            )
            found = [str(diagnostic) for diagnostic in payload.diagnostics]
            status = payload.status.value
            return {"status": status, "seconds": payload.seconds, "diagnostics": found, **engine}
    return {}
