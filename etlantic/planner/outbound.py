"""Which outbound events a run may send, and whether its profile can send them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from etlantic import serialization
from etlantic.diagnostics import Code, Diagnostic, DiagnosticError, did_you_mean
from etlantic.graph import OutboundEvent
from etlantic.plan import PlannedEvent
from etlantic.planner.resolver import Resolver


def check_events(resolver: Resolver) -> Iterator[Diagnostic]:
    profile = resolver.profile
    for event in _possible(resolver):
        if event.to not in profile.webhooks:
            yield Diagnostic(
                Code.UNBOUND_DESTINATION,
                f"Profile '{profile.name}' has no webhook '{event.to}' for '{event.name}'.",
                location=event.location,
                hint=did_you_mean(event.to, profile.webhooks)
                or "Add it to the profile's webhooks, as None if nothing is to be sent.",
            )
        elif webhook := profile.webhooks[event.to]:
            try:
                webhook.check(profile.outbound_policy)
            except DiagnosticError as error:
                yield from (replace(each, location=event.location) for each in error.diagnostics)


def plan_events(resolver: Resolver) -> tuple[PlannedEvent, ...]:
    return tuple(
        PlannedEvent(
            name=event.name,
            on=event.on,
            of=event.of,
            to=event.to,
            payload=event.contract.name,
            fields=tuple((column.name, column.type) for column in event.contract.columns),
            build=serialization.name_of(event.build) if event.build else None,
            required=event.required,
        )
        for event in _possible(resolver)
        if resolver.profile.webhooks[event.to]
    )


def _possible(resolver: Resolver) -> Collection[OutboundEvent]:
    """A run that stores nothing tells nobody anything."""
    if not (resolver.graph.outbound and resolver.request.writes):
        return ()
    running = {None, *(node.name for node in resolver.running)}
    return [event for event in resolver.graph.outbound if event.of in running]
