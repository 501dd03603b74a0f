"""Check an ODCS document against the standard's own JSON Schema."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import cache, reduce
from importlib.resources import files
from typing import Any

from etlantic.diagnostics import (
    Code,
    Diagnostic,
    DiagnosticError,
    did_you_mean,
    limits,
    needs_extra,
)
from etlantic.documents.text import Part

_CHILDREN = {"schema": "SchemaObject", "properties": "SchemaProperty"}
_ANY_ITEM = {"logicalType": "string"}
_ANY_MAP = {"key": _ANY_ITEM, "value": _ANY_ITEM}
_ABOUT_KEYS = ("unevaluatedProperties", "additionalProperties")


def check(document: Part) -> None:
    if faults := list(dict.fromkeys(_faults(document, None, 0))):
        raise DiagnosticError(*faults)


def _faults(part: Part, definition: str | None, depth: int) -> Iterator[Diagnostic]:
    """Each level by itself: the schema takes time exponential in the depth of what it is given."""
    if depth > limits.PROPERTY_DEPTH.most + 2:
        yield limits.PROPERTY_DEPTH.finding(part.file.name, part.location)
        return
    level = dict(part.required(dict))
    for key, inner in _CHILDREN.items():
        if isinstance(level.get(key), list):
            level[key] = []
            for child in part[key]:
                yield from _faults(child, inner, depth + 1)
    if definition and definition != "SchemaObject" and "logicalType" not in level:
        level["map"] = _ANY_MAP  # The schema wrongly takes a property with no type for a map.
    for holder, key in ((part, "items"), (part["map"], "key"), (part["map"], "value")):
        if holder[key]:
            level |= {"items": _ANY_ITEM} if holder is part else {"map": _ANY_MAP}
            yield from _faults(holder[key], "SchemaItemProperty", depth + 1)
    errors = list(_validator(definition).iter_errors(level))
    if errors:
        yield from _explained(part, errors)


def _explained(part: Part, errors: list[Any]) -> Iterator[Diagnostic]:
    """One wrong value makes the schema call all its neighbours unexpected, so find the cause."""
    misspelt, wrong, misplaced = [], [], []
    for error in errors:
        place = reduce(_step, error.absolute_path, part)
        if error.validator not in _ABOUT_KEYS:
            bare = error.validator_value == "string" and isinstance(error.instance, int | float)
            hint = f"Put it in quotes: '{place.as_typed}'." if bare else None
            wrong.append(place.finding(Code.BAD_DOCUMENT, f"is wrong: {error.message:.200}", hint))
            continue
        for key in (key for key in map(str, error.instance) if repr(key) in error.message):
            if key in _known_keys():
                misplaced.append(place[key].finding(Code.BAD_DOCUMENT, "does not belong here"))
            else:
                hint = did_you_mean(key, _known_keys())
                misspelt.append(place[key].finding(Code.BAD_DOCUMENT, "is not a known key", hint))
    return iter(
        misspelt or wrong or misplaced or [part.finding(Code.BAD_DOCUMENT, errors[0].message)]
    )


def _step(part: Part, key: str | int) -> Part:
    return list(part)[key] if isinstance(key, int) else part[key]


@cache
def _schema() -> dict[str, Any]:
    with needs_extra("contracts"):
        text = (files("open_data_contract_standard") / "schema.json").read_text(encoding="utf-8")
    return dict(json.loads(text))


@cache
def _known_keys() -> frozenset[str]:
    keys = re.findall(r'"(\w+)": \{"(?:type|\$ref|description)"', json.dumps(_schema()))
    return frozenset(keys)


@cache
def _validator(definition: str | None) -> Any:
    with needs_extra("contracts"):
        from jsonschema import Draft201909Validator

    part = {"$defs": _schema()["$defs"], "$ref": f"#/$defs/{definition}"}
    return Draft201909Validator(part if definition else _schema())
