"""Reports and results as log rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, cast

from etlantic import PipelineRunResult, RunIntent, Status, StepRunResult, ValidationResult
from etlantic import WriteMode as EngineMode
from sparkforge_compat.lowering import gate_of
from sparkforge_compat.report import PipelineReport
from sparkforge_compat.results import ExecutionContext, ExecutionResult, StepResult, entries_of
from sparkforge_compat.writer.models import LogRow, value_of

Metadata = Mapping[str, Any] | None

RUN_MODES = {
    RunIntent.INITIALIZE: "initial",
    RunIntent.REFRESH: "full_refresh",
    RunIntent.VALIDATE: "validation_only",
}
"""Any other intent is logged under its own name."""

_COUNTS = ("input_rows", "output_rows", "rows_written", "rows_processed")
_BLANK = dict.fromkeys(LogRow.__annotations__) | {
    **dict.fromkeys((*_COUNTS, "valid_rows", "invalid_rows"), 0),
    "schema": "default",
    "duration_secs": 0.0,
    "validation_rate": 100.0,
    "success": True,
}


def log_row(metadata: Metadata = None, /, **values: Any) -> LogRow:
    """A row with these values, and zero or null in the other columns."""
    return cast(LogRow, _BLANK | {"metadata": dict(metadata or {})} | values)


def rows_of_report(report: PipelineReport, run_id: str, schema: str) -> list[LogRow]:
    """One row for each step."""
    run = _run_of_report(report, run_id, value_of(report.mode)) | {"schema": schema}
    nodes = {node.name: node for node in report.result.steps} if report.result else {}
    rows = []
    for phase, name, entry in entries_of(report):
        processed = int(entry.get("rows_processed") or 0)
        written = int(entry.get("rows_written") or processed)
        rate = 100.0 if entry.get("validation_rate") is None else float(entry["validation_rate"])
        gate = nodes.get(gate_of(name))
        row = log_row(
            **run,
            **_split(processed, rate, gate.validation if gate else None),
            phase=phase.value,
            step_name=name,
            step_type=phase.value,
            start_time=_moment(entry.get("start_time")),
            end_time=_moment(entry.get("end_time")),
            duration_secs=float(entry.get("duration") or 0),
            table_fqn=entry.get("output_table"),
            write_mode=entry.get("write_mode"),
            input_rows=int(entry.get("input_rows") or processed),
            output_rows=written,
            rows_written=written,
            rows_processed=processed,
            table_total_rows=entry.get("table_total_rows"),
            success=entry.get("status") == "completed",
            error_message=entry.get("error"),
        )
        rows.append(row)
    return rows


def rows_of_run(result: PipelineRunResult, run_id: str, schema: str) -> list[LogRow]:
    """One row for each node of an engine's run. Its kind stands in for the layer."""
    run = {
        "run_id": run_id,
        "run_mode": RUN_MODES.get(result.intent, result.intent.value),
        "run_started_at": result.started_at,
        "run_ended_at": result.finished_at,
        "execution_id": result.run_id,
        "pipeline_id": result.pipeline,
        "schema": schema,
    }
    return [log_row(**run, **_node(step)) for step in result.steps if step.status.was_included]


def create_log_rows_from_pipeline_report(
    pipeline_report: PipelineReport, run_id: str, run_mode: str, metadata: Metadata = None
) -> list[LogRow]:
    """A row for the pipeline, then one for each step, with no counts."""
    report = pipeline_report
    run = _run_of_report(report, run_id, run_mode)
    run |= {
        "start_time": report.start_time,
        "end_time": report.end_time,
        "metadata": metadata or {},
    }
    whole = log_row(
        **run,
        phase="pipeline",
        step_name="pipeline_execution",
        step_type="pipeline",
        duration_secs=report.duration_seconds,
        success=report.success,
        error_message=next(iter(report.errors), None),
    )
    steps = (
        log_row(
            **run,
            phase=phase.value,
            step_name=name,
            step_type="transform",
            success=entry.get("status") != "failed",
            error_message=entry.get("error"),
        )
        for phase, name, entry in entries_of(report)
    )
    return [whole, *steps]


def create_log_row_from_step_result(
    step_result: StepResult,
    execution_context: ExecutionContext,
    run_id: str,
    run_mode: str,
    metadata: Metadata = None,
) -> LogRow:
    context = execution_context
    return log_row(
        metadata,
        **_step(step_result),
        run_id=run_id,
        run_mode=value_of(run_mode),
        run_started_at=context.started_at or context.start_time,
        run_ended_at=context.ended_at or context.end_time,
        execution_id=context.execution_id,
        pipeline_id=context.pipeline_id,
        schema=context.schema,
    )


def create_log_rows_from_execution_result(
    execution_result: ExecutionResult,
    run_id: str,
    run_mode: str = "initial",
    metadata: Metadata = None,
) -> list[LogRow]:
    context = execution_result.context
    return [
        create_log_row_from_step_result(step, context, run_id, run_mode, metadata)
        for step in execution_result.step_results
    ]


def rows_of_steps(
    steps: Mapping[str, StepResult], run_id: str, run_mode: str, metadata: Metadata
) -> list[LogRow]:
    """From `StepResult`s alone. SparkForge's stand-ins fill in for what they do not say."""
    now = datetime.now()
    run = dict.fromkeys(("run_id", "execution_id", "pipeline_id"), run_id)
    rows = []
    for name, step in steps.items():
        phase = value_of(step.phase)
        values = _step(step) | {
            "step_name": name,
            "step_type": phase,
            "table_fqn": f"{phase}_{name}",
            "write_mode": "append",
            "input_rows": step.rows_processed,
            "output_rows": step.rows_written,
            "memory_usage_mb": 0.0,
            "cpu_usage_percent": 0.0,
        }
        times = {"run_started_at": now, "run_ended_at": now}
        rows.append(log_row(metadata, **run, **times, **values, run_mode=value_of(run_mode)))
    return rows


def validate_log_row(row: Mapping[str, Any]) -> None:
    for name in ("run_id", "execution_id", "pipeline_id", "step_name"):
        if not row.get(name):
            raise ValueError(f"{name} cannot be empty")
    for name in ("duration_secs", "rows_processed", "valid_rows", "invalid_rows"):
        if (row.get(name) or 0) < 0:
            raise ValueError(f"{name} cannot be negative")
    if not 0 <= (row.get("validation_rate") or 0) <= 100:
        raise ValueError("validation_rate must be between 0 and 100")


def validate_log_data(rows: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    errors = []
    for index, row in enumerate(rows):
        try:
            validate_log_row(row)
        except ValueError as error:
            errors.append(f"Invalid log row at index {index}: {error}")
    return {"is_valid": not errors, "errors": errors}


def _run_of_report(report: PipelineReport, run_id: str, run_mode: str) -> dict[str, Any]:
    return {
        "run_id": run_id,
        "run_mode": value_of(run_mode),
        "run_started_at": report.start_time,
        "run_ended_at": report.end_time,
        "execution_id": report.execution_id,
        "pipeline_id": report.pipeline_id,
    }


def _step(step: StepResult) -> dict[str, Any]:
    same = "step_name start_time end_time duration_secs table_fqn input_rows rows_written"
    same += " rows_processed success error_message"
    return {
        **{name: getattr(step, name) for name in same.split()},
        **_split(step.rows_processed, step.validation_rate, None),
        "phase": value_of(step.phase),
        "step_type": value_of(step.step_type) or "unknown",
        "write_mode": value_of(step.write_mode),
        "output_rows": step.rows_processed,
    }


def _node(step: StepRunResult) -> dict[str, Any]:
    checked, written = step.validation, step.materialization
    rows = written.rows if written else checked.valid_records if checked else 0
    success = step.status is Status.SUCCEEDED
    values = {
        **dict.fromkeys(_COUNTS, rows if success else 0),
        **_split(rows, checked.pass_rate * 100 if checked else 100.0, checked),
        "phase": step.kind,
        "step_name": step.name,
        "step_type": step.kind,
        "start_time": step.started_at,
        "end_time": step.finished_at,
        "duration_secs": step.seconds,
        "success": success,
        "error_message": None if success else "\n".join(map(str, step.diagnostics)),
    }
    if written:
        values["table_fqn"] = written.binding.location if written.binding.kind == "table" else None
        replaced = written.mode is EngineMode.REPLACE
        values["write_mode"] = "overwrite" if replaced else written.mode.value
    return values


def _split(processed: int, rate: float, checked: ValidationResult | None) -> dict[str, Any]:
    """The gate's own counts or, for a result made by hand, the nearest that fit its rate."""
    valid = checked.valid_records if checked else round(processed * rate / 100)
    invalid = checked.invalid_records if checked else processed - valid
    return {"valid_rows": valid, "invalid_rows": invalid, "validation_rate": rate}


def _moment(value: str | datetime | None) -> datetime | None:
    return datetime.fromisoformat(value) if isinstance(value, str) else value
