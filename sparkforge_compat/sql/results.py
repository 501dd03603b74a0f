"""A run's report, as the `ExecutionResult` that SparkForge's SQL builder returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from sparkforge_compat.config import ExecutionMode, PipelineConfig
from sparkforge_compat.lowering import gate_of
from sparkforge_compat.report import PipelineMetrics, PipelineReport
from sparkforge_compat.reporting import ERROR_PREFIX
from sparkforge_compat.results import ExecutionContext, ExecutionResult, StepResult
from sparkforge_compat.steps import AnyStep


@dataclass
class SqlExecutionResult(ExecutionResult):
    report: PipelineReport = field(repr=False, compare=False, kw_only=True)
    """The same run with its warnings and, as `report.result`, the engine's own result."""

    def raise_for_errors(self) -> SqlExecutionResult:
        """Raise `ExecutionError` if the run failed, so that a job fails too."""
        self.report.raise_for_errors()
        return self


def to_result(
    report: PipelineReport,
    steps: Sequence[AnyStep],
    config: PipelineConfig,
    input_rows: Mapping[str, int],
) -> SqlExecutionResult:
    started = report.start_time.astimezone(UTC)
    context = ExecutionContext(
        mode=ExecutionMode(report.mode.value),
        start_time=started,
        end_time=report.end_time and report.end_time.astimezone(UTC),
        duration_secs=report.duration_seconds,
        execution_id=report.execution_id,
        schema=config.schema,
    )
    results = [_step(report, step, input_rows.get(step.name)) for step in steps]
    metrics = PipelineMetrics.from_step_results(results)
    return SqlExecutionResult(context, results, metrics, report.success, report=report)


def _step(report: PipelineReport, step: AnyStep, input_rows: int | None) -> StepResult:
    layer = step.step_type.value
    entry = getattr(report, f"{layer}_results").get(step.name, {})
    common: dict[str, Any] = {"step_name": step.name, "phase": step.step_type, "step_type": layer}
    for name in ("start_time", "end_time"):
        moment = datetime.fromisoformat(entry[name]) if entry else report.start_time
        common[name] = moment.astimezone(UTC)
    if report.result is None or "error" in entry:
        error = entry.get("error") or " ".join(report.errors)
        return StepResult.create_failure(**common, error_message=error.removeprefix(ERROR_PREFIX))
    checked = report.result[gate_of(step.name)].validation
    rows = checked.evaluated_records if checked else 0
    return StepResult.create_success(
        **common,
        rows_processed=rows,
        rows_written=entry["rows_written"] if entry["output_table"] else 0,
        validation_rate=entry["validation_rate"] if rows else 0.0,
        table_fqn=entry["output_table"],
        write_mode=entry["write_mode"],
        input_rows=rows if input_rows is None else input_rows,
    )
