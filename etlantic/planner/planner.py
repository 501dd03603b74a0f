"""The planner's passes, in order: check, apply the request, resolve each node, form units."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from etlantic.analysis import check_lanes, check_structure, with_lanes
from etlantic.diagnostics import Diagnostic, DiagnosticError, Severity, limits
from etlantic.graph import Graph, Step
from etlantic.plan import PipelinePlan, RunRequest
from etlantic.planner.checks import check_node, placed
from etlantic.planner.findings import findings
from etlantic.planner.implementations import program_of, with_regions
from etlantic.planner.outbound import check_events, plan_events
from etlantic.planner.parameters import with_overrides
from etlantic.planner.replay import Replay
from etlantic.planner.resolver import Resolver
from etlantic.planner.selection import AtHand, check_selection
from etlantic.planner.units import form_units
from etlantic.sdk import Profile

_NOTHING = AtHand()


@dataclass(frozen=True)
class Compiled:
    plan: PipelinePlan
    graph: Graph
    """The native code and values that the plan names, with the request applied."""


def check(graph: Graph, profile: Profile, request: RunRequest) -> tuple[Diagnostic, ...]:
    """Every fault that can be found without data."""
    return tuple(_prepare(graph, profile, request, _NOTHING)[1])


def check_alone(graph: Graph) -> Iterator[Diagnostic]:
    """The faults that no profile could mend."""
    yield from check_structure(graph)
    for step in graph.nodes:
        if isinstance(step, Step) and step.portable:
            try:
                program_of(step.portable, step)
            except DiagnosticError as error:
                yield from (placed(found, step) for found in error.diagnostics)


def make_plan(graph: Graph, profile: Profile, request: RunRequest) -> PipelinePlan:
    return compile_graph(graph, profile, request).plan


def compile_graph(
    graph: Graph, profile: Profile, request: RunRequest, at_hand: AtHand = _NOTHING
) -> Compiled:
    resolver, found = _prepare(graph, profile, request, at_hand)
    faults = [each for each in found if each.severity is Severity.ERROR]
    if faults or resolver is None:
        raise DiagnosticError(*faults)
    graph = resolver.graph
    nodes = with_regions([resolver.resolve(node) for node in resolver.order])
    plan = PipelinePlan(
        pipeline=graph.name,
        profile=profile.name,
        scope=profile.scope,
        intent=request.intent,
        writes=request.writes,
        nodes=nodes,
        units=form_units(graph, nodes, profile.concurrency),
        fallbacks=tuple(node.fallback for node in nodes if node.fallback),
        findings=(*(replace(each, location=None) for each in found), *findings(graph, nodes)),
        outbound=plan_events(resolver),
    )
    return Compiled(plan, graph)


def _prepare(
    graph: Graph, profile: Profile, request: RunRequest, at_hand: AtHand
) -> tuple[Resolver | None, list[Diagnostic]]:
    try:
        profile.plugin_trust.check()
    except DiagnosticError as error:  # Without plugins, only the graph itself can be checked.
        return None, [*check_structure(graph), *error.diagnostics]
    if len(graph.nodes) > limits.GRAPH_NODES.most:
        return None, [limits.GRAPH_NODES.finding(f"The pipeline '{graph.name}'")]
    if found := [*check_structure(graph)] or [
        *check_selection(graph, request.selection),
        *check_lanes(graph),
    ]:
        # Nothing can be resolved, but each node's own faults are worth reporting with these.
        return None, found + [
            placed(each, node)
            for node in graph.nodes
            for each in check_node(node, node.engine or profile.engine, profile)
        ]
    try:
        replay = Replay.of(request.replay, with_lanes(graph), profile) if request.replay else None
    except DiagnosticError as error:
        return None, list(error.diagnostics)
    recorded = (
        {name: each for name, each in replay.parameters.items() if "@" not in name}
        if replay
        else {}
    )
    for overrides in (recorded, request.parameter_overrides):
        graph, faults = with_overrides(graph, overrides)
        found += faults
    resolver = Resolver(with_lanes(graph), profile, request, replay, at_hand)
    found += (*resolver.faults(), *check_events(resolver))
    if profile.strict:
        found = [
            replace(each, severity=Severity.ERROR) if each.severity is Severity.WARNING else each
            for each in found
        ]
    return resolver, found
