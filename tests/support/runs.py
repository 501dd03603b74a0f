"""Results to keep and to analyse."""

import uuid
from datetime import UTC, datetime, timedelta

from etlantic import PipelineRunResult, RunIntent, Status, StepRunResult, ValidationResult

START = datetime(2026, 3, 1, 2, 0, 0, 123456, tzinfo=UTC)


def made_run(day=0, *, pipeline="sales", rows=1000, invalid=0, seconds=10.0, **changes):
    """A run of one gate, `day` days after START."""
    started = START + timedelta(days=day)
    times = {"started_at": started, "finished_at": started + timedelta(seconds=seconds)}
    status = changes.pop("status", Status.SUCCEEDED)
    checked = ValidationResult(
        evaluated_records=rows,
        valid_records=rows - invalid,
        invalid_records=invalid,
        pass_rate=1 - invalid / rows if rows else 1.0,
        passed=status is Status.SUCCEEDED,
    )
    step = StepRunResult(
        name="gate", kind="gate", unit="u", engine="e", status=status, validation=checked, **times
    )
    facts = {"plan_id": "p", "run_id": str(uuid.uuid4()), "intent": RunIntent.INCREMENTAL}
    return PipelineRunResult(
        pipeline=pipeline, status=status, steps=(step,), diagnostics=(), **times, **facts | changes
    )
