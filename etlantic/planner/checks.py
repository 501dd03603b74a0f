"""Can this profile run this graph?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from etlantic.diagnostics import Code, Diagnostic, DiagnosticError, did_you_mean, quoted
from etlantic.graph import Node, QualityGate, Sink, Source, Step, WriteMode
from etlantic.planner.implementations import choose
from etlantic.sdk import Profile

_SESSION_BOUND_ENGINES = ("pyspark", "sql")


def placed(found: Diagnostic, node: Node) -> Diagnostic:
    """As a fault of `node`, at its line unless the fault has one of its own."""
    return replace(found, node=node.name, location=found.location or node.location)


def check_node(node: Node, engine: str, profile: Profile) -> Iterator[Diagnostic]:
    try:
        profile.engine_class(engine)
        if node.timeout and isinstance(node, QualityGate | Sink):
            message = f"'{node.name}' may be writing, so it cannot be abandoned at a timeout."
            hint = "Put the limit on a step or source, or on the whole run."
            yield Diagnostic(Code.UNSUPPORTED_OPERATION, message, hint=hint)
        match node:
            case Source() | Sink():
                yield from check_asset(node.asset, profile)
            case Step():
                yield from _check_step(node, engine, profile)
            case QualityGate():
                yield from _check_gate(node, engine, profile)
    except DiagnosticError as error:
        yield from error.diagnostics


def _check_step(step: Step, engine: str, profile: Profile) -> Iterator[Diagnostic]:
    yield from choose(step, engine, profile).faults
    for name in step.resources.values():
        if name not in profile.resources:
            yield Diagnostic(
                Code.UNBOUND_RESOURCE,
                f"Profile '{profile.name}' has no provider for the resource '{name}'.",
                hint=did_you_mean(name, profile.resources) or "Add it to the profile's resources.",
            )
    if step.mode == "process" and (
        engine in _SESSION_BOUND_ENGINES or step.resources or step.on_demand
    ):
        yield Diagnostic(
            Code.UNSUPPORTED_OPERATION,
            f"'{step.name}' cannot run in its own process: a session, connection or other "
            "resource cannot go there with it.",
        )


def _check_gate(gate: QualityGate, engine: str, profile: Profile) -> Iterator[Diagnostic]:
    policies = profile.quality_policies
    if isinstance(gate.policy, str) and gate.policy not in policies:
        yield Diagnostic(
            Code.UNKNOWN_POLICY,
            f"Profile '{profile.name}' has no quality policy '{gate.policy}'.",
            hint=did_you_mean(gate.policy, policies) or f"It has: {quoted(policies)}.",
        )
    policy = policies.get(gate.policy) if isinstance(gate.policy, str) else gate.policy
    if policy and not policy.min_pass_rate <= 1:
        message = f"The policy '{policy.name}' has a min_pass_rate of {policy.min_pass_rate:g}."
        hint = policy.hint or "It is a fraction: write 0.95 for 95%."
        yield Diagnostic(Code.INVALID_ARGUMENT, f"{message} No rows can meet that.", hint=hint)
    known = profile.engine_class(engine).operations
    for rule in gate.rules:
        if unknown := {part.op for part in rule.check.walk()} - known:
            yield Diagnostic(
                Code.UNSUPPORTED_OPERATION,
                f"{engine} cannot evaluate {quoted(sorted(unknown))} in rule '{rule.name}'.",
            )
    if asset := gate.invalid_output:
        yield from (faults := list(check_asset(asset, profile)))
        if not faults and WriteMode.APPEND not in profile.storage(asset).write_modes:
            message = f"Invalid rows cannot be appended to {profile.storage(asset).binding}."
            yield Diagnostic(Code.UNSUPPORTED_WRITE, message)


def check_asset(asset: str, profile: Profile) -> Iterator[Diagnostic]:
    if profile.binds(asset):
        try:
            profile.storage(asset)
        except DiagnosticError as error:
            yield from error.diagnostics
        return
    yield Diagnostic(
        Code.UNBOUND_ASSET,
        f"Profile '{profile.name}' does not bind the asset '{asset}'.",
        hint=did_you_mean(asset, profile.assets) or "Add it to the profile's assets.",
    )
