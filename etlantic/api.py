"""The public way to validate, plan and run a graph."""

from __future__ import annotations

from dataclasses import dataclass

from etlantic.diagnostics import Diagnostic, DiagnosticError, Severity
from etlantic.graph import Graph
from etlantic.plan import Explanation, PipelinePlan, RunRequest
from etlantic.planner import check, make_plan
from etlantic.results import PipelineRunResult
from etlantic.runtime import Run
from etlantic.sdk import Profile


@dataclass(frozen=True)
class ValidationReport:
    diagnostics: tuple[Diagnostic, ...]

    @property
    def errors(self) -> tuple[Diagnostic, ...]:
        return tuple(found for found in self.diagnostics if found.severity is Severity.ERROR)

    @property
    def valid(self) -> bool:
        return not self.errors

    def raise_for_errors(self) -> ValidationReport:
        if self.errors:
            raise DiagnosticError(*self.errors)
        return self


class Pipeline:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @staticmethod
    def from_graph(graph: Graph) -> Pipeline:
        return Pipeline(graph)

    def validate(self, profile: Profile, request: RunRequest | None = None) -> ValidationReport:
        return ValidationReport(check(self.graph, profile, request or RunRequest()))

    def plan(self, profile: Profile, request: RunRequest | None = None) -> PipelinePlan:
        return make_plan(self.graph, profile, request or RunRequest())

    def explain(self, profile: Profile, request: RunRequest | None = None) -> Explanation:
        return self.plan(profile, request).explain()

    def run(self, profile: Profile, request: RunRequest | None = None) -> PipelineRunResult:
        """Raises for a pipeline that cannot be planned. Later failures are in the result."""
        return Run(self.plan(profile, request), self.graph, profile).execute()

    async def arun(self, profile: Profile, request: RunRequest | None = None) -> PipelineRunResult:
        """`run` without blocking the event loop. Cancelling the task cancels the run."""
        import asyncio  # Already loaded by whoever awaits this; others are spared the time.

        run = Run(self.plan(profile, request), self.graph, profile)
        running = asyncio.ensure_future(asyncio.to_thread(run.execute))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            run.cancel()
            await running
            raise
