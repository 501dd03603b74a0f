"""Is the graph well formed?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from etlantic.analysis.ordering import Cycle, stable_order
from etlantic.analysis.outbound import check_outbound
from etlantic.diagnostics import Code, Diagnostic, did_you_mean, quoted
from etlantic.graph import Graph, Node, OutputRef, QualityGate, Sink, references


def execution_order(graph: Graph) -> list[str]:
    known = graph.by_name
    return stable_order(
        {
            node.name: [ref.node for ref in references(node) if ref.node in known]
            for node in graph.nodes
        }
    )


def check_structure(graph: Graph) -> Iterator[Diagnostic]:
    """Repeated names, dangling edges, cycles, and events that cannot be sent."""
    for node in graph.nodes:
        if graph[node.name] is not node:
            message = f"Two nodes are named '{node.name}'."
            yield Diagnostic(Code.DUPLICATE_NODE, message, node=node.name, location=node.location)
        increment = (node.increment.of,) if isinstance(node, Sink) and node.increment else ()
        for ref in (*references(node), *increment):
            yield from _check_edge(graph, node, ref)
    yield from check_outbound(graph)
    try:
        execution_order(graph)
    except Cycle as cycle:
        path = list(dict.fromkeys(graph[name].part_of or name for name in cycle.path))
        (found,) = Cycle([*path, path[0]]).diagnostics
        yield replace(found, location=graph[cycle.path[0]].location)


def _check_edge(graph: Graph, node: Node, ref: OutputRef) -> Iterator[Diagnostic]:
    if not ref.node:
        message = f"Nothing is connected to the input of '{node.name}'."
        hint: str | None = "A gate takes input=, or is itself given to a member as quality=."
        hint = hint if isinstance(node, QualityGate) else None
        yield Diagnostic(
            Code.MISSING_INPUT, message, node=node.name, location=node.location, hint=hint
        )
        return
    if ref.node not in graph.by_name:
        code, message = Code.UNKNOWN_NODE, f"there is no node named '{ref.node}'"
        hint = did_you_mean(ref.node, graph.by_name)
    elif ref.port not in (ports := graph[ref.node].ports):
        code, message = Code.UNKNOWN_PORT, f"its outputs are {quoted(ports)}"
        hint = did_you_mean(ref.port, ports)
    else:
        return
    message = f"'{node.name}' reads '{ref}', but {message}."
    yield Diagnostic(code, message, node=node.name, location=node.location, hint=hint)
