"""Which nodes see only an increment."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from etlantic.analysis.ordering import reachable
from etlantic.diagnostics import Code, Diagnostic, quoted
from etlantic.graph import Graph, Increment, Node, OutputRef, QualityGate, Sink, Source, Step


def lane(graph: Graph, sink: Sink) -> set[str]:
    """The nodes between a sink's increment and the sink, including the sink.

    A path through another sink does not count: that one passes on its whole asset.
    """
    if sink.increment is None:
        return set()
    origin = sink.increment.of

    def producers(name: str) -> list[str]:
        refs = graph[name].upstream
        return [ref.node for ref in refs if ref != origin and not isinstance(graph[ref.node], Sink)]

    feeding = reachable([sink.name], producers)
    readers = [name for name in feeding if origin in graph[name].upstream]
    return reachable(readers, lambda name: feeding.intersection(graph.consumers[name]))


def check_lanes(graph: Graph) -> Iterator[Diagnostic]:
    for name, sources in _incremental_sources(graph).items():
        if len(sources) > 1:
            yield Diagnostic(
                Code.UNSUPPORTED_INCREMENT,
                f"'{name}' has several incremental sources: {quoted(s.name for s in sources)}.",
                node=name,
                location=graph[name].location,
                hint="Combining two increments would miss pairs of an old and a new row. Load each "
                "into its own asset and combine those, or read all but one whole.",
            )


def with_lanes(graph: Graph) -> Graph:
    """Give each sink the increment of the source that feeds it, and a lane of its own.

    No commit spans two targets, so after a failure two sinks can be at different points. Nodes
    that they share are therefore run once for each, the copies being named `node@sink`.
    """
    if fed := _incremental_sources(graph):
        nodes = (_with_increment(node, fed.get(node.name)) for node in graph.nodes)
        graph = replace(graph, nodes=tuple(nodes))
    taken: set[str] = set()
    changed: dict[str, Node] = {}
    copies: list[Node] = []
    for sink in (node for node in graph.nodes if isinstance(node, Sink)):
        own = lane(graph, sink)
        renamed = {name: f"{name}@{sink.name}" for name in own & taken}
        for name in sorted(own) if renamed else ():
            node = _rewired(graph[name], renamed)
            if name not in renamed:
                changed[name] = node
                continue
            if isinstance(node, QualityGate):
                node = replace(node, invalid_output=None)  # The original stores these rows.
            copies.append(replace(node, name=renamed[name], part_of=sink.part_of or sink.name))
        taken |= own
    if not copies:
        return graph
    return replace(graph, nodes=(*(changed.get(node.name, node) for node in graph.nodes), *copies))


def _incremental_sources(graph: Graph) -> dict[str, list[Source]]:
    """By the name of each sink that they feed."""
    found: dict[str, list[Source]] = {}

    def onward(name: str) -> list[str]:
        return [] if isinstance(graph[name], Sink) else list(graph.consumers[name])

    for source in graph.nodes:
        if isinstance(source, Source) and source.incremental:
            for name in sorted(reachable([source.name], onward)):
                if isinstance(sink := graph[name], Sink) and sink.increment is None:
                    found.setdefault(name, []).append(source)
    return found


def _with_increment(node: Node, sources: list[Source] | None) -> Node:
    if not (sources and sources[0].incremental and isinstance(node, Sink)):
        return node
    return replace(node, increment=Increment(sources[0].result, sources[0].incremental))


def _rewired(node: Node, renamed: Mapping[str, str]) -> Node:
    def moved(ref: OutputRef) -> OutputRef:
        return OutputRef(renamed.get(ref.node, ref.node), ref.port)

    if isinstance(node, Step):
        return replace(node, inputs={name: moved(ref) for name, ref in node.inputs.items()})
    return node if isinstance(node, Source) else replace(node, input=moved(node.input))
