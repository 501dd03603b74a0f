"""Read ODCS contracts. A rule that no column expression can check becomes the contract's fault."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

from etlantic.diagnostics import Code, Diagnostic, Severity, did_you_mean, fault, quoted
from etlantic.documents import odcs_schema
from etlantic.documents.text import Part, read
from etlantic.graph import CONSTRAINTS, Column, Contract

OPTIONS = {
    "minimum": "ge",
    "exclusiveMinimum": "gt",
    "maximum": "le",
    "exclusiveMaximum": "lt",
    "minLength": "min_length",
    "maxLength": "max_length",
    "minItems": "min_length",
    "maxItems": "max_length",
    "pattern": "pattern",
}
EXTENSION = "etlantic"
"""The custom property for what ODCS has no words for."""
_DESCRIPTIVE = ("format", "timezone", "defaultTimezone")
_PLAIN = {"string": "string", "integer": "bigint", "boolean": "boolean", "date": "date"}
_DECIMAL = re.compile(r"(?i)(?:decimal|numeric)\s*\(\s*(\d+)\s*,\s*(\d+)\s*\)")


def load_contracts(path: str | os.PathLike[str]) -> dict[str, Contract]:
    """A contract for each object in the `schema` of an ODCS file, by name."""
    odcs_schema.check(document := read(path))
    return contracts_in(document)


def load_contract(path: str | os.PathLike[str], name: str | None = None) -> Contract:
    """The one contract of an ODCS file, or the named one. It goes wherever a `Data` class does."""
    found = load_contracts(path)
    if name in found or (name is None and len(found) == 1):
        return found[name or next(iter(found))]
    message = f"{path} has the contracts {quoted(found) or '(none)'}; name one of them."
    raise fault(Code.BAD_DOCUMENT, message, did_you_mean(name or "", found))


def contracts_in(document: Part) -> dict[str, Contract]:
    return {name: _contract(name, part) for name, part in by_name(document["schema"]).items()}


def by_name(parts: Part, key: str = "name") -> dict[str, Part]:
    found: dict[str, Part] = {}
    for part in parts:
        if found.setdefault(part[key].text, part) is not part:
            raise part[key].error(f"repeats '{part[key].text}'")
    return found


def _contract(name: str, table: Part) -> Contract:
    faults: list[Diagnostic] = []
    columns = [_column(key, part, faults) for key, part in by_name(table["properties"]).items()]
    faults += (_uncheckable(rule) for rule in table["quality"] if rule["type"].value != "text")
    for part in (table, *table["properties"]):
        if part["relationships"]:
            found = part["relationships"].finding(Code.UNCHECKABLE, "is not checked")
            faults.append(replace(found, severity=Severity.WARNING))
    extra = _extension(table).only(["extra"])["extra"]
    if extra.value not in (None, "ignore", "allow", "forbid"):
        raise extra.error("must be ignore, allow or forbid")
    return Contract(
        name=name,
        columns=tuple(columns),
        extra=extra.value or ("ignore" if columns else "allow"),
        description=table["description"].value,
        faults=tuple(faults),
    )


def _column(name: str, part: Part, faults: list[Diagnostic]) -> Column:
    ours = _extension(part).only(["type", "anyZone", *CONSTRAINTS])
    type_ = ours["type"].optional(str) or type_of(part, faults)
    limits = {kind: limit for kind, limit in ours.items() if kind in CONSTRAINTS}
    for option, limit in part["logicalTypeOptions"].items():
        if option in OPTIONS:
            limits[OPTIONS[option]] = limit
        elif option not in _DESCRIPTIVE and limit.value is not False:
            faults.append(_uncheckable(limit))
    if part["enum"]:
        allowed = [_as_given(one["value"], type_) for one in part["enum"]]
        limits["one_of"] = replace(part["enum"], value=allowed)
    flags = {flag for rule in part["quality"] if (flag := _quality(rule, limits, faults))}
    return Column(
        name=name,
        type=type_,
        any_zone=ours["anyZone"].optional(bool, any_zone(part)),
        nullable=not (part["required"].value or "nullValues" in flags),
        unique=bool(part["unique"].value or "duplicateValues" in flags),
        key=bool(part["primaryKey"].value),
        constraints={kind: _limit(kind, limits[kind], type_) for kind in sorted(limits)},
        description=part["description"].value,
    )


def any_zone(part: Part) -> bool:
    return part["logicalType"].value == "timestamp" and not part["logicalTypeOptions"]["timezone"]


def type_of(part: Part, faults: list[Diagnostic]) -> str | None:
    match kind := part["logicalType"].value:
        case "number":
            exact = _DECIMAL.fullmatch(part["physicalType"].value or "")
            return f"decimal({exact[1]},{exact[2]})" if exact else "double"
        case "timestamp":
            naive = part["logicalTypeOptions"]["timezone"].value is False
            return "timestamp_ntz" if naive else "timestamp"
        case "array":
            return _nested("array", {"": part["items"]}, faults)
        case "map":
            return _nested("map", dict(part["map"].items()), faults)
        case "object":
            return _nested("struct", by_name(part["properties"]), faults)
        case "time" | "vector":
            faults.append(part["logicalType"].finding(Code.UNSUPPORTED_TYPE, "is no column type"))
    return _PLAIN.get(kind)


def _nested(kind: str, parts: dict[str, Part], faults: list[Diagnostic]) -> str | None:
    types = {name: type_of(part, faults) for name, part in parts.items()}
    for part in parts.values():
        options = (
            one for name, one in part["logicalTypeOptions"].items() if name not in _DESCRIPTIVE
        )
        asked = [*options, *(part[key] for key in ("quality", "enum", "unique") if part[key].value)]
        faults += map(_uncheckable, asked)
        if part["required"].value:
            found = part["required"].finding(Code.NESTED_NULLS, "is not checked in a nested value")
            faults.append(replace(found, severity=Severity.WARNING))
    if not types or None in types.values():
        return None
    inner = (f"{name}:{one}" if kind == "struct" else str(one) for name, one in types.items())
    return f"{kind}<{','.join(inner)}>"


def _quality(rule: Part, limits: dict[str, Part], faults: list[Diagnostic]) -> str | None:
    """Note what one rule asks for. Returns its metric, if that needs no argument."""
    metric, arguments = rule["metric"].value, dict(rule["arguments"].items())
    kinds = {"validValues": "one_of", "pattern": "pattern"}
    if rule["mustBe"].value == 0:
        if metric in ("nullValues", "duplicateValues") and not arguments:
            return str(metric)
        fresh = all(name in kinds and kinds[name] not in limits for name in arguments)
        if metric == "invalidValues" and arguments and fresh:
            limits |= {kinds[name]: argument for name, argument in arguments.items()}
            return None
    if rule["type"].value != "text":
        faults.append(_uncheckable(rule))
    return None


def _limit(kind: str, limit: Part, type_: str | None) -> Any:
    if kind == "one_of":
        return tuple(_limit("", one, type_) for one in limit if one)
    if kind == "pattern":
        return _pattern(limit)
    try:
        if kind in ("min_length", "max_length", "finite"):
            return limit.value
        if type_ == "date" or (type_ or "").startswith("timestamp"):
            return (date if type_ == "date" else datetime).fromisoformat(limit.text)
        value = _as_given(limit, type_)
        return Decimal(str(value)) if (type_ or "").startswith("decimal") else value
    except (ValueError, ArithmeticError) as error:
        raise limit.error(f"is not a valid {type_}", "Write dates in ISO 8601.") from error


def _pattern(part: Part) -> str:
    """Engines differ in what they take, so only one that two dialects both refuse is a slip."""
    pattern = str(part.as_typed)
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        try:
            SchemaValidator(core_schema.str_schema(pattern=pattern))
        except SchemaError:
            raise part.error(f"is not a regular expression: {error}") from error
    return pattern


def _as_given(part: Part, type_: str | None) -> Any:
    return part.as_typed if type_ == "string" else part.value


def _extension(part: Part) -> Part:
    custom = part["customProperties"]
    ours = (each["value"] for each in custom if each["property"].value == EXTENSION)
    return next(ours, replace(custom, value=None))


def _uncheckable(part: Part) -> Diagnostic:
    return part.finding(Code.UNCHECKABLE, "cannot be checked as a column expression")
