"""Many tasks and tries, told as one run: one result, one start and one end."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from etlantic.diagnostics import Code, Severity
from etlantic.orchestration.tasks import Task, Workflow
from etlantic.plan import PlannedNode
from etlantic.results import (
    Event,
    EventConsumer,
    EventKind,
    PipelineRunResult,
    RunDiagnostic,
    Status,
    StepRunResult,
)
from etlantic.results.events import Payload
from etlantic.sdk import Profile


def is_done(step: StepRunResult | None) -> bool:
    """A node that a later try passed over had done its part in an earlier one."""
    return step is not None and (step.status is Status.SUCCEEDED or not step.status.was_included)


def cause_of(name: str, step: StepRunResult | None, task: Task) -> RunDiagnostic:
    errors = (each for each in step.diagnostics if each.severity is Severity.ERROR) if step else ()
    message = f"Task '{task.key}' left no result for '{name}': it was refused, stopped or not run."
    return next(iter(errors), RunDiagnostic(Code.TASK_UNFINISHED, message, node=name))


def merged(
    task: Task, result: PipelineRunResult, earlier: PipelineRunResult | None
) -> PipelineRunResult:
    """The task's own nodes, each as of the try that did its work."""
    done = {step.name: step for step in (earlier.steps if earlier else ()) if is_done(step)}
    steps = tuple(
        step if step.status.was_included else done.get(step.name, step)
        for step in result.steps
        if step.name in task.nodes
    )
    return replace(result, steps=steps, diagnostics=_diagnostics(steps, [result]))


def combined(
    workflow: Workflow,
    run_id: str,
    started_at: datetime,
    results: Mapping[str, PipelineRunResult | None],
) -> PipelineRunResult:
    plan, now = workflow.plan, datetime.now(UTC)
    ended = [result for result in results.values() if result]
    known = {step.name: step for result in ended for step in result.steps}
    steps = tuple(known.get(node.name) or _not_run(node, workflow, now) for node in plan.nodes)
    succeeded = all(result and result.success for result in results.values())
    return PipelineRunResult(
        pipeline=plan.pipeline,
        plan_id=plan.id,
        run_id=run_id,
        scope=plan.scope,
        intent=plan.intent,
        writes=plan.writes,
        status=Status.SUCCEEDED if succeeded else Status.FAILED,
        started_at=started_at,
        finished_at=now,
        steps=steps,
        diagnostics=_diagnostics(steps, ended),
    )


def _diagnostics(
    steps: Iterable[StepRunResult], results: Iterable[PipelineRunResult]
) -> tuple[RunDiagnostic, ...]:
    of_runs = (found for result in results for found in result.diagnostics if found.node is None)
    return (*(found for step in steps for found in step.diagnostics), *of_runs)


def _not_run(node: PlannedNode, workflow: Workflow, now: datetime) -> StepRunResult:
    causes = [cause_of(node.name, None, workflow.task_of[node.name])] if node.runs else []
    return StepRunResult(
        name=node.name,
        kind=node.kind,
        unit=None,
        engine=node.engine,
        status=Status.CANCELLED if node.runs else Status(node.disposition),
        started_at=now,
        finished_at=now,
        inputs=tuple(ref.node for ref in node.inputs),
        part_of=node.part_of,
        attempts=0,
        diagnostics=tuple(causes),
    )


class Announcer:
    """Consumers hear of each step from its task, and of the run from the first and the last."""

    def __init__(self, workflow: Workflow, run_id: str) -> None:
        self._plan = workflow.plan
        self._run_id = run_id
        history = workflow.profile.history
        self._consumers: list[EventConsumer] = [
            *workflow.profile.consumers,
            *([history] if history else []),
        ]
        self._has_plan = False

    def for_task(self, profile: Profile) -> Profile:
        silent = dict.fromkeys(profile.webhooks)  # The last task sends the outbound events.
        return replace(profile, consumers=[self._pass_on], history=None, webhooks=silent)

    def started(self, at: datetime) -> None:
        self._has_plan = True
        self._tell(EventKind.RUN_PLANNED, at, self._plan)
        self._tell(EventKind.RUN_STARTED, at, None)

    def ended(self, result: PipelineRunResult) -> PipelineRunResult:
        problems = []
        if not self._has_plan:  # In a new process, a consumer needs it to read the result.
            problems += self._tell(EventKind.RUN_PLANNED, result.started_at, self._plan)
        kind = EventKind.RUN_COMPLETED if result.success else EventKind.RUN_FAILED
        problems += self._tell(kind, result.finished_at, result)
        return replace(result, diagnostics=(*result.diagnostics, *problems))

    def _pass_on(self, event: Event) -> None:
        if event.step is not None:
            self._send(replace(event, plan_id=self._plan.id))

    def _tell(self, kind: EventKind, at: datetime, payload: Payload) -> list[RunDiagnostic]:
        plan = self._plan
        return self._send(Event(kind, at, plan.pipeline, plan.id, self._run_id, None, payload))

    def _send(self, event: Event) -> list[RunDiagnostic]:
        # A scheduler may pickle the result, and a consumer's exception may not allow that.
        problems = [replace(found, cause=None) for found in event.announce(self._consumers)]
        for found in problems:
            logging.getLogger("etlantic").warning(found.message)
        return problems
