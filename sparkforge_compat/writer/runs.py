"""Log rows as the engine's results, as far as the columns tell them."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeAlias, TypeVar

from etlantic import (
    Code,
    PipelineRunResult,
    RunDiagnostic,
    RunIntent,
    Status,
    StepRunResult,
    ValidationResult,
)
from sparkforge_compat.writer.rows import RUN_MODES

Row: TypeAlias = Mapping[str, Any]
K = TypeVar("K", bound=Hashable)

_INTENTS = {RUN_MODES.get(intent, intent.value): intent for intent in RunIntent}


def runs_of(rows: Iterable[Row], pipeline: str) -> list[PipelineRunResult]:
    """SparkForge makes up a pipeline id for each run, so such runs are all named `pipeline`."""
    runs = grouped(rows, lambda row: (row["run_id"], row["execution_id"]))
    return [_run(own, pipeline) for own in runs.values()]


def grouped(rows: Iterable[Row], key: Callable[[Row], K]) -> dict[K, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def started(row: Row) -> datetime:
    """When the row's run began, in local time. Rows written by hand may say only when they were."""
    moment = row["run_started_at"] or row["start_time"] or row.get("created_at") or "2000-01-01"
    return (datetime.fromisoformat(moment) if isinstance(moment, str) else moment).astimezone()


def _run(rows: Sequence[Row], pipeline: str) -> PipelineRunResult:
    first = rows[0]
    own = (_step(row) for row in rows if row["phase"] != "pipeline")
    steps = tuple(sorted(own, key=lambda step: step.started_at))
    ended = first["run_ended_at"] or max((s.finished_at for s in steps), default=started(first))
    made_up = re.fullmatch(r"pipeline_\d{8}_\d{6}|unknown|", first["pipeline_id"] or "")
    anonymous = made_up or first["pipeline_id"] == first["run_id"]
    return PipelineRunResult(
        pipeline=pipeline if anonymous else first["pipeline_id"],
        plan_id="",
        run_id=first["run_id"],
        intent=_INTENTS.get(first["run_mode"], RunIntent.STANDARD),
        status=_status(all(row["success"] for row in rows)),
        started_at=started(first),
        finished_at=ended.astimezone(),
        steps=steps,
        diagnostics=tuple(found for step in steps for found in step.diagnostics),
    )


def _step(row: Row) -> StepRunResult:
    start = row["start_time"].astimezone() if row["start_time"] else started(row)
    valid, invalid = row["valid_rows"] or 0, row["invalid_rows"] or 0
    checked = ValidationResult(
        evaluated_records=valid + invalid,
        valid_records=valid,
        invalid_records=invalid,
        pass_rate=(100 if row["validation_rate"] is None else row["validation_rate"]) / 100,
        passed=bool(row["success"]),
    )
    error = RunDiagnostic(Code.NODE_FAILED, row["error_message"] or "", node=row["step_name"])
    return StepRunResult(
        name=row["step_name"],
        kind=row["phase"],
        unit="",
        engine="",
        status=_status(row["success"]),
        started_at=start,
        finished_at=start + timedelta(seconds=row["duration_secs"] or 0),
        validation=checked if row["success"] or valid + invalid else None,
        diagnostics=() if row["success"] else (error,),
    )


def _status(success: bool) -> Status:
    return Status.SUCCEEDED if success else Status.FAILED
