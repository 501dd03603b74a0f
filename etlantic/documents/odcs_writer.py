"""Write a contract as ODCS 3.1."""

from __future__ import annotations

from datetime import date
from decimal import Decimal
from typing import Any, TypeAlias

from etlantic.documents.odcs_reader import EXTENSION, OPTIONS, any_zone, type_of
from etlantic.documents.text import Part
from etlantic.graph import Column, Contract
from etlantic.schema import FLOATS, INTEGERS
from etlantic.transform import types

Document: TypeAlias = dict[str, Any]

VERSION = "1.0.0"
_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
_OPTIONS_OF = {
    "string": ("minLength", "maxLength", "pattern"),
    "array": ("minItems", "maxItems"),
    **dict.fromkeys(("integer", "number", "date", "timestamp"), _BOUNDS),
}


def present(**parts: Any) -> Document:
    """Without the parts that say nothing."""
    return {key: value for key, value in parts.items() if value}


def odcs_of(id_: str, contract: Contract | None) -> Document:
    head = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": id_, "version": VERSION}
    if contract is None:
        purpose = "An open contract: the columns are known only at run time."
        return {**head, "status": "active", "description": {"purpose": purpose}}
    table = present(
        name=contract.name,
        logicalType="object",
        description=contract.description,
        properties=list(map(_property, contract.columns)),
        customProperties=_custom({} if contract.extra == "ignore" else {"extra": contract.extra}),
    )
    return {**head, "status": "active", "schema": [table]}


def _property(column: Column) -> Document:
    typed = _typed(column.type, column.any_zone)
    ours: Document = {}
    if type_of(part := Part.of(typed, ""), []) != column.type:
        ours["type"] = column.type
    if any_zone(part) != column.any_zone:
        ours["anyZone"] = column.any_zone
    options = typed.pop("logicalTypeOptions", {})
    names = {OPTIONS[name]: name for name in _OPTIONS_OF.get(typed.get("logicalType", ""), ())}
    quality = []
    for kind, limit in column.constraints.items():
        if kind == "one_of":
            rule = {"type": "library", "metric": "invalidValues", "mustBe": 0}
            quality.append({**rule, "arguments": {"validValues": list(map(_plain, limit))}})
        elif kind in names and not (isinstance(limit, Decimal) and isinstance(_plain(limit), str)):
            options[names[kind]] = _plain(limit)
        else:
            ours[kind] = _plain(limit)
    return present(
        name=column.name,
        **typed,
        logicalTypeOptions=options,
        description=column.description,
        required=not column.nullable,
        unique=column.unique,
        primaryKey=column.key,
        quality=quality,
        customProperties=_custom(ours),
    )


def _typed(type_: str | None, loose: bool) -> Document:
    match (type_ := type_ or "").partition("<")[0].partition("(")[0]:
        case "string" | "boolean" | "date":
            return {"logicalType": type_}
        case "decimal":
            return {"logicalType": "number", "physicalType": type_}
        case "timestamp" | "timestamp_ntz":
            zone = {} if loose else {"logicalTypeOptions": {"timezone": type_ == "timestamp"}}
            return {"logicalType": "timestamp", **zone}
        case "array":
            item = {"name": "item", **_typed(types.parts(type_)[0], loose)}
            return {"logicalType": "array", "items": item}
        case "struct":
            members = [{"name": n, **_typed(t, loose)} for n, t in types.members(type_).items()]
            return {"logicalType": "object", "properties": members}
        case number if number in (*INTEGERS, *FLOATS):
            kind, width = ("integer", "i64") if number in INTEGERS else ("number", "f64")
            return {"logicalType": kind, "logicalTypeOptions": {"format": width}}
    return {"logicalType": "string" if type_ == "binary" else "object"}


def _plain(value: object) -> object:
    """A decimal that a JSON number would round stays text."""
    if isinstance(value, Decimal):
        number = int(value) if value == value.to_integral_value() else float(value)
        return number if Decimal(str(number)) == value else str(value)
    return value.isoformat() if isinstance(value, date) else value


def _custom(ours: Document) -> list[Document]:
    return [{"property": EXTENSION, "value": ours}] if ours else []
