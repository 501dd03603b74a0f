"""The outbound events in a pipeline's class body."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from etlantic.authoring.assembly import bodies_of, member_of
from etlantic.authoring.wiring import Scope
from etlantic.diagnostics import DiagnosticError
from etlantic.graph import OutboundEvent, OutputRef


def events_of(scope: Scope) -> Iterator[OutboundEvent]:
    """Each with its full name, and that of its node. A subclass replaces or drops one by name."""
    bodies = (body for _, body in bodies_of(scope.assembly))
    names = (name for body in bodies for name in body if isinstance(body[name], OutboundEvent))
    for name in dict.fromkeys(names):
        if isinstance(event := getattr(scope.assembly, name), OutboundEvent):
            try:
                yield replace(event, name=scope.prefix + name, of=_node(scope, event.of, name))
            except DiagnosticError as error:
                scope.faults += (replace(one, location=event.location) for one in error.diagnostics)


def _node(scope: Scope, given: object, event: str) -> str | None:
    if given is None or isinstance(given, str):
        return None if given is None else scope.prefix + given
    member = member_of(given)
    ref = OutputRef(member.name, "result", member) if member else given
    return scope.resolve(ref, f"The of= of '{event}'").node
