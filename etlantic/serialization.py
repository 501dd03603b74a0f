"""The one serializer: frozen dataclasses to and from JSON."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cache
from pathlib import PurePath
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeVar, cast
from uuid import UUID

from etlantic.diagnostics import MASK, Code, fault, is_secret_name, limits, redact

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")

_HALF_CHARACTER = re.compile(rb"\\u[dD][89a-fA-F]")
NOT_SERIALIZED: Mapping[str, bool] = MappingProxyType({"exclude": True})
"""Field metadata for a live object, such as a frame or an exception."""


@cache
def _adapter(model: type) -> TypeAdapter[Any]:
    from pydantic import TypeAdapter  # Loading pydantic would double our import time.

    return TypeAdapter(model)


def to_data(value: object) -> dict[str, Any]:
    """`value` as plain JSON types."""
    return cast(dict[str, Any], _adapter(cast(type, type(value))).dump_python(value, mode="json"))


def to_json(value: object, indent: int | None = None) -> str:
    return _adapter(cast(type, type(value))).dump_json(value, indent=indent).decode()


def from_json(model: type[T], text: str | bytes, expected_format: str) -> T:
    """Read a document whose `format` key names its kind and version."""
    try:
        data = limits.parse_json(text, f"This '{expected_format}' document")
        if _HALF_CHARACTER.search(text if isinstance(text, bytes) else text.encode()):
            json.dumps(data, ensure_ascii=False).encode()  # Refuses a half that stands alone.
        found = data.get("format") if isinstance(data, dict) else None
        if found != expected_format:
            raise fault(
                Code.UNREADABLE_DOCUMENT,
                f"Expected a document in format '{expected_format}', found {found!r}.",
                "If a newer release wrote it, upgrade sparkforge-etlantic.",
            )
        return cast(T, _adapter(cast(type, model)).validate_python(data))
    except ValueError as error:
        message = f"This is not a valid '{expected_format}' document: {_first_fault(error)}."
        raise fault(Code.UNREADABLE_DOCUMENT, message) from error


def _first_fault(error: ValueError) -> str:
    from pydantic import ValidationError

    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"


def fingerprint(data: object) -> str:
    """SHA-256 of plain JSON data, the same in every process."""
    canonical = json.dumps(data, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def name_of(value: object) -> str:
    """A function's name, or the name of any other object's class."""
    named: Any = value if hasattr(value, "__qualname__") else type(value)
    return f"{named.__module__}.{named.__qualname__}"


def describe(value: object, key: str = "") -> Any:
    """Any value as JSON data that is the same in every process and holds no secret.

    A live object becomes `<its.Class>`.
    """
    if is_secret_name(key) and value is not None:
        return MASK
    match value:
        case Enum():
            return describe(value.value)
        case None | bool() | int() | float():
            return value
        case str() | date() | time() | timedelta() | Decimal() | PurePath() | UUID():
            return redact(str(value))
        case Mapping():
            return {str(name): describe(each, str(name)) for name, each in value.items()}
        case list() | tuple():
            return [describe(each) for each in value]
        case set() | frozenset():
            return sorted((describe(each) for each in value), key=repr)
    return f"<{name_of(value)}>"
