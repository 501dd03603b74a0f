"""Run a pipeline piece by piece, keeping results between the pieces."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, Self

from etlantic.diagnostics import Code, DiagnosticError, did_you_mean, fault
from etlantic.graph import Graph, Node, OutputRef, QualityGate, Rule, Step
from etlantic.plan import MaterializationPolicy, PipelinePlan, RunRequest, RunSelection
from etlantic.planner import AtHand, Compiled, compile_graph, downstream, upstream, with_adjuncts
from etlantic.results import PipelineRunResult, RunInterrupted, Status
from etlantic.runtime import Once, Run, Workspace
from etlantic.sdk import Frame, Profile


class DebugSession:
    """Each call is an ordinary run with a selection, told which results are already at hand.

    Nothing is written unless `request` is given and allows it. With `cache=False` a lazy engine's
    results are kept as queries, which costs nothing now and recomputes them when they are read.
    """

    def __init__(
        self,
        graph: Graph,
        profile: Profile,
        request: RunRequest | None = None,
        *,
        cache: bool = True,
    ) -> None:
        self.graph = graph
        self.profile = profile
        self.request = request or RunRequest(materialization=MaterializationPolicy.none())
        self._workspace = Workspace(profile, caches_steps=cache)
        self._fresh: set[str] = set()
        self._stale: set[str] = set()
        self._parameters: dict[str, dict[str, Any]] = {}
        self._replaced: dict[str, Node] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._workspace.outputs.clear()
        self._fresh.clear()
        if problems := list(self._workspace.release()):
            raise fault(Code.CLEANUP_FAILED, f"Cleaning up failed: {problems[0]!r}") from problems[
                0
            ]

    def plan(self, selection: RunSelection | None = None) -> PipelinePlan:
        """What `run` would do now: which nodes it would run, reuse, skip or invalidate."""
        return self._compile(selection or RunSelection.all()).plan

    def run(self, selection: RunSelection | None = None) -> PipelineRunResult:
        return self._execute(self._compile(selection or RunSelection.all()))

    def run_until(self, name: str) -> PipelineRunResult:
        """Run this node, and whatever leads to it that has no result yet."""
        earlier = upstream(self.graph, self._group(name)) - self._fresh
        return self.run(RunSelection.only(name, *sorted(earlier - self._group(name))))

    def rerun(
        self, name: str, invalidate: Literal["downstream", "none"] | None = "downstream"
    ) -> PipelineRunResult:
        """Run this node again on the inputs at hand."""
        if invalidate not in ("downstream", "none", None):
            message = f"invalidate must be 'downstream' or 'none', not {invalidate!r}."
            raise fault(Code.INVALID_ARGUMENT, message)
        return self._execute(self._compile(RunSelection.only(name), invalidate != "downstream"))

    def override(
        self,
        name: str,
        *,
        parameters: Mapping[str, Any] | None = None,
        implementation: Callable[..., Any] | None = None,
        rules: Iterable[Rule] | None = None,
    ) -> None:
        """Change a step or gate for this session only. Its results become out of date."""
        node = self._replaced.get(name) or self._node(name)
        if implementation and isinstance(node, Step):
            node = replace(
                node,
                implementations={node.engine or self.profile.engine: implementation},
                portable=None,
            )
        elif rules is not None and isinstance(node, QualityGate):
            node = replace(node, rules=tuple(rules))
        elif implementation or rules is not None:
            message = (
                f"Only a step has an implementation, and only a gate rules; '{name}' is neither."
            )
            raise fault(Code.INVALID_ARGUMENT, message)
        before = self._replaced, self._parameters
        self._replaced = self._replaced | {name: node}
        if parameters:
            self._parameters = self._parameters | {
                name: {**self._parameters.get(name, {}), **parameters}
            }
        try:
            self._compile(RunSelection.only(name))
        except DiagnosticError:
            self._replaced, self._parameters = before
            raise
        self._outdate(self._group(name))

    def clear_overrides(self, name: str | None = None) -> None:
        for each in [name] if name else list(self._replaced):
            self._outdate(self._group(each))
            self._replaced.pop(each, None)
            self._parameters.pop(each, None)

    def invalidate(self, name: str) -> None:
        """Mark the results of this node, and of all that follows from it, out of date."""
        self._outdate(downstream(self.graph, self._group(name), surely=False))

    def provide(self, ref: OutputRef, frame: Frame) -> None:
        """Use `frame` as this output, as if its node had run."""
        self._node(ref.node)
        self._workspace.outputs[ref] = Once(lambda: frame)
        self._fresh.add(ref.node)
        self._stale.discard(ref.node)

    def output(self, name: str, port: str | None = None) -> Frame:
        """A node's result, as its engine's own frame. A failed gate's `invalid` can be read too."""
        ref = OutputRef(name, port or self._node(name).ports[0])
        if name in self._stale or ref not in self._workspace.outputs:
            why = "is out of date" if name in self._stale else "has not been computed"
            hint = (
                did_you_mean(ref.port, self._node(name).ports)
                if ref.port not in self._node(name).ports
                else None
            )
            raise fault(Code.MISSING_INPUT, f"'{ref}' {why}.", hint or f"Call run_until('{name}').")
        return self._workspace.outputs[ref]()

    def __getitem__(self, name: str) -> Frame:
        return self.output(name)

    def __contains__(self, name: str) -> bool:
        """Whether the node has a result that is up to date."""
        return name in self._fresh

    def _node(self, name: str) -> Node:
        if name not in self.graph.by_name:
            message = f"No node of '{self.graph.name}' is named '{name}'."
            raise fault(Code.UNKNOWN_NODE, message, did_you_mean(name, self.graph.by_name))
        return self.graph[name]

    def _group(self, name: str) -> set[str]:
        return with_adjuncts(self.graph, [self._node(name).name])

    def _outdate(self, names: set[str]) -> None:
        self._stale |= names & self._fresh
        self._fresh -= names

    def _compile(self, selection: RunSelection, keeps_downstream: bool = False) -> Compiled:
        nodes = [self._replaced.get(node.name, node) for node in self.graph.nodes]
        given = self.request.parameter_overrides
        overrides = {
            name: {**given.get(name, {}), **self._parameters.get(name, {})}
            for name in (*given, *self._parameters)
        }
        request = replace(self.request, selection=selection, parameter_overrides=overrides)
        at_hand = AtHand(self._fresh, self._stale, keeps_downstream=keeps_downstream)
        return compile_graph(replace(self.graph, nodes=nodes), self.profile, request, at_hand)

    def _execute(self, compiled: Compiled) -> PipelineRunResult:
        run = Run(compiled.plan, compiled.graph, self.profile, self.request, self._workspace, True)
        try:
            result = run.execute()
        except RunInterrupted as interrupt:
            self._absorb(interrupt.result)
            raise
        self._absorb(result)
        return result

    def _absorb(self, result: PipelineRunResult) -> None:
        for step in result.steps:
            if step.status is Status.INVALIDATED:
                self._outdate({step.name})
            elif step.status.was_included:
                self._stale.discard(step.name)
                (self._fresh.add if step.status is Status.SUCCEEDED else self._fresh.discard)(
                    step.name
                )
