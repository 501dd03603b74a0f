"""The one serializer: frozen dataclasses to and from JSON."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeVar, cast

from etlantic.diagnostics import Code, fault

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")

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
        data = json.loads(text)
        found = data.get("format") if isinstance(data, dict) else None
        if found != expected_format:
            raise fault(
                Code.UNREADABLE_DOCUMENT,
                f"Expected a document in format '{expected_format}', found {found!r}.",
                "If a newer release wrote it, upgrade sparkforge-etlantic.",
            )
        return cast(T, _adapter(cast(type, model)).validate_python(data))
    except (ValueError, RecursionError) as error:
        message = f"This is not a valid '{expected_format}' document: {error}"
        raise fault(Code.UNREADABLE_DOCUMENT, message) from error


def fingerprint(data: object) -> str:
    """SHA-256 of plain JSON data, the same in every process."""
    canonical = json.dumps(data, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()
