"""Delta schemas, as the JSON that the log holds."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from etlantic.sdk import Schema

DeltaType: TypeAlias = Any

_SPELLING = {"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint"}
_SAIL_METADATA = "SPARK::metadata::json"


def columns(struct: DeltaType) -> Schema:
    return {field["name"]: _spell(field["type"]) for field in struct["fields"]}


def stored(table: Any) -> DeltaType:
    return json.loads(table.schema().to_json())


def of(table: Any) -> Schema:
    return columns(stored(table))


def floats(schema: Schema) -> list[str]:
    return [name for name, type_ in schema.items() if type_ in ("float", "double")]


def _spell(type_: DeltaType) -> str:
    match type_:
        case str():
            return _SPELLING.get(type_, type_)
        case {"type": "array"}:
            return f"array<{_spell(type_['elementType'])}>"
        case {"type": "map"}:
            return f"map<{_spell(type_['keyType'])},{_spell(type_['valueType'])}>"
    return f"struct<{','.join(f'{name}:{inner}' for name, inner in columns(type_).items())}>"


def nullable(type_: DeltaType) -> DeltaType:
    """Allow nulls at every depth, as Spark does for a new table."""
    match type_:
        case str():
            return type_
        case {"type": "array"}:
            return type_ | {"elementType": nullable(type_["elementType"]), "containsNull": True}
        case {"type": "map"}:
            parts = {key: nullable(type_[key]) for key in ("keyType", "valueType")}
            return type_ | parts | {"valueContainsNull": True}
    fields = [
        field | {"type": nullable(field["type"]), "nullable": True, "metadata": _metadata(field)}
        for field in type_["fields"]
    ]
    return type_ | {"fields": fields}


def _metadata(field: Mapping[str, Any]) -> dict[str, Any]:
    """Only a comment describes the column; the rest belonged to the table that it came from."""
    metadata = field.get("metadata") or {}
    wrapped = metadata.get(_SAIL_METADATA) or {}
    comment = (json.loads(wrapped) if isinstance(wrapped, str) else wrapped).get("comment")
    comment = comment or metadata.get("comment")
    return {"comment": comment} if comment else {}


def with_comments(struct: DeltaType, old: DeltaType) -> DeltaType:
    comments = {field["name"]: _metadata(field) for field in old["fields"]}
    fields = [
        field | {"metadata": comments.get(field["name"], {}) | field["metadata"]}
        for field in struct["fields"]
    ]
    return struct | {"fields": fields}


def constrains(type_: DeltaType) -> bool:
    """Whether some value of the right type could still be refused, or must be generated."""
    return any(
        not (
            part.get("nullable", True)
            and part.get("containsNull", True)
            and part.get("valueContainsNull", True)
        )
        or any(key.startswith("delta.") for key in part.get("metadata", ()))
        for part in _parts(type_)
    )


def _parts(type_: DeltaType) -> Iterator[Mapping[str, Any]]:
    if isinstance(type_, dict):
        yield type_
        inner = (type_.get(key) for key in ("type", "elementType", "keyType", "valueType"))
        for part in (*inner, *type_.get("fields", ())):
            yield from _parts(part)
