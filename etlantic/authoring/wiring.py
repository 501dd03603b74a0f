"""A pipeline and its subpipelines as one flat set of members, with their references resolved."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from etlantic.authoring.assembly import (
    SEPARATOR,
    Assembly,
    Inclusion,
    Member,
    bodies_of,
    member_of,
    members_of,
    read_annotations,
)
from etlantic.authoring.declarations import Boundary, Extract
from etlantic.authoring.transformation import Use, interface_of
from etlantic.diagnostics import Code, Diagnostic, did_you_mean, fault, quoted
from etlantic.graph import OutputRef, QualityGate


@dataclass
class Scope:
    """One use of one pipeline class."""

    assembly: type[Assembly]
    prefix: str = ""
    inclusion: Inclusion | None = None
    parent: Scope | None = None
    faults: list[Diagnostic] = field(default_factory=list)
    """Shared by all the scopes of a pipeline."""

    @cached_property
    def members(self) -> dict[str, Member]:
        return members_of(self.assembly)

    def walk(self) -> Iterator[tuple[Scope, Member]]:
        self.faults += read_annotations(self.assembly)
        for name, member in self.members.items():
            yield self, member
            if isinstance(member, Inclusion):
                prefix = f"{self.prefix}{name}{SEPARATOR}"
                yield from Scope(member.assembly, prefix, member, self, self.faults).walk()

    def asset(self, name: str) -> str:
        if self.inclusion is None or self.parent is None:
            return name
        return self.parent.asset(self.inclusion.assets.get(name, name))

    def stand_in(self, extract: Extract) -> tuple[Scope, object] | None:
        """What the including pipeline gives in place of this extract, if anything."""
        if self.parent and self.inclusion and extract.name in self.inclusion.inputs:
            return self.parent, self.inclusion.inputs[extract.name]
        return None

    def resolve(self, given: object, label: str) -> OutputRef:
        """The output that `given` stands for, by its full name. It need not exist."""
        ref = given if isinstance(given, OutputRef) else _only_output(given, label)
        name = ref.node or self._originals.get(ref.producer)
        if name is None or (ref.producer is not None and not self._declares(name, ref.producer)):
            raise fault(
                Code.BAD_DECLARATION,
                f"{label} comes from a declaration that is not a member of "
                f"{self.assembly.__name__}.",
                "Assign that declaration a name in the class body.",
            )
        return OutputRef(self.prefix + name, ref.port)

    def _declares(self, name: str, producer: Member) -> bool:
        """Another pipeline's member must not pass for ours just because it has the same name."""
        if SEPARATOR in name:
            return name.partition(SEPARATOR)[0] in self.members
        return (name, producer.location) in self._declared

    @cached_property
    def _originals(self) -> dict[Member, str]:
        bodies = bodies_of(self.assembly)
        return {member: name for _, body in bodies for member, name in body.originals.items()}

    @cached_property
    def _declared(self) -> set[object]:
        return {(name, member.location) for member, name in self._originals.items()}


def _only_output(given: object, label: str) -> OutputRef:
    member = member_of(given)
    if isinstance(member, Boundary | QualityGate):
        return member.result
    if isinstance(member, Use):
        first, *others = interface_of(member.transformation).outputs or ["result"]
        if not others:
            return OutputRef(member.name, first, member)
        message = f"{label} is a step with several outputs."
        raise fault(Code.BAD_DECLARATION, message, f"Pick one of {quoted([first, *others])}.")
    message = f"{label} is a {type(given).__name__}, not the output of an extract or step."
    hint = "Pass one such as raw.result, or OutputRef('name') for a member declared later."
    raise fault(Code.BAD_DECLARATION, message, hint)


def inclusion_faults(inclusion: Inclusion) -> Iterator[Diagnostic]:
    inner = Scope(inclusion.assembly)
    extracts = [name for name, one in inner.members.items() if isinstance(one, Extract)]
    assets = [scope.asset(asset) for scope, member in inner.walk() for asset in _assets_of(member)]
    for kind, given, known in [
        ("extract", inclusion.inputs, extracts),
        ("asset", inclusion.assets, assets),
    ]:
        for name in given.keys() - set(known):
            yield Diagnostic(
                Code.UNKNOWN_PORT,
                f"The subpipeline {inclusion.assembly.__name__} has no {kind} '{name}'.",
                hint=did_you_mean(name, known) or f"It has {quoted(known) or 'none'}.",
            )


def _assets_of(member: Member) -> Iterator[str]:
    if isinstance(member, Boundary):
        yield member.asset
    quality = getattr(member, "quality", member)
    for gate in quality.values() if isinstance(quality, dict) else [quality]:
        if isinstance(gate, QualityGate) and gate.invalid_output:
            yield gate.invalid_output
