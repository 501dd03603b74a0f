"""The annotations that give an attribute its role, and how to read them back."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Mapping
from enum import Enum
from types import SimpleNamespace
from typing import Annotated, Any, TypeAlias, TypeVar, get_type_hints

from etlantic.diagnostics import Code, fault
from etlantic.graph import OutputRef

T = TypeVar("T")


class Role(Enum):
    INPUT = "Input"
    OUTPUT = "Output"
    PARAMETER = "Parameter"
    RESOURCE = "Resource"


class Identity(Enum):
    UNIQUE = "unique"
    KEY = "primary_key"


Input: TypeAlias = Annotated[OutputRef[T], Role.INPUT]
Output: TypeAlias = Annotated[OutputRef[T], Role.OUTPUT]
Parameter: TypeAlias = Annotated[T, Role.PARAMETER]
Resource: TypeAlias = Annotated[T, Role.RESOURCE]
"""A service that the profile provides at run time, under the attribute's name."""

Unique: TypeAlias = Annotated[T, Identity.UNIQUE]
"""A field whose values, other than nulls, never repeat."""
PrimaryKey: TypeAlias = Annotated[T, Identity.KEY]
"""A field that, together with the other such fields, identifies a row."""


def enclosing_names() -> dict[str, Any]:
    """The local names around the class statement being run, which its annotations may use."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_code.co_name in ("__init_subclass__", "__new__"):
        frame = frame.f_back
    return {} if frame.f_locals is frame.f_globals else dict(frame.f_locals)


def annotated_names(cls: type) -> dict[str, type]:
    """Each public annotated name, in order, and the class whose annotation is in force."""
    return {
        name: owner
        for owner in reversed(cls.__mro__)
        for name in inspect.get_annotations(owner)
        if not name.startswith("_")
    }


def annotation(owner: type, name: str) -> Any:
    """One annotation, evaluated if it is text, so that a fault in it spoils no other."""
    holder: Any = SimpleNamespace(__annotations__={name: owner.__annotations__[name]})
    module = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    enclosing: Mapping[str, Any] = vars(owner).get("_enclosing", {})
    try:
        return get_type_hints(holder, module, enclosing, include_extras=True)[name]
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        message = f"The annotation of {owner.__name__}.{name} cannot be read: {error}."
        raise fault(Code.BAD_DECLARATION, message) from error
