"""SparkForge's `ExecutionEngine`: the runner's work, with other arguments and results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum
from typing import Any

from sparkforge_compat.config import ExecutionMode, PipelineConfig, PipelinePhase
from sparkforge_compat.engine_config import functions_for
from sparkforge_compat.errors import ExecutionError
from sparkforge_compat.extent import Context, Part, StepParams
from sparkforge_compat.logging import PipelineLogger
from sparkforge_compat.report import PipelineReport
from sparkforge_compat.results import entries_of
from sparkforge_compat.runner import PipelineRunner
from sparkforge_compat.steps import AnyStep


class StepStatus(Enum):
    PENDING = "pending"
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    SKIPPED = "skipped"


class StepType(Enum):
    BRONZE = "bronze"
    SILVER = "silver"
    GOLD = "gold"


@dataclass
class StepExecutionResult:
    step_name: str
    step_type: StepType
    status: StepStatus
    start_time: datetime
    end_time: datetime | None = None
    duration: float | None = None
    error: str | None = None
    rows_processed: int | None = None
    output_table: str | None = None
    write_mode: str | None = None
    validation_rate: float = 100.0
    rows_written: int | None = None
    input_rows: int | None = None
    memory_usage_mb: float | None = None
    cpu_usage_percent: float | None = None

    def __post_init__(self) -> None:
        if self.end_time:
            self.duration = (self.end_time - self.start_time).total_seconds()


@dataclass
class ExecutionResult:
    """The class in `pipeline_builder.execution`, not the one in `pipeline_builder.models`."""

    execution_id: str
    mode: ExecutionMode
    start_time: datetime
    end_time: datetime | None = None
    duration: float | None = None
    status: str = "running"
    steps: list[StepExecutionResult] = field(default_factory=list)
    error: str | None = None

    def __post_init__(self) -> None:
        self.steps = self.steps or []
        if self.end_time:
            self.duration = (self.end_time - self.start_time).total_seconds()


class ExecutionEngine:
    def __init__(
        self,
        spark: Any,
        config: PipelineConfig,
        logger: PipelineLogger | None = None,
        functions: Any = None,
    ) -> None:
        self.spark = spark
        self.config = config
        self.logger = logger or PipelineLogger()
        self.functions = functions or functions_for(spark)

    def execute_step(
        self,
        step: AnyStep,
        context: Context,
        mode: ExecutionMode = ExecutionMode.INITIAL,
        step_params: Mapping[str, Any] | None = None,
        write_outputs: bool = True,
        step_types: Mapping[str, str] | None = None,
    ) -> StepExecutionResult:
        """Run one step on the frames in `context`, and add its own. A failure is raised."""
        if not isinstance(step, AnyStep):
            raise ValueError(f"Unknown step type: {type(step).__name__}")
        params = None if step_params is None else {step.name: step_params}
        part = Part(context=context, writes=write_outputs, params=params, layers=step_types)
        report = self._run([step], mode, part).raise_for_errors()
        return _step_results(report)[-1]

    def execute_pipeline(
        self,
        steps: Sequence[AnyStep],
        mode: ExecutionMode = ExecutionMode.INITIAL,
        context: Context | None = None,
        step_params: StepParams | None = None,
        stop_after_step: str | None = None,
        start_at_step: str | None = None,
        write_outputs: bool = True,
        execution_order: list[str] | None = None,
    ) -> ExecutionResult:
        """A failed step is in the result. A run that cannot start raises `ExecutionError`."""
        if not isinstance(context, dict | None):
            raise ExecutionError(f"context must be a dictionary, not {type(context).__name__}")
        part = Part(
            context={} if context is None else context,
            first=start_at_step,
            last=stop_after_step,
            writes=write_outputs,
            params=step_params,
        )
        report = self._run(steps, mode, part, execution_order)
        if report.result is None:
            report.raise_for_errors()
        return ExecutionResult(
            report.execution_id,
            mode,
            report.start_time,
            report.end_time,
            status=report.status_str,
            steps=_step_results(report),
        )

    def _run(
        self,
        steps: Sequence[AnyStep],
        mode: ExecutionMode,
        part: Part,
        order: list[str] | None = None,
    ) -> PipelineReport:
        runner = PipelineRunner(
            self.spark,
            self.config,
            logger=self.logger,
            functions=self.functions,
            execution_order=order,
        )
        return runner.run_extent(part, steps, mode)


def _step_results(report: PipelineReport) -> list[StepExecutionResult]:
    return [_step_result(*found) for found in entries_of(report)]


def _step_result(phase: PipelinePhase, name: str, entry: dict[str, Any]) -> StepExecutionResult:
    times = {key: datetime.fromisoformat(entry[key]) for key in ("start_time", "end_time")}
    values: dict[str, Any] = entry | times | {"status": StepStatus(entry["status"])}
    return StepExecutionResult(name, StepType(phase.value), **values)
