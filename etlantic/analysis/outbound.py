"""Can each outbound event happen, and its payload be made?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from etlantic.diagnostics import Code, Diagnostic, did_you_mean
from etlantic.graph import FACTS, Graph, OutboundEvent, Sink


def check_outbound(graph: Graph) -> Iterator[Diagnostic]:
    names = [event.name for event in graph.outbound]
    for event in graph.outbound:
        if not event.name or names.count(event.name) > 1:
            message = f"An outbound event needs a name of its own, and has '{event.name}'."
            yield Diagnostic(Code.BAD_DECLARATION, message, location=event.location)
        yield from (replace(found, location=event.location) for found in _faults(graph, event))


def _faults(graph: Graph, event: OutboundEvent) -> Iterator[Diagnostic]:
    subject = f"The outbound event '{event.name}'"
    if event.of is not None and event.of not in graph.by_name:
        message = f"{subject} is about '{event.of}', but there is no such node."
        yield Diagnostic(
            Code.UNKNOWN_NODE, message, hint=did_you_mean(str(event.of), graph.by_name)
        )
    elif event.on == "artifact.materialized" and not isinstance(graph[event.of], Sink):
        yield Diagnostic(Code.INCOMPATIBLE, f"{subject} waits for '{event.of}', which is no load.")
    if event.build is None:
        contract = replace(event.contract, extra="ignore")
        for found in contract.mismatches(FACTS[event.on], f"The occasion '{event.on}'"):
            hint = f"{found.hint or ''} Give '{event.name}' a build= function for anything else."
            yield replace(found, code=Code.INCOMPATIBLE, hint=hint.lstrip())
