"""Can this profile run this graph?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from etlantic.diagnostics import Code, Diagnostic, did_you_mean, quoted
from etlantic.graph import Graph, Node, QualityGate, Sink, Source, Step, WriteMode
from etlantic.plan import RunRequest
from etlantic.planner.writes import resolve_write
from etlantic.sdk import Profile


def check_profile(graph: Graph, profile: Profile, request: RunRequest) -> Iterator[Diagnostic]:
    for node in graph.nodes:
        for found in _check_node(node, profile, request):
            yield replace(found, node=node.name, location=node.location)


def _check_node(node: Node, profile: Profile, request: RunRequest) -> Iterator[Diagnostic]:
    match node:
        case Source():
            yield from _check_asset(node.asset, profile)
        case Step() if profile.engine not in node.implementations:
            yield Diagnostic(
                Code.NO_IMPLEMENTATION,
                f"'{node.name}' has no implementation for engine '{profile.engine}'.",
                hint=f"It has: {quoted(node.implementations) or 'none'}.",
            )
        case QualityGate():
            yield from _check_gate(node, profile)
        case Sink():
            write = resolve_write(node, request)
            mode = write.intent.mode if write.intent else None
            yield from _check_asset(node.asset, profile, mode, stateful=bool(write.increment))


def _check_gate(gate: QualityGate, profile: Profile) -> Iterator[Diagnostic]:
    policies = profile.quality_policies()
    if isinstance(gate.policy, str) and gate.policy not in policies:
        yield Diagnostic(
            Code.UNKNOWN_POLICY,
            f"Profile '{profile.name}' has no quality policy '{gate.policy}'.",
            hint=did_you_mean(gate.policy, policies) or f"It has: {quoted(policies)}.",
        )
    known = profile.engine_class().operations
    for rule in gate.rules:
        if unknown := {part.op for part in rule.check.walk()} - known:
            yield Diagnostic(
                Code.UNSUPPORTED_OPERATION,
                f"Engine '{profile.engine}' cannot evaluate {quoted(sorted(unknown))} "
                f"in rule '{rule.name}'.",
            )
    if gate.invalid_output:
        yield from _check_asset(gate.invalid_output, profile, WriteMode.APPEND)


def _check_asset(
    asset: str, profile: Profile, mode: WriteMode | None = None, stateful: bool = False
) -> Iterator[Diagnostic]:
    storage = profile.assets.get(asset)
    if storage is None:
        yield Diagnostic(
            Code.UNBOUND_ASSET,
            f"Profile '{profile.name}' does not bind the asset '{asset}'.",
            hint=did_you_mean(asset, profile.assets) or "Add it to the profile's assets.",
        )
    elif mode and mode not in storage.write_modes:
        yield Diagnostic(Code.UNSUPPORTED_WRITE, f"{storage.binding} does not support {mode}.")
    elif stateful and not storage.keeps_state:
        yield Diagnostic(
            Code.UNSUPPORTED_WRITE,
            f"{storage.binding} cannot commit incremental state together with rows.",
            hint="Bind the asset to a store that can, such as a Delta table.",
        )
