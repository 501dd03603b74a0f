"""The result of a run, down to each logical node."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from etlantic import serialization
from etlantic.diagnostics import Code, Diagnostic, DiagnosticError, FailureKind, Severity
from etlantic.graph import Persistence, WriteMode
from etlantic.plan import DatasetBinding, RunIntent, SecurityScope, Span

FORMAT = "etlantic.result/1"


class Status(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    BLOCKED = "blocked"
    """Not run, because something that it needs failed."""
    CANCELLED = "cancelled"
    SKIPPED = "skipped"
    REUSED = "reused"
    INVALIDATED = "invalidated"

    @property
    def was_included(self) -> bool:
        """Whether the plan meant the node to run."""
        return self not in (Status.SKIPPED, Status.REUSED, Status.INVALIDATED)


@dataclass(frozen=True, slots=True)
class RunDiagnostic(Diagnostic):
    """A diagnostic from a run, with the exception behind it if there was one."""

    kind: FailureKind | None = None
    cause: Any = field(
        default=None, compare=False, repr=False, metadata=serialization.NOT_SERIALIZED
    )


@dataclass(frozen=True, slots=True)
class ArtifactKey:
    pipeline_id: str
    run_id: str
    step_id: str
    output_name: str
    scope: SecurityScope = field(default_factory=SecurityScope)


@dataclass(frozen=True, slots=True)
class ArtifactRef:
    """The physical form that one output took in one run."""

    key: ArtifactKey
    engine: str


@dataclass(frozen=True, slots=True)
class ArtifactResult:
    """An output that was computed once and kept."""

    artifact: ArtifactRef
    persistence: Persistence
    cache_key: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ValidationResult:
    evaluated_records: int
    valid_records: int
    invalid_records: int
    pass_rate: float
    passed: bool
    rule_failures: dict[str, int] = field(default_factory=dict)
    """Rows that broke each rule. A row may break several."""
    valid_artifact: ArtifactRef | None = None
    invalid_artifact: ArtifactRef | None = None
    diagnostics: tuple[RunDiagnostic, ...] = ()


@dataclass(frozen=True, slots=True)
class MaterializationResult:
    binding: DatasetBinding
    mode: WriteMode
    rows: int
    version: int | None
    """The commit that holds the rows; None if there was nothing to commit."""


@dataclass(frozen=True, slots=True)
class StateTransitionResult:
    binding: DatasetBinding
    strategy: str
    before: str | None
    after: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class StepRunResult:
    """The outcome of one node of any kind."""

    name: str
    kind: str
    unit: str | None
    """The physical unit that it ran in."""
    engine: str
    status: Status
    started_at: datetime
    finished_at: datetime
    inputs: tuple[str, ...] = ()
    """The nodes that it reads."""
    part_of: str | None = None
    attempts: int = 1
    job: str | None = None
    """What finds this run's jobs in the engine, such as a Spark job tag."""
    version: int | str | None = None
    """The version of a source that was read, if the profile keeps history or artifacts."""
    span: Span | None = None
    """The watermark values that a sink took."""
    compiler: str | None = None
    """What compiled a portable step. None for native code."""
    fallback: str | None = None
    """Why the step did not run the way that the profile prefers."""
    parameters: tuple[tuple[str, str], ...] = ()
    artifacts: tuple[ArtifactResult, ...] = ()
    validation: ValidationResult | None = None
    materialization: MaterializationResult | None = None
    state: StateTransitionResult | None = None
    diagnostics: tuple[RunDiagnostic, ...] = ()

    @property
    def seconds(self) -> float:
        return (self.finished_at - self.started_at).total_seconds()


@dataclass(frozen=True, kw_only=True)
class PipelineRunResult:
    format: str = FORMAT
    pipeline: str
    plan_id: str
    run_id: str
    scope: SecurityScope = field(default_factory=SecurityScope)
    intent: RunIntent
    writes: bool = True
    status: Status
    started_at: datetime
    finished_at: datetime
    steps: tuple[StepRunResult, ...]
    diagnostics: tuple[RunDiagnostic, ...]
    """Those of every step, then those of the run itself."""

    def __getitem__(self, name: str) -> StepRunResult:
        return {step.name: step for step in self.steps}[name]

    @property
    def success(self) -> bool:
        return self.status is Status.SUCCEEDED

    @property
    def seconds(self) -> float:
        return (self.finished_at - self.started_at).total_seconds()

    @property
    def errors(self) -> tuple[RunDiagnostic, ...]:
        return tuple(found for found in self.diagnostics if found.severity is Severity.ERROR)

    def raise_for_errors(self) -> PipelineRunResult:
        """Raise `DiagnosticError` if the run failed; otherwise return this result."""
        # A blocked node only repeats the failure that blocked it.
        if errors := [found for found in self.errors if found.code is not Code.UPSTREAM_FAILED]:
            raise DiagnosticError(*errors) from errors[0].cause
        return self

    def _repr_html_(self) -> str:
        from etlantic.results.summary import result_html  # Only notebooks pay for this.

        return result_html(self)

    def to_dict(self) -> dict[str, Any]:
        return serialization.to_data(self)

    def to_json(self) -> str:
        return serialization.to_json(self)

    @classmethod
    def from_json(cls, text: str | bytes) -> PipelineRunResult:
        return serialization.from_json(cls, text, FORMAT)


class RunInterrupted(KeyboardInterrupt):
    """Ctrl-C during a run. It stops the caller like any interrupt, and says what was done."""

    def __init__(self, result: PipelineRunResult) -> None:
        super().__init__(f"Run {result.run_id} of '{result.pipeline}' was interrupted.")
        self.result = result
