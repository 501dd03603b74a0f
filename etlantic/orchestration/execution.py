"""One try of one task: a selection, handed to the runtime with what earlier tasks left."""

from __future__ import annotations

import logging
import traceback
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from etlantic.diagnostics import Code, DiagnosticError, did_you_mean, fault, quoted, redact
from etlantic.graph import Graph, OutputRef, PersistencePolicy, Sink, WriteMode, references
from etlantic.orchestration.grouping import barrier_of, writers_of
from etlantic.orchestration.outcome import Announcer, cause_of, combined, is_done, merged
from etlantic.orchestration.receipts import Receipts
from etlantic.orchestration.tasks import Task, Workflow
from etlantic.plan import RunRequest, RunSelection
from etlantic.planner import AtHand, compile_graph
from etlantic.results import PipelineRunResult, StepRunResult
from etlantic.runtime import ArtifactStore, Once, Run, Share, Workspace, seal_batches
from etlantic.runtime.outbox import Outbox, amended
from etlantic.sdk import Profile

Steps = Mapping[str, StepRunResult]


class TaskFailed(DiagnosticError):
    """The task came to an end, having used the retries that its nodes allow."""

    def __init__(self, result: PipelineRunResult) -> None:
        causes = [found for found in result.errors if found.code is not Code.UPSTREAM_FAILED]
        super().__init__(*(causes or result.errors[:1]))
        self.result = result
        # A scheduler keeps what is raised in its log, where a chained cause would not be masked.
        if cause := next((found.cause for found in causes if found.cause), None):
            self.add_note(redact("".join(traceback.format_exception(cause))))

    def __reduce__(self) -> tuple[type[TaskFailed], tuple[PipelineRunResult]]:
        return TaskFailed, (self.result,)


class Execution:
    """One run of a workflow. `name` is the scheduler's for it: the same in every task and try."""

    def __init__(self, workflow: Workflow, name: str) -> None:
        self._workflow = workflow
        self._receipts = Receipts(workflow, name)
        self._started_at, first = self._receipts.open()
        self._announcer = Announcer(workflow, self._receipts.run_id)
        if first:
            self._announcer.started(self._started_at)

    def run(self, key: str) -> PipelineRunResult:
        """Raises `TaskFailed` unless the task succeeds. One that has done so is not run again."""
        tasks = {task.key: task for task in self._workflow.tasks}
        if key not in tasks:
            hint = did_you_mean(key, tasks) or f"There are {quoted(tasks)}."
            raise fault(Code.INVALID_ARGUMENT, f"There is no task '{key}'.", hint)
        task, earlier = tasks[key], self._receipts.read(key)
        if earlier and earlier.success:
            logging.getLogger("etlantic").warning("Task %s is already done in this run.", key)
            return earlier
        result = self._work(task, earlier) if task.nodes else self._finish(task)
        if not result.success:
            raise TaskFailed(result)
        return result

    def _work(self, task: Task, earlier: PipelineRunResult | None) -> PipelineRunResult:
        workflow, request = self._workflow, self._request(task)
        steps = self._steps([*task.after, task.key])
        prepare = workflow.job.prepare
        with prepare() if prepare else nullcontext(workflow.profile) as given:
            profile = self._announcer.for_task(replace(given, artifacts=self._receipts.folder))
            workspace = Workspace(profile, share=self._share(task, steps))
            try:
                run = self._set_up(task, request, steps, profile, workspace)
            except BaseException as error:
                for problem in workspace.release():
                    error.add_note(f"Cleaning up failed: {problem!r}")
                raise
            result = merged(task, run.execute(), earlier)
        self._receipts.write(task.key, result)
        return result

    def _set_up(
        self, task: Task, request: RunRequest, steps: Steps, profile: Profile, workspace: Workspace
    ) -> Run:
        graph, plan = self._workflow.graph, self._workflow.plan
        again = self._receipts.begin(task.key)
        written = self._written(task, steps, profile, workspace) if again else set()
        for ref in self._inputs(task):
            if is_done(steps.get(ref.node)):
                workspace.outputs[ref] = self._handed(ref, steps[ref.node], profile, workspace)
        unasked = {n.name for n in plan.nodes if not n.runs and n.part_of in task.nodes}
        elsewhere = {name for name in graph.by_name if plan[name].runs}.difference(task.nodes)
        at_hand = AtHand(fresh=elsewhere, proven=written | unasked, keeps_downstream=True)
        compiled = compile_graph(self._storing(task), profile, request, at_hand)
        return Run(compiled.plan, compiled.graph, profile, request, workspace)

    def _request(self, task: Task) -> RunRequest:
        request, left = self._workflow.request, None
        if request.timeout is not None:
            left = request.timeout - (datetime.now(UTC) - self._started_at).total_seconds()
            if left <= 0:
                message = f"The run did not finish within {request.timeout:g} s."
                raise fault(Code.TIMED_OUT, message, "Start a new run.")
        return replace(request, selection=RunSelection.only(*task.nodes), timeout=left)

    def _storing(self, task: Task) -> Graph:
        graph, durable = self._workflow.declared, PersistencePolicy.durable()
        return replace(graph, persist={**graph.persist, **dict.fromkeys(task.hands_over, durable)})

    def _inputs(self, task: Task) -> list[OutputRef]:
        graph, plan = self._workflow.graph, self._workflow.plan
        refs = dict.fromkeys(ref for name in task.nodes for ref in references(graph[name]))
        return [ref for ref in refs if plan[ref.node].runs and ref.node not in task.nodes]

    def _steps(self, keys: Collection[str]) -> Steps:
        results = filter(None, map(self._receipts.read, keys))
        return {step.name: step for result in results for step in result.steps}

    def _share(self, task: Task, steps: Steps) -> Share:
        workflow = self._workflow
        writes = set(task.nodes).intersection(writers_of(workflow.plan))
        held = [name for name in barrier_of(workflow.plan) if writes and name not in task.nodes]
        failures = {
            name: cause_of(name, steps.get(name), workflow.task_of[name])
            for name in (*held, *(ref.node for ref in self._inputs(task)))
            if not is_done(steps.get(name))
        }
        held_by = next((name for name in held if name in failures), None)
        return Share(self._receipts.run_id, self._started_at, failures, held_by)

    def _handed(
        self, ref: OutputRef, step: StepRunResult, profile: Profile, workspace: Workspace
    ) -> Once[object]:
        node, engine = self._workflow.graph[ref.node], workspace.engine(step.engine)
        if isinstance(node, Sink):
            version = step.materialization.version if step.materialization else None
            return Once(partial(profile.storage(node.asset).read, engine, version))
        assert workspace.share
        kept = ArtifactStore(profile, verified=True).find(workspace.share.key(ref), engine)
        if kept is None:
            message = f"'{ref}' in {profile.artifacts} is missing, or is not what its task stored."
            raise fault(Code.BAD_HAND_OVER, message, "Start a new run.")
        return Once(partial(kept.read, engine))

    def _written(
        self, task: Task, steps: Steps, profile: Profile, workspace: Workspace
    ) -> set[str]:
        """The sinks that an earlier try wrote. One that was killed left word only in the store."""
        graph, plan = self._workflow.graph, self._workflow.plan
        written: set[str] = set()
        to_replace = set()
        for name in (each for each in writers_of(plan) if each in task.nodes):
            sink, planned = graph[name], plan[name]
            assert isinstance(sink, Sink) and planned.write and planned.write.intent
            if planned.binding in to_replace:
                continue  # An earlier sink is about to wipe out whatever this one wrote.
            if is_done(steps.get(name)) or self._committed(sink, profile, workspace):
                written.add(name)
            elif planned.write.intent.mode is WriteMode.REPLACE:
                to_replace.add(planned.binding)
        return written

    def _committed(self, sink: Sink, profile: Profile, workspace: Workspace) -> bool:
        storage = profile.storage(sink.asset)
        if not storage.keeps_state:
            return False
        records = storage.open(workspace.engine(self._workflow.plan[sink.name].engine)).records
        return any((one.run_id, one.sink) == (self._receipts.run_id, sink.name) for one in records)

    def _finish(self, task: Task) -> PipelineRunResult:
        workflow, receipts = self._workflow, self._receipts
        results = {key: receipts.read(key) for key in task.after}
        result = combined(workflow, receipts.run_id, self._started_at, results)
        if result.success:
            share = Share(receipts.run_id, self._started_at)
            seal_batches(workflow.plan, workflow.graph, workflow.profile, share)
        outbox = Outbox(workflow.plan, workflow.graph, workflow.profile)
        result = self._announcer.ended(amended(result, outbox.deliver(result)))
        receipts.write(task.key, result)
        if result.success:
            receipts.drop_rows()
        return result
