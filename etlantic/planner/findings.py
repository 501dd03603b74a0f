"""Advice about a plan that can run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from etlantic.diagnostics import Code, Diagnostic, Severity
from etlantic.graph import Graph, OutputRef, Sink, Source
from etlantic.plan import PlannedNode

_NUMBERS = ("Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine")


def _readers_of(nodes: Sequence[PlannedNode]) -> Counter[OutputRef]:
    return Counter(ref for node in nodes if node.runs for ref in set(node.inputs))


def findings(graph: Graph, nodes: Sequence[PlannedNode]) -> Iterator[Diagnostic]:
    def advice(code: Code, name: str, message: str, hint: str | None = None) -> Diagnostic:
        return Diagnostic(code, message, Severity.INFO, name, hint=hint)

    kept = {OutputRef(node.name, port) for node in nodes for port, _ in node.persisted}
    for node in nodes:
        if node.hand_overs:
            message = f'Node "{node.name}" introduces a cross-backend materialization.'
            yield advice(Code.CROSS_BACKEND, node.name, message)
    for ref, count in sorted(_readers_of(nodes).items(), key=lambda item: str(item[0])):
        owner = graph[graph[ref.node].part_of or ref.node]
        stored = isinstance(graph[ref.node], Sink) or isinstance(owner, Source)
        if count > 1 and not stored and ref not in kept and ref not in graph.persist:
            how_many = _NUMBERS[count - 2] if count - 2 < len(_NUMBERS) else count
            message = f'{how_many} downstream nodes reuse "{owner.name}"; consider persistence.'
            yield advice(Code.REUSED_RESULT, owner.name, message)
