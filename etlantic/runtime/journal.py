"""Keeps each node's outcome as it happens, and announces it."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from etlantic.diagnostics import Code, Diagnostic, Severity, redact
from etlantic.graph import Graph
from etlantic.plan import PipelinePlan, UnitKind
from etlantic.results import (
    Event,
    EventConsumer,
    EventKind,
    MaterializationResult,
    PipelineRunResult,
    RunDiagnostic,
    StateTransitionResult,
    Status,
    StepRunResult,
    ValidationResult,
)
from etlantic.results.events import Payload
from etlantic.runtime.logs import log_event


@dataclass
class _Entry:
    started_at: datetime
    validation: ValidationResult | None = None
    materialization: MaterializationResult | None = None
    state: StateTransitionResult | None = None
    diagnostics: list[RunDiagnostic] = field(default_factory=list)


class Journal:
    def __init__(
        self, plan: PipelinePlan, graph: Graph, run_id: str, consumers: Sequence[EventConsumer]
    ) -> None:
        self._plan = plan
        self._graph = graph
        self._run_id = run_id
        self._consumers = (log_event, *consumers)
        self._unit_of = {
            name: unit.id
            for unit in plan.units
            if unit.kind is UnitKind.COMPUTE
            for name in unit.nodes
        }
        self._entries: dict[str, _Entry] = {}
        self._of_run: list[RunDiagnostic] = []
        self._lock = threading.RLock()
        self.started_at = datetime.now(UTC)
        self.finished: dict[str, StepRunResult] = {}
        self.root_causes: dict[str, RunDiagnostic] = {}
        """For each node that failed or was blocked, the failure that it comes down to."""

    def emit(self, kind: EventKind, step: str | None = None, payload: Payload = None) -> None:
        plan = self._plan
        with self._lock:  # Consumers get one event at a time, in order.
            event = Event(
                kind, datetime.now(UTC), plan.pipeline, plan.id, self._run_id, step, payload
            )
            for consumer in self._consumers:
                try:
                    consumer(event)
                except Exception as error:  # noqa: BLE001 - reported in the result
                    message = f"An event consumer failed on {kind}: {error!r}"
                    self.note_run(Code.CONSUMER_FAILED, message, error)

    def begin(self, name: str) -> None:
        if name not in self._entries:
            self._entries[name] = _Entry(datetime.now(UTC))
            self.emit(EventKind.STEP_STARTED, name)

    def note(self, name: str, found: Diagnostic) -> RunDiagnostic:
        """Attach a diagnostic to a node, with the user's line and without secrets."""
        if not isinstance(found, RunDiagnostic):
            found = RunDiagnostic(
                found.code, found.message, found.severity, location=found.location, hint=found.hint
            )
        location = found.location or self._graph[name].location
        found = replace(found, node=name, location=location, message=redact(found.message))
        entry = self._entries.setdefault(name, _Entry(datetime.now(UTC)))
        entry.diagnostics.append(found)
        return found

    def note_run(
        self, code: Code, message: str, cause: Exception, severity: Severity = Severity.WARNING
    ) -> None:
        self._of_run.append(RunDiagnostic(code, redact(message), severity, cause=cause))

    def validated(self, name: str, result: ValidationResult) -> None:
        self._entries[name].validation = result
        self.emit(EventKind.VALIDATION_COMPLETED, name, result)

    def materialized(self, name: str, result: MaterializationResult) -> None:
        self._entries[name].materialization = result
        if result.version is not None or result.rows:
            self.emit(EventKind.ARTIFACT_MATERIALIZED, name, result)

    def state_committed(self, name: str, result: StateTransitionResult) -> None:
        self._entries[name].state = result
        self.emit(EventKind.STATE_COMMITTED, name, result)

    def succeed(self, name: str) -> None:
        self._finish(name, Status.SUCCEEDED)

    def fail(self, name: str, faults: Sequence[Diagnostic]) -> None:
        self.root_causes[name], *_ = [self.note(name, found) for found in faults]
        self._finish(name, Status.FAILED)

    def block(self, name: str, by: str) -> None:
        cause = self.root_causes[name] = self.root_causes[by]
        message = f"'{name}' did not run, because '{cause.node}' failed: {cause.message}"
        self.note(name, Diagnostic(Code.UPSTREAM_FAILED, message))
        self._finish(name, Status.BLOCKED)

    def cancel(self, name: str) -> None:
        message = f"The run was stopped before '{name}' finished."
        self.root_causes[name] = self.note(name, Diagnostic(Code.CANCELLED, message))
        self._finish(name, Status.CANCELLED)

    def close(self) -> PipelineRunResult:
        """The result, announced to the consumers. What they then raise is added to it."""
        result = self._result()
        self.emit(EventKind.RUN_COMPLETED if result.success else EventKind.RUN_FAILED, None, result)
        return replace(self._result(), finished_at=result.finished_at)

    def _result(self) -> PipelineRunResult:
        steps = tuple(self.finished[node.name] for node in self._plan.nodes)
        found = (*(each for step in steps for each in step.diagnostics), *self._of_run)
        if any(step.status is Status.CANCELLED for step in steps):
            status = Status.CANCELLED
        elif any(each.severity is Severity.ERROR for each in found):
            status = Status.FAILED
        else:
            status = Status.SUCCEEDED
        return PipelineRunResult(
            pipeline=self._plan.pipeline,
            plan_id=self._plan.id,
            run_id=self._run_id,
            intent=self._plan.intent,
            status=status,
            started_at=self.started_at,
            finished_at=datetime.now(UTC),
            steps=steps,
            diagnostics=found,
        )

    def _finish(self, name: str, status: Status) -> None:
        entry, planned = self._entries[name], self._plan[name]
        result = self.finished[name] = StepRunResult(
            name=name,
            kind=planned.kind,
            unit=self._unit_of[name],
            engine=planned.engine,
            status=status,
            started_at=entry.started_at,
            finished_at=datetime.now(UTC),
            validation=entry.validation,
            materialization=entry.materialization,
            state=entry.state,
            diagnostics=tuple(entry.diagnostics),
        )
        succeeded = status is Status.SUCCEEDED
        self.emit(EventKind.STEP_COMPLETED if succeeded else EventKind.STEP_FAILED, name, result)
