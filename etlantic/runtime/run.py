"""One run of a plan, from the first event to the result."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from etlantic.diagnostics import Code, Severity, redact
from etlantic.graph import Graph, Sink
from etlantic.plan import Disposition, PipelinePlan, RunRequest, Unit
from etlantic.results import Event, EventKind, PipelineRunResult, RunDiagnostic, RunInterrupted
from etlantic.runtime.awaiting import Awaiter
from etlantic.runtime.context import RunContext
from etlantic.runtime.executor import Executor
from etlantic.runtime.lifecycle import Scopes, through
from etlantic.runtime.outbox import Outbox
from etlantic.runtime.producers import Producers
from etlantic.runtime.scheduler import Scheduler
from etlantic.runtime.stopping import JobStopper, on_ctrl_c
from etlantic.runtime.workspace import Workspace
from etlantic.sdk import CallbackAction, Profile

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


class Run:
    """`graph` supplies the native code that `plan` refers to by name.

    A `workspace` that the caller keeps, to reuse outputs in later runs, is theirs to release.
    """

    def __init__(
        self,
        plan: PipelinePlan,
        graph: Graph,
        profile: Profile,
        request: RunRequest,
        workspace: Workspace,
        keeps_workspace: bool = False,
        loop: AbstractEventLoop | None = None,
    ) -> None:
        self._request = request
        self._keeps_workspace = keeps_workspace
        self._awaiter = Awaiter(loop)
        self._scheduler = Scheduler(plan.units, self._work, profile.concurrency)
        run = self._context = RunContext(plan, graph, profile, workspace, self._scheduler.wait_for)
        interruptible = bool(request.timeout or request.cancellation or loop)
        self._producers = Producers(run, self._awaiter, interruptible)
        self._executor = Executor(run, self._producers)
        used = {node.engine for node in plan.nodes if node.runs}
        self._jobs = {name: workspace.engine(name).jobs(run.id) for name in used}
        self._stopper = JobStopper(self._jobs.values())
        run.journal.links = {name: jobs.link for name, jobs in self._jobs.items()}
        run.journal.consumers += [*profile.consumers, *filter(None, [profile.history]), self._react]

    def execute(self) -> PipelineRunResult:
        """Failures are in the result. Only an interrupt is raised, as `RunInterrupted`."""
        run, lifespan = self._context, Scopes(self._awaiter)
        run.journal.emit(EventKind.RUN_PLANNED, payload=run.plan)
        run.journal.emit(EventKind.RUN_STARTED)
        self._pass_over()
        try:
            result = self._within(lifespan)
        finally:
            problems = list(lifespan.leave())
            self._awaiter.close()
        late = (
            RunDiagnostic(
                Code.CLEANUP_FAILED, redact(f"The lifespan failed: {error!r}"), Severity.WARNING
            )
            for error in problems
        )
        return replace(result, diagnostics=(*result.diagnostics, *late)) if problems else result

    def cancel(self) -> None:
        """Start nothing more and stop the engine's jobs. Safe to call from any thread."""
        self._context.cancellation.cancel()
        self._scheduler.stop()
        self._stopper.start()

    def _within(self, lifespan: Scopes) -> PipelineRunResult:
        run, profile, producers = self._context, self._context.profile, self._producers
        try:
            if profile.lifespan:
                state = lifespan.enter(profile.lifespan(producers.run_call))
                producers.run_call = replace(producers.run_call, state=state)
            through(profile.run_middleware, producers.run_call, self._schedule, self._awaiter)
        except Exception as error:
            if not (profile.lifespan or profile.run_middleware):
                raise
            message = f"The lifespan or a run middleware failed: {error!r}"
            run.journal.note_run(Code.LIFECYCLE_FAILED, message, error, Severity.ERROR)
        if not run.journal.closed:
            self.cancel()
            self._finish()
        return run.journal.result()

    def _schedule(self) -> PipelineRunResult:
        try:
            with on_ctrl_c(self.cancel), self._limits():
                self._scheduler.run()
        except BaseException as error:
            self.cancel()
            result = self._finish()
            if isinstance(error, KeyboardInterrupt):
                raise RunInterrupted(result) from error
            raise
        return self._finish()

    @contextmanager
    def _limits(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self._request.cancellation:
                stack.enter_context(self._request.cancellation.calling(self.cancel))
            if self._request.timeout is not None:
                timer = threading.Timer(self._request.timeout, self._time_out)
                stack.callback(timer.cancel)
                timer.start()
            yield

    def _time_out(self) -> None:
        message = f"The run did not finish within {self._request.timeout:g} s."
        self._context.journal.note_run(Code.TIMED_OUT, message, None, Severity.ERROR)
        self.cancel()

    def _pass_over(self) -> None:
        """Close the nodes that do not run, and forget the outputs that no longer hold."""
        run, outputs = self._context, self._context.workspace.outputs
        for planned in run.plan.nodes:
            node = run.graph[planned.name]
            if outputs and planned.disposition in (Disposition.INCLUDED, Disposition.INVALIDATED):
                for ref in [ref for ref in outputs if ref.node == node.name]:
                    del outputs[ref]
            reused = planned.disposition is Disposition.REUSED
            if reused and isinstance(node, Sink) and node.result not in outputs:
                stored = run.profile.storage(node.asset)
                run.provide(node.result, partial(stored.read, run.on(node.name).engine))
            if not planned.runs:
                run.journal.pass_over(node.name)

    def _work(self, unit: Unit) -> None:
        with ExitStack() as stack:
            for jobs in self._jobs.values():
                stack.enter_context(jobs.enter())
            self._executor.execute(unit)

    def _react(self, event: Event) -> None:
        callback = self._context.profile.callbacks.get(event.kind)
        if callback and self._awaiter.resolve(callback(event)) is CallbackAction.STOP:
            self.cancel()

    def _finish(self) -> PipelineRunResult:
        run = self._context
        self._scheduler.join()
        self._stopper.end()
        if run.cancellation.cancelled:
            self._executor.wind_up()
        self._executor.completion.seal()
        failure = next(
            (each.cause for each in run.journal.root_causes.values() if each.cause), None
        )
        problems = [] if self._keeps_workspace else list(run.workspace.release())
        for error in (*problems, *self._producers.resources.leave(failure)):
            run.journal.note_run(Code.CLEANUP_FAILED, f"Cleaning up failed: {error!r}", error)
        outbox = Outbox(run.plan, run.graph, run.profile)
        if run.plan.outbound:
            run.journal.add(outbox.deliver(run.journal.result()))
        result = run.journal.close()
        if outbox.interrupted:
            raise RunInterrupted(result)
        return result
