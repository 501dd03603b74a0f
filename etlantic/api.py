"""The public way to validate, plan and run a pipeline."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from etlantic.authoring import Assembly, Lowered, lower
from etlantic.authoring.declarations import Upstream
from etlantic.config import load_profile
from etlantic.diagnostics import Code, Diagnostic, DiagnosticError, Phase, Severity, fault
from etlantic.graph import Graph, QualityGate
from etlantic.plan import Explanation, PipelinePlan, RunRequest
from etlantic.results import PipelineRunResult
from etlantic.sdk import Profile
from etlantic.sdk.hooks import Hooks

if TYPE_CHECKING:  # Importing a pipeline loads neither the planner nor the runtime.
    from etlantic.debug import DebugSession


@dataclass(frozen=True, repr=False)
class ValidationReport:
    diagnostics: tuple[Diagnostic, ...]
    """In the order of their phases."""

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

    def __repr__(self) -> str:
        return "\n".join(map(str, self.diagnostics)) or "No faults found."


class _GraphOf:
    def __get__(self, instance: object, owner: type[Pipeline]) -> Graph:
        return owner._lowered().graph


class Pipeline(Assembly):
    """Subclass it, and assign extracts, steps, gates, loads and subpipelines in the class body.

    Each method takes a `Profile` or a profile's name. The class takes the keywords `lifespan`,
    `run_middleware`, `step_middleware` and `callbacks`, as a profile does.
    """

    _given: ClassVar[Graph | None] = None
    _hooks: ClassVar[Hooks] = Hooks()
    graph = _GraphOf()

    def __init_subclass__(cls, **hooks: Any) -> None:
        super().__init_subclass__()
        cls._hooks = cls._hooks.overridden(hooks)

    @classmethod
    def subpipeline(cls, *, assets: Mapping[str, str] | None = None, **inputs: Upstream) -> Self:
        if cls._hooks:
            message = f"{cls.__name__} has hooks, which belong to a whole run and not to a part."
            raise fault(Code.BAD_DECLARATION, message, "Declare them on the outer pipeline.")
        return super().subpipeline(assets=assets, **inputs)

    @staticmethod
    def from_graph(graph: Graph) -> Pipeline:
        """A pipeline of plain nodes, for front ends that build the graph themselves."""
        pipeline: Pipeline = type("Pipeline", (Pipeline,), {"_given": graph})()
        return pipeline

    @classmethod
    def validate(
        cls, profile: Profile | str | None = None, request: RunRequest | None = None
    ) -> ValidationReport:
        """Every fault that can be found without data; without a profile, those that need none."""
        hooked = cls._hooks.within(_resolved(profile)) if profile else None
        return _validate(cls._lowered(), hooked, request)

    @classmethod
    def plan(
        cls, profile: Profile | str = "local", request: RunRequest | None = None
    ) -> PipelinePlan:
        from etlantic.planner import make_plan

        return make_plan(*cls._prepared(profile, request))

    @classmethod
    def explain(
        cls, profile: Profile | str = "local", request: RunRequest | None = None
    ) -> Explanation:
        return cls.plan(profile, request).explain()

    @classmethod
    def run(
        cls, profile: Profile | str = "local", request: RunRequest | None = None
    ) -> PipelineRunResult:
        """Raises for a pipeline that cannot be planned. Later failures are in the result."""
        from etlantic.launch import launch

        return launch(*cls._prepared(profile, request)).execute()

    @classmethod
    async def arun(
        cls, profile: Profile | str = "local", request: RunRequest | None = None
    ) -> PipelineRunResult:
        """`run` without blocking the event loop. Cancelling the task cancels the run."""
        import asyncio  # Already loaded by whoever awaits this; others are spared the time.

        from etlantic.launch import launch

        run = launch(*cls._prepared(profile, request), asyncio.get_running_loop())
        running = asyncio.ensure_future(asyncio.to_thread(run.execute))
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            run.cancel()
            await running
            raise

    @classmethod
    def debug(
        cls, profile: Profile | str = "local", request: RunRequest | None = None
    ) -> DebugSession:
        """Run piece by piece. Nothing is written unless `request` is given and allows it."""
        from etlantic.debug import DebugSession

        graph, profile, _ = cls._prepared(profile, request)
        return DebugSession(graph, profile, request)

    @classmethod
    def _lowered(cls) -> Lowered:
        """Never kept: in a notebook, an implementation may be added or replaced at any time."""
        lowered = lower(cls) if cls._given is None else Lowered(cls._given)
        return Lowered(lowered.graph, (*lowered.diagnostics, *_contract_faults(lowered.graph)))

    @classmethod
    def _prepared(
        cls, profile: Profile | str, request: RunRequest | None
    ) -> tuple[Graph, Profile, RunRequest]:
        lowered, profile = cls._lowered(), cls._hooks.within(_resolved(profile))
        if not ValidationReport(lowered.diagnostics).valid:
            _validate(lowered, profile, request).raise_for_errors()
        return lowered.graph, profile, request or RunRequest()


def _resolved(profile: Profile | str) -> Profile:
    if not isinstance(profile, Profile | str):
        message = f"profile is a {type(profile).__name__}, not a Profile or a profile's name."
        raise fault(Code.INVALID_ARGUMENT, message)
    return load_profile(profile) if isinstance(profile, str) else profile


def _validate(
    lowered: Lowered, profile: Profile | None, request: RunRequest | None
) -> ValidationReport:
    from etlantic.planner import check, check_alone

    graph, request = lowered.graph, request or RunRequest()
    planned = check(graph, profile, request) if profile else check_alone(graph)
    found = [*lowered.diagnostics, *planned]
    order = list(Phase)
    return ValidationReport(tuple(sorted(found, key=lambda one: order.index(one.phase))))


def _contract_faults(graph: Graph) -> Iterator[Diagnostic]:
    gates = (node for node in graph.nodes if isinstance(node, QualityGate))
    contracts = {
        id(contract): contract for gate in gates if (contract := gate.contract_at("result"))
    }
    for contract in contracts.values():
        yield from contract.faults
