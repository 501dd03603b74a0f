"""SparkForge's result objects, which LogWriter takes and the SQL builder gives."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self

from sparkforge_compat.config import ExecutionMode, Model, PipelinePhase
from sparkforge_compat.errors import PipelineConfigurationError
from sparkforge_compat.report import PipelineMetrics, PipelineReport

_GOOD, _HIGH = 95.0, 98.0


def safe_divide(numerator: float | None, denominator: float | None, default: float = 0.0) -> float:
    return numerator / denominator if numerator is not None and denominator else default


def _new_id() -> str:
    return str(uuid.uuid4())


def _check(model: Model, *amounts: str) -> None:
    """`PipelineConfigurationError` is a `ValueError`, and SparkForge raises one or the other."""
    for name in amounts:
        if (getattr(model, name) or 0) < 0:
            raise PipelineConfigurationError(f"{name} cannot be negative")
    if not 0 <= (rate := getattr(model, "validation_rate", 0)) <= 100:
        raise PipelineConfigurationError(f"Validation rate must be between 0 and 100, got {rate}")


@dataclass
class ExecutionContext(Model):
    mode: ExecutionMode
    start_time: datetime
    end_time: datetime | None = None
    duration_secs: float | None = None
    run_id: str = field(default_factory=_new_id)
    execution_id: str = field(default_factory=_new_id)
    pipeline_id: str = "unknown"
    schema: str = "default"
    started_at: datetime | None = None
    ended_at: datetime | None = None
    run_mode: str = "initial"
    config: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.started_at = self.started_at or self.start_time
        self.ended_at = self.ended_at or self.end_time
        if self.run_mode == "initial":
            self.run_mode = getattr(self.mode, "value", self.run_mode)

    @property
    def is_finished(self) -> bool:
        return self.end_time is not None

    @property
    def is_running(self) -> bool:
        return self.end_time is None

    def finish(self) -> None:
        self.end_time = self.ended_at = datetime.now(self.start_time.tzinfo)
        self.duration_secs = (self.end_time - self.start_time).total_seconds()

    def validate(self) -> None:
        if not self.run_id:
            raise PipelineConfigurationError("Run ID cannot be empty")
        _check(self, "duration_secs")


@dataclass
class StageStats(Model):
    stage: str
    step: str
    total_rows: int
    valid_rows: int
    invalid_rows: int
    validation_rate: float
    duration_secs: float
    start_time: datetime | None = None
    end_time: datetime | None = None

    @property
    def is_valid(self) -> bool:
        return self.validation_rate >= _GOOD

    @property
    def error_rate(self) -> float:
        return safe_divide(self.invalid_rows, self.total_rows) * 100

    @property
    def throughput_rows_per_sec(self) -> float:
        return safe_divide(self.total_rows, self.duration_secs)

    def validate(self) -> None:
        if self.valid_rows + self.invalid_rows != self.total_rows:
            raise PipelineConfigurationError("Total rows must equal valid plus invalid rows")
        _check(self, "duration_secs")


@dataclass
class StepResult(Model):
    step_name: str
    phase: PipelinePhase
    success: bool
    start_time: datetime
    end_time: datetime
    duration_secs: float
    rows_processed: int
    rows_written: int
    validation_rate: float
    error_message: str | None = None
    step_type: str | None = None
    table_fqn: str | None = None
    write_mode: str | None = None
    input_rows: int | None = None

    @classmethod
    def create_success(
        cls,
        step_name: str,
        phase: PipelinePhase,
        start_time: datetime,
        end_time: datetime,
        rows_processed: int,
        rows_written: int,
        validation_rate: float,
        *details: Any,
        **named: Any,
    ) -> Self:
        """The remaining arguments are the fields from `step_type` on."""
        timing = start_time, end_time, (end_time - start_time).total_seconds()
        counts = rows_processed, rows_written, validation_rate
        return cls(step_name, phase, True, *timing, *counts, None, *details, **named)

    @classmethod
    def create_failure(
        cls,
        step_name: str,
        phase: PipelinePhase,
        start_time: datetime,
        end_time: datetime,
        error_message: str,
        *details: Any,
        **named: Any,
    ) -> Self:
        timing = start_time, end_time, (end_time - start_time).total_seconds()
        return cls(step_name, phase, False, *timing, 0, 0, 0.0, error_message, *details, **named)

    @property
    def is_valid(self) -> bool:
        return self.success and self.validation_rate >= _GOOD

    @property
    def is_high_quality(self) -> bool:
        return self.success and self.validation_rate >= _HIGH

    @property
    def error_rate(self) -> float:
        return 100.0 - self.validation_rate if self.rows_processed else 0.0

    @property
    def throughput_rows_per_sec(self) -> float:
        return safe_divide(self.rows_processed, self.duration_secs)

    def validate(self) -> None:
        if not self.step_name:
            raise PipelineConfigurationError("Step name cannot be empty")
        _check(self, "duration_secs", "rows_processed", "rows_written")


@dataclass
class ExecutionResult(Model):
    context: ExecutionContext
    step_results: list[StepResult]
    metrics: PipelineMetrics
    success: bool

    @classmethod
    def from_context_and_results(
        cls, context: ExecutionContext, step_results: list[StepResult]
    ) -> Self:
        success = all(step.success for step in step_results)
        return cls(context, step_results, PipelineMetrics.from_step_results(step_results), success)

    def validate(self) -> None:
        self.context.validate()
        self.metrics.validate()
        for step in self.step_results:
            step.validate()


def entries_of(report: PipelineReport) -> Iterator[tuple[PipelinePhase, str, dict[str, Any]]]:
    """Each step's layer, name and result, in the order of the run."""
    found = {
        name: (phase, name, entry)
        for phase in PipelinePhase
        for name, entry in getattr(report, f"{phase.value}_results").items()
    }
    order = [node.name for node in report.result.steps] if report.result else found
    return (found[name] for name in order if name in found)
