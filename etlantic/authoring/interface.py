"""What a transformation's annotations declare."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, get_args, get_origin

from etlantic.authoring.markers import Role, annotated_names, annotation
from etlantic.diagnostics import (
    Code,
    Diagnostic,
    DiagnosticError,
    SourceLocation,
    fault,
    quoted,
)
from etlantic.graph import Contract, contract_of

if TYPE_CHECKING:
    from pydantic import TypeAdapter

REQUIRED: Any = inspect.Parameter.empty


@dataclass(frozen=True)
class DeclaredParameter:
    name: str
    hint: Any
    default: Any = REQUIRED

    @cached_property
    def adapter(self) -> TypeAdapter[Any]:
        from pydantic import ConfigDict, PydanticUserError, TypeAdapter

        try:
            return TypeAdapter(self.hint)
        except PydanticUserError:  # A class that pydantic does not know: check with isinstance.
            return TypeAdapter(self.hint, config=ConfigDict(arbitrary_types_allowed=True))

    def accept(self, value: object, strict: bool = True) -> object:
        """The value to pass on. Raises `ValueError` for one that the annotation rules out."""
        from pydantic import ValidationError

        try:
            return self.adapter.validate_python(value, strict=strict)
        except ValidationError as error:
            raise ValueError(error.errors()[0]["msg"]) from None


@dataclass
class Interface:
    name: str
    location: SourceLocation | None
    inputs: dict[str, Contract | None] = field(default_factory=dict)
    outputs: dict[str, Contract | None] = field(default_factory=dict)
    """Here and in `inputs`, None is an open contract."""
    parameters: dict[str, DeclaredParameter] = field(default_factory=dict)
    resources: list[str] = field(default_factory=list)
    faults: list[Diagnostic] = field(default_factory=list)
    description: str | None = None

    @property
    def keywords(self) -> list[str]:
        """What an implementation is called with."""
        return [*self.inputs, *self.parameters, *self.resources]

    def check_parameter(self, name: str, value: object) -> object:
        """For an override, which may be text from a command line."""
        if name not in self.parameters:
            raise ValueError(f"its parameters are {quoted(self.parameters) or 'none'}")
        return self.parameters[name].accept(value, strict=False)


def read_interface(cls: type, reserved: set[str], location: SourceLocation | None) -> Interface:
    interface = Interface(cls.__name__, location, description=cls.__doc__)
    for name, owner in annotated_names(cls).items():
        try:
            if name in reserved:
                message = f"{cls.__name__}.{name} hides the method of that name."
                raise fault(Code.BAD_DECLARATION, message, "Give it another name.")
            _declare(interface, name, annotation(owner, name), getattr(cls, name, REQUIRED))
        except DiagnosticError as error:
            interface.faults += (replace(found, location=location) for found in error.diagnostics)
    if not interface.outputs and not interface.faults:
        message, hint = f"{cls.__name__} declares no output.", "Add 'result: Output[...]'."
        interface.faults.append(
            Diagnostic(Code.BAD_DECLARATION, message, location=location, hint=hint)
        )
    return interface


def _declare(interface: Interface, name: str, hint: Any, default: object) -> None:
    if hint is ClassVar or get_origin(hint) is ClassVar:
        return
    inner, *notes = get_args(hint) if get_origin(hint) is Annotated else (hint,)
    role = next((note for note in notes if isinstance(note, Role)), None)
    label = f"{interface.name}.{name}"
    match role:
        case None:
            message = f"{label} is not an Input, Output, Parameter or Resource."
            raise fault(Code.BAD_DECLARATION, message, "For a constant, use ClassVar.")
        case Role.PARAMETER:
            others = [note for note in notes if note is not role]
            kept = Annotated[inner, *others] if others else inner
            interface.parameters[name] = DeclaredParameter(name, kept, default)
        case Role.RESOURCE:
            interface.resources.append(name)
        case _:
            ports = interface.inputs if role is Role.INPUT else interface.outputs
            ports[name] = None  # Even with a faulty contract, the port exists.
            ports[name] = declared_contract(get_args(inner)[0], label)


def declared_contract(declared: object, label: str) -> Contract | None:
    contract = contract_of(declared)
    if contract is None and declared is not Any:
        message = f"The contract of {label} is {getattr(declared, '__name__', declared)}"
        hint = "Name a subclass of Data, or Any for a contract that is open."
        raise fault(Code.BAD_DECLARATION, f"{message}, which is not a Data class.", hint)
    return contract


def signature_faults(
    interface: Interface, keywords: list[str], engine: str, function: Callable[..., Any]
) -> Iterator[Diagnostic]:
    try:
        inspect.signature(function).bind(**dict.fromkeys(keywords))
    except TypeError as error:
        code = getattr(inspect.unwrap(function), "__code__", None)
        yield Diagnostic(
            Code.BAD_SIGNATURE,
            f"The {engine} implementation of {interface.name} cannot be called: {error}.",
            location=SourceLocation(code.co_filename, code.co_firstlineno) if code else None,
            hint=f"It is given the keywords {quoted(keywords) or '(none)'}.",
        )
