"""Choose between a step's portable definition and its native implementation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from etlantic.diagnostics import Code, Diagnostic, DiagnosticError, Severity, quoted
from etlantic.graph import Step
from etlantic.plan import PlannedNode, PlannedPortable
from etlantic.sdk import Profile

if TYPE_CHECKING:
    from etlantic.transform.definition import Portable
    from etlantic.transform.program import Program

_NO_FALLBACK = "The profile's portable_transform_policy is 'require', which forbids native code."


@dataclass(frozen=True)
class Choice:
    portable: PlannedPortable | None = None
    """None for native code."""
    fallback: str | None = None
    faults: tuple[Diagnostic, ...] = ()


def choose(step: Step, engine: str, profile: Profile) -> Choice:
    policy, has_native = profile.portable_transform_policy, engine in step.implementations
    if step.portable is None:
        return Choice(faults=tuple(_lacking(step, engine, policy)))
    if policy == "native" and has_native:
        return Choice()
    try:
        planned = _compiled(step.portable, step, engine, profile)
    except DiagnosticError as error:
        return Choice(faults=error.diagnostics)
    if isinstance(planned, PlannedPortable):
        why = f"'{step.name}' runs portably, as it has no implementation for {engine}."
        warnings = _unaccepted(step.portable, step) if planned.nondeterminism else ()
        return Choice(planned, why if policy == "native" else None, tuple(warnings))
    if has_native and policy == "prefer":
        return Choice(fallback=f"'{step.name}' runs its native implementation. {planned.message}")
    return Choice(faults=(replace(planned, hint=_NO_FALLBACK) if has_native else planned,))


def _unaccepted(definition: Portable, step: Step) -> Iterator[Diagnostic]:
    program = definition.program(values=step.parameters)
    hint = "Sort first, or accept this with .portable(nondeterministic=True)."
    for choice in () if program.accepts_nondeterminism else program.free_choices:
        message = f"'{step.name}' can give other rows on another run: {choice}."
        where = definition.location
        yield Diagnostic(Code.NONDETERMINISTIC, message, Severity.WARNING, None, where, hint)


def _lacking(step: Step, engine: str, policy: str) -> list[Diagnostic]:
    if policy == "require":
        message = f"'{step.name}' has no portable definition."
        return [Diagnostic(Code.NO_IMPLEMENTATION, message, hint=_NO_FALLBACK)]
    if engine in step.implementations:
        return []
    others = quoted(step.implementations)
    message = f"'{step.name}' has no implementation for engine '{engine}'."
    hint = f"Add one, or give the step one of these as its engine: {others}." if others else None
    return [Diagnostic(Code.NO_IMPLEMENTATION, message, hint=hint)]


def program_of(definition: Portable, step: Step) -> Program | None:
    """Raises for a faulty definition. None if its inputs are known only at run time."""
    definition.check_signature()
    return definition.program(values=step.parameters) if definition.is_closed else None


def _compiled(
    definition: Portable, step: Step, engine: str, profile: Profile
) -> PlannedPortable | Diagnostic:
    """Raises for a faulty definition. One that this engine cannot run gives the reason."""
    from etlantic.transform.lowering import requirements, unsupported

    program = program_of(definition, step)
    supported = profile.engine_class(engine).capabilities(profile.options_of(engine))
    if supported is None:
        message = f"The {engine} engine has no portable compiler for this profile."
        return Diagnostic(Code.UNSUPPORTED_OPERATION, message)
    planned = PlannedPortable(
        supported.name, lazy=supported.lazy, compiler_fingerprint=supported.fingerprint
    )
    if program is None:
        return planned
    from etlantic.transform.dtcs.writer import fingerprint

    needed = requirements(program, supported, step.parameters)
    return unsupported(needed, supported) or replace(
        planned,
        fingerprint=fingerprint(program),
        profiles=program.profiles,
        operations=tuple(sorted(needed)),
        nondeterminism=program.nondeterminism,
    )


def with_regions(nodes: Sequence[PlannedNode]) -> tuple[PlannedNode, ...]:
    """Tell each portable step which others form one lazy query with it."""
    regions: dict[str, set[str]] = {}
    feeding: dict[str, set[str]] = {}
    for node in nodes:
        steps = {name for ref in node.inputs for name in feeding.get(ref.node, ())}
        steps = set() if node.hand_overs else steps
        if node.portable and node.portable.lazy:
            region = {node.name}.union(*(regions[name] for name in steps))
            regions |= dict.fromkeys(region, region)
            steps = {node.name}
        elif node.kind != "gate":
            continue
        feeding[node.name] = set() if node.persisted or node.timeout else steps
    members: dict[int, list[str]] = {}
    for node in (node for node in nodes if node.name in regions):
        members.setdefault(id(regions[node.name]), []).append(node.name)
    ordered = {name: names for names in map(tuple, members.values()) for name in names}
    return tuple(_in_region(node, ordered.get(node.name, ())) for node in nodes)


def _in_region(node: PlannedNode, names: tuple[str, ...]) -> PlannedNode:
    if not node.portable or len(names) < 2:
        return node
    return replace(node, portable=replace(node.portable, region=names))
