"""Group nodes into physical units, and order the units."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from etlantic.analysis import stable_order
from etlantic.graph import Graph, Node, QualityGate, Sink, Source, Step, references
from etlantic.plan import DatasetBinding, PlannedNode, Unit, UnitKind


def inspect_id(sink: str) -> str:
    return f"inspect {sink}"


def confirm_id(sink: str) -> str:
    return f"confirm {sink}"


def compute_id(first_node: str) -> str:
    return f"compute {first_node}"


def fused_sink(graph: Graph, gate: QualityGate) -> Sink | None:
    """The sink that publishes a gate's rows, when nothing else reads the gate."""
    consumers = graph.consumers[gate.name]
    only = graph[consumers[0]] if len(consumers) == 1 else None
    return only if isinstance(only, Sink) and only.input == gate.result else None


def form_units(graph: Graph, nodes: Sequence[PlannedNode], concurrency: int) -> tuple[Unit, ...]:
    planned = {node.name: node for node in nodes}
    chains = _chains(graph, nodes)
    finished_by = {
        name: confirm_id(chain[-1]) if _writes(planned[chain[-1]]) else compute_id(chain[0])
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
        after = [finished_by[ref.node] for ref in inputs]
        for name in chain:
            if gate := planned[name].gate:
                after += map(inspect_id, gate.surveys)
            if sink := planned[name].narrowed_for:
                after.append(inspect_id(sink))
        in_order = graph.sequential and any(_keeps_order(graph[name]) for name in chain)
        if in_order:
            after, previous = after + previous, [compute_id(first.name)]
        if _writes(last):
            earlier = (last_writer[last.binding],) if last.binding in last_writer else ()
            units.append(Unit(inspect_id(last.name), UnitKind.INSPECT, (last.name,), earlier))
            after.append(inspect_id(last.name))
            last_writer[last.binding] = confirm_id(last.name)
        needs = tuple(dict.fromkeys(after))
        units.append(Unit(compute_id(first.name), UnitKind.COMPUTE, tuple(chain), needs, in_order))
        if _writes(last):
            units.append(
                Unit(confirm_id(last.name), UnitKind.CONFIRM, (last.name,), (units[-1].id,))
            )
    by_id = {unit.id: unit for unit in units}
    return tuple(by_id[id_] for id_ in stable_order({unit.id: unit.after for unit in units}))


def _chains(graph: Graph, nodes: Sequence[PlannedNode]) -> list[list[str]]:
    """Runs of nodes in which each gate or sink is the only reader of the node before it."""
    chains: list[list[str]] = []
    chain_of: dict[str, list[str]] = {}
    for name in (node.name for node in nodes):
        node = graph[name]
        if isinstance(node, QualityGate | Sink) and _continues(graph, graph[node.input.node]):
            chain = chain_of[node.input.node]
        else:
            chains.append(chain := [])
        chain.append(name)
        chain_of[name] = chain
    return chains


def _continues(graph: Graph, producer: Node) -> bool:
    return not isinstance(producer, Sink) and len(graph.consumers[producer.name]) == 1


def _writes(node: PlannedNode) -> bool:
    return node.write is not None and node.write.intent is not None


def _keeps_order(node: Node) -> bool:
    return isinstance(node, Step | Sink) or (isinstance(node, Source) and node.in_order)


def first_writers(nodes: Mapping[str, DatasetBinding]) -> set[str]:
    """Of sinks in run order, those that no earlier sink shares a target with."""
    return set({binding: name for name, binding in reversed(list(nodes.items()))}.values())
