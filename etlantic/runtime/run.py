"""One run of a plan, from the first event to the result."""

from __future__ import annotations

from etlantic.graph import Graph
from etlantic.plan import PipelinePlan, Unit
from etlantic.results import EventKind, PipelineRunResult, RunInterrupted
from etlantic.runtime.context import RunContext
from etlantic.runtime.executor import Executor
from etlantic.runtime.scheduler import Scheduler
from etlantic.sdk import Profile


class Run:
    """`graph` supplies the native code that `plan` refers to by name."""

    def __init__(self, plan: PipelinePlan, graph: Graph, profile: Profile) -> None:
        self._scheduler = Scheduler(plan.units, self._work, profile.concurrency)
        self._context = RunContext(plan, graph, profile, self._scheduler.wait_for)
        self._executor = Executor(self._context)
        self._jobs = self._context.engine.jobs(self._context.id)

    def execute(self) -> PipelineRunResult:
        """Failures are in the result. Only an interrupt is raised, as `RunInterrupted`."""
        journal = self._context.journal
        journal.emit(EventKind.RUN_PLANNED, payload=self._context.plan)
        journal.emit(EventKind.RUN_STARTED)
        try:
            self._scheduler.run()
        except BaseException as error:
            self.cancel()
            result = self._finish()
            if isinstance(error, KeyboardInterrupt):
                raise RunInterrupted(result) from error
            raise
        return self._finish()

    def cancel(self) -> None:
        """Start nothing more and stop the engine's jobs. Safe to call from any thread."""
        self._executor.cancelled = True
        self._scheduler.stop()
        self._jobs.cancel()

    def _work(self, unit: Unit) -> None:
        with self._jobs.enter():
            self._executor.execute(unit)

    def _finish(self) -> PipelineRunResult:
        self._scheduler.join()
        if self._executor.cancelled:
            self._executor.wind_up()
        self._executor.completion.seal()
        self._context.release()
        return self._context.journal.close()
