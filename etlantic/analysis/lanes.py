"""Which nodes see only an increment."""

from __future__ import annotations

from etlantic.analysis.ordering import reachable
from etlantic.graph import Graph, Sink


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
