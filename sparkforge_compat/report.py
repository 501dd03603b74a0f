"""SparkForge's report."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import Any

from etlantic import PipelineRunResult
from sparkforge_compat.config import Model
from sparkforge_compat.errors import ExecutionError
from sparkforge_compat.overview import to_html


class PipelineMode(Enum):
    INITIAL = "initial"
    INCREMENTAL = "incremental"
    FULL_REFRESH = "full_refresh"
    VALIDATION_ONLY = "validation_only"


class PipelineStatus(Enum):
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"
    PAUSED = "paused"


@dataclass
class PipelineMetrics(Model):
    total_steps: int = 0
    successful_steps: int = 0
    failed_steps: int = 0
    skipped_steps: int = 0
    total_duration: float = 0.0
    bronze_duration: float = 0.0
    silver_duration: float = 0.0
    gold_duration: float = 0.0
    total_rows_processed: int = 0
    total_rows_written: int = 0
    avg_validation_rate: float = 0.0
    cache_hit_rate: float = 0.0
    error_count: int = 0
    retry_count: int = 0

    @classmethod
    def from_step_results(cls, step_results: list[Any]) -> PipelineMetrics:
        def total(name: str) -> Any:
            return sum(getattr(step, name) for step in step_results)

        steps = len(step_results)
        return cls(
            total_steps=steps,
            successful_steps=total("success"),
            failed_steps=steps - total("success"),
            total_duration=total("duration_secs"),
            total_rows_processed=total("rows_processed"),
            total_rows_written=total("rows_written"),
            avg_validation_rate=total("validation_rate") / (steps or 1),
        )

    def validate(self) -> None:
        for name, value in self.to_dict().items():
            if value < 0 or (name == "avg_validation_rate" and value > 100):
                raise ValueError(f"{name} cannot be {value}")

    @property
    def success_rate(self) -> float:
        return self.successful_steps / self.total_steps * 100 if self.total_steps else 0.0

    @property
    def failure_rate(self) -> float:
        return 100.0 - self.success_rate


@dataclass
class PipelineReport:
    pipeline_id: str
    execution_id: str
    mode: PipelineMode
    status: PipelineStatus
    start_time: datetime
    end_time: datetime | None = None
    duration_seconds: float = 0.0
    metrics: PipelineMetrics = field(default_factory=PipelineMetrics)
    bronze_results: dict[str, Any] = field(default_factory=dict)
    silver_results: dict[str, Any] = field(default_factory=dict)
    gold_results: dict[str, Any] = field(default_factory=dict)
    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    recommendations: list[str] = field(default_factory=list)
    result: PipelineRunResult | None = field(default=None, repr=False, compare=False)
    """The engine's own result, with per-rule counts. None if the run could not start."""

    @property
    def success(self) -> bool:
        return self.status is PipelineStatus.COMPLETED and not self.errors

    @property
    def status_str(self) -> str:
        return self.status.value

    @property
    def successful_steps(self) -> int:
        return self.metrics.successful_steps

    @property
    def failed_steps(self) -> int:
        return self.metrics.failed_steps

    def raise_for_errors(self) -> PipelineReport:
        """Raise `ExecutionError` if the run failed, so that a job task fails too."""
        if self.success:
            return self
        causes = (found.cause for found in self.result.errors) if self.result else iter(())
        cause = next(filter(None, causes), None)
        message = "\n".join([f"The {self.mode.value} run {self.status.value}:", *self.errors])
        raise ExecutionError(message, cause=cause) from cause

    def _repr_html_(self) -> str:
        return to_html(self)

    def to_dict(self) -> dict[str, Any]:
        metrics = self.metrics.to_dict()
        del metrics["avg_validation_rate"]
        return {name: value for name, value in vars(self).items() if name != "result"} | {
            "mode": self.mode.value,
            "status": self.status.value,
            "start_time": self.start_time.isoformat(),
            "end_time": self.end_time and self.end_time.isoformat(),
            "metrics": metrics,
        }
