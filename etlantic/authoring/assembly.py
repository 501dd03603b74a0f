"""A class body as a set of named declarations."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias, cast, get_args, get_origin

from etlantic.authoring.declarations import Boundary, Declaration, Upstream
from etlantic.authoring.markers import annotation, enclosing_names
from etlantic.authoring.transformation import Transformation
from etlantic.diagnostics import (
    Code,
    Diagnostic,
    DiagnosticError,
    SourceLocation,
    caller_location,
    fault,
)
from etlantic.graph import QualityGate

Member: TypeAlias = Declaration | QualityGate
SEPARATOR = "/"
"""Joins a subpipeline's name to those of its members."""


class Inclusion(Declaration):
    """One pipeline's members, placed inside another."""

    assembly: type[Assembly]
    inputs: Mapping[str, Upstream]
    assets: Mapping[str, str]


def member_of(value: object) -> Member | None:
    """The declaration behind something that a user wrote."""
    if isinstance(value, Transformation):
        return value._use
    if isinstance(type(value), _AssemblyType):
        return cast("Assembly", value)._inclusion
    return value if isinstance(value, Declaration | QualityGate) else None


def _named(value: Any, name: str) -> object:
    if isinstance(value, Transformation):
        return type(value)(value._use.named(name))
    if isinstance(value, Assembly) and value._inclusion:
        return value._including(value._inclusion.named(name))
    return replace(value, name=name) if isinstance(value, QualityGate) else value.named(name)


class Body(dict[str, Any]):
    """Names each declaration as it is assigned, so that later lines refer to it by that name."""

    def __init__(self) -> None:
        self.members: dict[str, Member] = {}
        self.originals: dict[Member, str] = {}
        """Each member as it was before it had its name."""
        self.faults: list[Diagnostic] = []

    def __setitem__(self, name: str, value: object) -> None:
        member = member_of(value)
        if member is None or self.members.get(member.name) is member:
            super().__setitem__(name, value)  # Not a declaration, or a second name for one.
            return
        if name in self.members:
            message = f"'{name}' is assigned twice, so the first would be lost."
            self.faults.append(
                Diagnostic(Code.DUPLICATE_NODE, message, node=name, location=member.location)
            )
        super().__setitem__(name, named := _named(value, name))
        self.members[name] = member_of(named) or member
        self.originals[member] = name


class _AssemblyType(type):
    @classmethod
    def __prepare__(cls, name: str, bases: tuple[type, ...], /, **options: Any) -> Body:
        return Body()

    def __new__(
        cls, name: str, bases: tuple[type, ...], given: dict[str, Any], **options: Any
    ) -> _AssemblyType:
        body = given if isinstance(given, Body) else Body()
        for key, value in () if body is given else given.items():  # From a call of type().
            body[key] = value
        for key in body.members:
            if any(hasattr(base, key) and not member_of(getattr(base, key)) for base in bases):
                message = f"A member of {name} cannot be named '{key}': every pipeline has that."
                raise fault(Code.BAD_DECLARATION, message, "Give it another name.")
        private = {"_body": body, "_enclosing": enclosing_names(), "_location": caller_location()}
        return super().__new__(cls, name, bases, {**body, **private}, **options)


class Assembly(metaclass=_AssemblyType):
    _body: ClassVar[Body]
    _location: ClassVar[SourceLocation | None]
    _inclusion: Inclusion | None = None

    @classmethod
    def subpipeline(cls, *, assets: Mapping[str, str] | None = None, **inputs: Upstream) -> Self:
        """This pipeline as a part of another, which may read any of its members.

        Each of `inputs` takes the place of the `Extract` of that name. The other extracts and the
        loads use their own assets, or those that `assets` puts in their place.
        """
        inclusion = Inclusion()
        inclusion.assembly, inclusion.inputs, inclusion.assets = cls, inputs, assets or {}
        return cls._including(inclusion)

    @classmethod
    def _including(cls, inclusion: Inclusion) -> Self:
        view = object.__new__(cls)
        view._inclusion = inclusion
        for name in members_of(cls) if inclusion.name else ():
            inner = _named(getattr(cls, name), f"{inclusion.name}{SEPARATOR}{name}")
            # A policy that is set through this view must not reach other uses of the pipeline.
            vars(member_of(inner))["persisted"] = _Forwarding(inclusion, name)
            setattr(view, name, inner)
        return view

    if not TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            found = super().__getattribute__(name)
            inclusion = vars(self).get("_inclusion") if name[0] != "_" else None
            if inclusion and not inclusion.name and member_of(found):
                message = f"Assign this use of {type(self).__name__} a name before reading it."
                raise fault(Code.BAD_DECLARATION, message, "Do so in the pipeline's class body.")
            return found


class _Forwarding(dict[str, Any]):
    """Files a member's persistence policies under its subpipeline, as 'member.port'."""

    def __init__(self, inclusion: Inclusion, member: str) -> None:
        self._inclusion, self._member = inclusion, member

    def __setitem__(self, port: str, policy: Any) -> None:
        self._inclusion.persisted[f"{self._member}.{port}"] = policy


def bodies_of(cls: type[Assembly]) -> list[tuple[type, Body]]:
    """From the furthest base class to `cls` itself."""
    return [(one, one._body) for one in reversed(cls.__mro__) if issubclass(one, Assembly)]


def members_of(cls: type[Assembly]) -> dict[str, Member]:
    """A subclass replaces a member by using its name, and drops one by setting it to None."""
    members = {name: one for _, body in bodies_of(cls) for name, one in body.members.items()}
    return {name: one for name, one in members.items() if member_of(getattr(cls, name)) is one}


def read_annotations(cls: type[Assembly]) -> list[Diagnostic]:
    """Give each extract and load the contract in its annotation, and return the faults."""
    faults = []
    for owner, body in bodies_of(cls):
        faults += body.faults
        for name in vars(owner).get("__annotations__", ()):
            member = body.members.get(name)
            try:
                if isinstance(member, Boundary):
                    hint = annotation(owner, name)
                    member.annotated = get_args(hint)[0] if get_origin(hint) else None
            except DiagnosticError as error:
                location = member.location if member else None
                faults += (replace(one, node=name, location=location) for one in error.diagnostics)
    return faults
