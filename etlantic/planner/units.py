"""Group the nodes that run into physical units, and order the units."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from etlantic.analysis import stable_order
from etlantic.graph import Graph, Node, QualityGate, Sink, Source, Step, references
from etlantic.plan import DatasetBinding, PlannedNode, Unit, UnitKind

_BARRIER = "sources ready"


def form_units(graph: Graph, nodes: Sequence[PlannedNode], concurrency: int) -> tuple[Unit, ...]:
    planned = {node.name: node for node in nodes if node.runs}
    chains = _chains(graph, planned)
    finished_by = {
        name: _confirm(chain[-1]) if _writes(planned[chain[-1]]) else _compute(chain[0])
        for chain in chains
        for name in chain
    }
    units: list[Unit] = []
    last_writer: dict[DatasetBinding | None, str] = {}
    previous: list[str] = []
    for chain in chains:
        first, last = graph[chain[0]], planned[chain[-1]]
        # With one worker, nothing else could produce an on-demand input while a step waits.
        inputs = references(first) if concurrency == 1 else first.upstream
        after = [finished_by[ref.node] for ref in inputs if ref.node in planned]
        for member in map(planned.__getitem__, chain):
            after += map(_inspect, member.gate.surveys if member.gate else ())
            after += [_inspect(member.narrowed_for)] if member.narrowed_for else []
        in_order = graph.sequential and any(_keeps_order(graph[name]) for name in chain)
        if in_order:
            after, previous = after + previous, [_compute(first.name)]
        if last.write and (last.write.intent or last.write.increment):
            earlier = (last_writer[last.binding],) if last.binding in last_writer else ()
            units.append(Unit(_inspect(last.name), UnitKind.INSPECT, (last.name,), earlier))
            after.append(_inspect(last.name))
        needs = tuple(dict.fromkeys(after))
        units.append(Unit(_compute(first.name), UnitKind.COMPUTE, tuple(chain), needs, in_order))
        if _writes(last):
            last_writer[last.binding] = _confirm(last.name)
            units.append(Unit(_confirm(last.name), UnitKind.CONFIRM, (last.name,), (units[-1].id,)))
    by_id = {unit.id: unit for unit in (units if graph.partial else _with_barrier(planned, units))}
    return tuple(
        by_id[id_] for id_ in stable_order({id_: unit.after for id_, unit in by_id.items()})
    )


def _with_barrier(planned: Mapping[str, PlannedNode], units: list[Unit]) -> list[Unit]:
    """Hold every write back until the sources that wait for no write are read and checked."""
    unhindered = {unit.id for unit in units if unit.kind is UnitKind.INSPECT and not unit.after}
    computing = [unit for unit in units if unit.kind is UnitKind.COMPUTE]
    reading = [
        unit
        for unit in computing
        if planned[unit.nodes[0]].kind == "source" and unhindered.issuperset(unit.after)
    ]
    writing = {unit.id for unit in computing if _writes(planned[unit.nodes[-1]])}
    if len(reading) < 2 or not writing:
        return units
    checked = tuple(name for unit in reading for name in unit.nodes)
    barrier = Unit(_BARRIER, UnitKind.BARRIER, checked, tuple(unit.id for unit in reading))
    held = (
        replace(unit, after=(*unit.after, _BARRIER)) if unit.id in writing else unit
        for unit in units
    )
    return [*held, barrier]


def _chains(graph: Graph, planned: Mapping[str, PlannedNode]) -> list[list[str]]:
    """Runs of nodes in which each gate or sink is the only reader of the node before it."""
    chains: list[list[str]] = []
    chain_of: dict[str, list[str]] = {}
    for name, plan in planned.items():
        node, chain = graph[name], None
        if isinstance(node, QualityGate | Sink) and node.input.node in planned:
            producer, chain = graph[node.input.node], chain_of[node.input.node]
            publishes = _writes(plan) or (plan.gate and plan.gate.sink)
            if isinstance(producer, Sink) or len(graph.consumers[producer.name]) > 1:
                chain = None
            elif publishes and isinstance(graph[chain[0]], Source) and not graph.partial:
                chain = None  # The barrier comes between reading and writing.
        if chain is None:
            chains.append(chain := [])
        chain.append(name)
        chain_of[name] = chain
    return chains


def _inspect(sink: str) -> str:
    return f"inspect {sink}"


def _confirm(sink: str) -> str:
    return f"confirm {sink}"


def _compute(first_node: str) -> str:
    return f"compute {first_node}"


def _writes(node: PlannedNode) -> bool:
    return node.write is not None and node.write.intent is not None


def _keeps_order(node: Node) -> bool:
    return isinstance(node, Step | Sink) or (isinstance(node, Source) and node.in_order)
