"""Keeps each node's outcome as it happens, and announces it."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from etlantic.diagnostics import Code, Diagnostic, Severity, redact
from etlantic.graph import Graph
from etlantic.plan import PipelinePlan, UnitKind
from etlantic.results import (
    ArtifactResult,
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
    attempt: int = 1
    facts: dict[str, Any] = field(default_factory=dict)
    """Fields of the node's result."""
    diagnostics: list[RunDiagnostic] = field(default_factory=list)


class Journal:
    def __init__(self, plan: PipelinePlan, graph: Graph, run_id: str) -> None:
        self._plan = plan
        self._graph = graph
        self._run_id = run_id
        self.consumers: list[EventConsumer] = [log_event]
        self.links: dict[str, str | None] = {}
        """By engine."""
        self._closed: PipelineRunResult | None = None
        self._unit_of = {
            name: unit.id
            for unit in plan.units
            if unit.kind is UnitKind.COMPUTE
            for name in unit.nodes
        }
        self._entries: dict[str, _Entry] = {}
        self._begun: set[str] = set()
        self._of_run: list[RunDiagnostic] = []
        self._lock = threading.RLock()
        self.started_at = datetime.now(UTC)
        self.finished: dict[str, StepRunResult] = {}
        self.root_causes: dict[str, RunDiagnostic] = {}
        """For each node that failed or was blocked, the failure that it comes down to."""

    def emit(self, kind: EventKind, step: str | None = None, payload: Payload = None) -> None:
        plan = self._plan
        with self._lock:  # Consumers get one event at a time, in order.
            ids = (plan.pipeline, plan.id, self._run_id, step)
            event = Event(
                kind, datetime.now(UTC), *ids, payload, self.attempt(step) if step else None
            )
            self.add(event.announce(self.consumers))

    def begin(self, name: str) -> None:
        if name not in self._begun:
            self._begun.add(name)
            self._entry(name).started_at = datetime.now(UTC)
            self.emit(EventKind.STEP_STARTED, name)

    def attempt(self, name: str) -> int:
        return self._entry(name).attempt

    def retry(self, name: str, why: Diagnostic) -> None:
        self.note(name, why)
        self._entry(name).attempt += 1
        self.emit(EventKind.STEP_STARTED, name)

    def record(self, name: str, **facts: object) -> None:
        self._entry(name).facts.update(facts)

    def artifact(self, result: ArtifactResult) -> None:
        name = result.artifact.key.step_id
        self.record(name, artifacts=(*self._entry(name).facts.get("artifacts", ()), result))

    def pass_over(self, name: str) -> None:
        """Close a node that the plan does not run."""
        self.finished[name] = self._outcome(name, Status(self._plan[name].disposition))

    def note(self, name: str, found: Diagnostic) -> RunDiagnostic:
        """Attach a diagnostic to a node, with the user's line and without secrets."""
        if not isinstance(found, RunDiagnostic):
            found = RunDiagnostic(
                found.code, found.message, found.severity, location=found.location, hint=found.hint
            )
        location = found.location or self._graph[name].location
        message, hint = redact(found.message), found.hint and redact(found.hint)
        found = replace(found, node=name, location=location, message=message, hint=hint)
        self._entry(name).diagnostics.append(found)
        return found

    def note_run(
        self,
        code: Code,
        message: str,
        cause: Exception | None,
        severity: Severity = Severity.WARNING,
    ) -> None:
        self._of_run.append(RunDiagnostic(code, redact(message), severity, cause=cause))

    def add(self, found: Sequence[RunDiagnostic]) -> None:
        self._of_run += found

    def validated(self, name: str, result: ValidationResult) -> None:
        self.record(name, validation=result)
        self.emit(EventKind.VALIDATION_COMPLETED, name, result)

    def materialized(self, name: str, result: MaterializationResult) -> None:
        self.record(name, materialization=result)
        if result.version is not None or result.rows:
            self.emit(EventKind.ARTIFACT_MATERIALIZED, name, result)

    def state_committed(self, name: str, result: StateTransitionResult) -> None:
        self.record(name, state=result)
        self.emit(EventKind.STATE_COMMITTED, name, result)

    def succeed(self, name: str) -> None:
        self._finish(name, Status.SUCCEEDED)

    def fail(self, name: str, faults: Sequence[Diagnostic]) -> None:
        self.root_causes[name], *_ = [self.note(name, found) for found in faults]
        self._finish(name, Status.FAILED)

    def block(self, name: str, by: str) -> None:
        cause = self.root_causes[name] = self.root_causes[by]
        if cause.code is Code.CANCELLED:
            self.cancel(name)
            return
        message = f"'{name}' did not run, because '{cause.node}' failed: {cause.message}"
        self.note(name, Diagnostic(Code.UPSTREAM_FAILED, message))
        self._finish(name, Status.BLOCKED)

    def cancel(self, name: str) -> None:
        message = f"The run was stopped before '{name}' finished."
        self.root_causes[name] = self.note(name, Diagnostic(Code.CANCELLED, message))
        self._finish(name, Status.CANCELLED)

    def close(self) -> PipelineRunResult:
        result = self._closed = self.result()
        self.emit(EventKind.RUN_COMPLETED if result.success else EventKind.RUN_FAILED, None, result)
        return self.result()

    @property
    def closed(self) -> bool:
        return self._closed is not None

    def result(self) -> PipelineRunResult:
        """After closing, this also holds what consumers and middleware have raised since."""
        steps = tuple(self.finished[node.name] for node in self._plan.nodes)
        found = (*(each for step in steps for each in step.diagnostics), *self._of_run)
        errors = {each.code for each in found if each.severity is Severity.ERROR}
        if errors - {Code.CANCELLED}:
            status = Status.FAILED
        elif errors:
            status = Status.CANCELLED
        else:
            status = Status.SUCCEEDED
        return PipelineRunResult(
            pipeline=self._plan.pipeline,
            plan_id=self._plan.id,
            run_id=self._run_id,
            scope=self._plan.scope,
            intent=self._plan.intent,
            writes=self._plan.writes,
            status=status,
            started_at=self.started_at,
            finished_at=self._closed.finished_at if self._closed else datetime.now(UTC),
            steps=steps,
            diagnostics=found,
        )

    def _entry(self, name: str) -> _Entry:
        return self._entries.get(name) or self._entries.setdefault(name, _Entry(datetime.now(UTC)))

    def _finish(self, name: str, status: Status) -> None:
        result = self.finished[name] = self._outcome(name, status)
        succeeded = status is Status.SUCCEEDED
        self.emit(EventKind.STEP_COMPLETED if succeeded else EventKind.STEP_FAILED, name, result)

    def _outcome(self, name: str, status: Status) -> StepRunResult:
        entry, planned = self._entry(name), self._plan[name]
        return StepRunResult(
            name=name,
            kind=planned.kind,
            unit=self._unit_of.get(name),
            engine=planned.engine,
            status=status,
            started_at=entry.started_at,
            finished_at=datetime.now(UTC),
            inputs=tuple(ref.node for ref in planned.inputs),
            part_of=planned.part_of,
            attempts=entry.attempt if planned.runs else 0,
            job=self.links.get(planned.engine) if planned.runs else None,
            compiler=planned.portable.compiler if planned.portable else None,
            fallback=planned.fallback,
            parameters=planned.parameters,
            **entry.facts,
            diagnostics=tuple(entry.diagnostics),
        )
