"""The planner's passes, in order: check, resolve each node, form units."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from etlantic.analysis import check_structure, execution_order, lane
from etlantic.diagnostics import Diagnostic, DiagnosticError
from etlantic.graph import Graph, Node, QualityGate, Sink, Source, Step, WriteMode
from etlantic.plan import (
    PipelinePlan,
    PlannedGate,
    PlannedNode,
    PlannedWrite,
    RunIntent,
    RunRequest,
)
from etlantic.planner.checks import check_profile
from etlantic.planner.units import first_writers, form_units, fused_sink
from etlantic.planner.writes import resolve_write
from etlantic.sdk import Profile


def check(graph: Graph, profile: Profile, request: RunRequest) -> tuple[Diagnostic, ...]:
    """Every fault that can be found without data."""
    return (*check_structure(graph), *check_profile(graph, profile, request))


def make_plan(graph: Graph, profile: Profile, request: RunRequest) -> PipelinePlan:
    if faults := check(graph, profile, request):
        raise DiagnosticError(*faults)
    resolver = _Resolver(graph, profile, request)
    nodes = tuple(resolver.resolve(node) for node in resolver.order)
    return PipelinePlan(
        pipeline=graph.name,
        profile=profile.name,
        intent=request.intent,
        nodes=nodes,
        units=form_units(graph, nodes, profile.concurrency),
    )


class _Resolver:
    def __init__(self, graph: Graph, profile: Profile, request: RunRequest) -> None:
        self.graph = graph
        self.profile = profile
        self.request = request
        self.order = [graph[name] for name in execution_order(graph)]

    def resolve(self, node: Node) -> PlannedNode:
        assets, engine = self.profile.assets, self.profile.engine
        base = PlannedNode(
            node.name,
            "step",
            engine,
            node.upstream,
            tuple(sorted(node.tags)),
            narrowed_for=self._narrowed.get(node.name),
        )
        match node:
            case Source():
                return replace(base, kind="source", binding=assets[node.asset].binding)
            case Step():
                return replace(base, implementation=_reference(node.implementations[engine]))
            case QualityGate():
                return replace(base, kind="gate", gate=self._gate(node))
            case Sink():
                binding = assets[node.asset].binding
                return replace(base, kind="sink", binding=binding, write=self._write(node))

    def _write(self, sink: Sink) -> PlannedWrite:
        return resolve_write(sink, self.request, consumed=bool(self.graph.consumers[sink.name]))

    def _gate(self, gate: QualityGate) -> PlannedGate:
        policy = gate.policy
        quarantines = gate.invalid_output and self.request.intent is not RunIntent.VALIDATE
        sink = fused_sink(self.graph, gate)
        write = self._write(sink) if sink else None
        intent = write.intent if write else None
        return PlannedGate(
            rules=tuple(rule.name for rule in gate.rules),
            policy=self.profile.quality_policies()[policy] if isinstance(policy, str) else policy,
            action=gate.on_failure,
            columns=gate.columns if gate.only_columns else None,
            quarantine=self.profile.assets[gate.invalid_output].binding
            if gate.invalid_output and quarantines
            else None,
            sink=sink.name if sink and intent else None,
            # An append must know that it has rows, and a watermark its highest value, beforehand.
            may_assert=bool(
                write and intent and intent.mode is WriteMode.REPLACE and not write.increment
            ),
            surveys=tuple(self._surveys.get(gate.name, ())),
        )

    @cached_property
    def _narrowed(self) -> dict[str, str]:
        """Node that reads an increment, to the sink that the increment is for."""
        return {
            name: sink.name
            for sink in self.order
            if isinstance(sink, Sink) and (increment := self._write(sink).increment)
            for name in lane(self.graph, sink)
            if increment.of in self.graph[name].upstream
        }

    @cached_property
    def _surveys(self) -> dict[str, list[str]]:
        """Gate to the sinks that take increments of it and whose state is known from the start."""
        sinks = [node for node in self.order if isinstance(node, Sink)]
        first = first_writers(
            {sink.name: self.profile.assets[sink.asset].binding for sink in sinks}
        )
        surveys: dict[str, list[str]] = {}
        for sink in sinks:
            increment = self._write(sink).increment
            if increment and increment.of.port == "result" and sink.name in first:
                surveys.setdefault(increment.of.node, []).append(sink.name)
        return surveys


def _reference(function: object) -> str:
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}.{getattr(named, '__qualname__', '')}"
