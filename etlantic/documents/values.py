"""Parameters, rules and policies as document values, both ways."""

from __future__ import annotations

import dataclasses
import json
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeVar, Union

from pydantic import Field, PydanticUserError, TypeAdapter, ValidationError

from etlantic import serialization
from etlantic.authoring.interface import DeclaredParameter
from etlantic.diagnostics import DiagnosticError
from etlantic.diagnostics.redaction import MASK
from etlantic.documents.odcs_reader import OPTIONS
from etlantic.documents.text import Part
from etlantic.plan import Bound
from etlantic.transform.expr import Expr

T = TypeVar("T")

_HINTS = {"integer": int, "number": float, "string": str, "boolean": bool, "null": None}
_FORMATS = {"date": date, "date-time": datetime, "decimal": Decimal}


def is_storable(name: str, value: object) -> bool:
    """Not a secret, and not a live object."""
    described = serialization.describe(value, name)
    text = json.dumps(described)
    return described == value or not (MASK in text or '"<' in text)


def schema_of(parameter: DeclaredParameter) -> dict[str, Any]:
    """The annotation as JSON Schema. That of a live object is empty."""
    if parameter.hint is Decimal:
        return {"type": "string", "format": "decimal"}
    try:
        return parameter.adapter.json_schema()
    except PydanticUserError:
        return {}


def hint_of(schema: Part) -> Any:
    if schema["enum"] or schema["const"]:
        return Literal[tuple(schema["enum"].optional(list, [schema["const"].value]))]
    if schema["anyOf"]:
        return Union[tuple(map(hint_of, schema["anyOf"]))]  # noqa: UP007 - of any length
    kind = schema["type"].optional(str)
    hint: Any = _FORMATS.get(schema["format"].optional(str)) or _HINTS.get(kind, Any)
    if kind == "array":
        hint = list[hint_of(schema["items"])]  # type: ignore[misc]
    limits = {OPTIONS[name]: part.value for name, part in schema.items() if name in OPTIONS}
    return Annotated[hint, Field(**limits)] if limits else hint


def expression_data(expression: Expr) -> dict[str, Any] | None:
    """None if any part is in an engine's own language."""
    args = list(map(expression_data, expression.args))
    if expression.op == "native" or None in args:
        return None
    value = {} if expression.value is None else {"value": _tagged(expression.value)}
    return {"op": expression.op, **({"args": args} if args else {}), **value}


def expression_of(part: Part) -> Expr:
    part.only(["op", "args", "value"])
    return Expr(part["op"].text, tuple(map(expression_of, part["args"])), _untagged(part["value"]))


def _tagged(value: object) -> object:
    if isinstance(value, tuple):
        return list(map(_tagged, value))
    if value is None or isinstance(value, str | int | float):
        return value
    return serialization.to_data(Bound.of(value))


def _untagged(part: Part) -> object:
    if isinstance(part.value, list):
        return tuple(map(_untagged, part))
    if not isinstance(part.value, dict):
        return part.value
    try:
        return Bound(part["type"].text, part["text"].text).value
    except (ValueError, ArithmeticError, StopIteration) as error:
        raise part.error("is not a value of its type") from error


def record_of(kind: type[T], part: Part) -> T | None:
    """One of the graph's small frozen values, such as a `WriteIntent`."""
    if not part:
        return None
    part.only([field.name for field in dataclasses.fields(kind)])  # type: ignore[arg-type]
    try:
        typed = TypeAdapter(kind).validate_python(part.value)
        # Pydantic goes round the class's own `__init__`, which may have more checks.
        return dataclasses.replace(typed)  # type: ignore[type-var]
    except DiagnosticError as error:
        raise part.error(f"is wrong: {error.diagnostics[0].message.rstrip('.')}") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise part[str(first["loc"][0])].error(f"is wrong: {first['msg']}") from error
