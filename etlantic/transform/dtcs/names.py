"""How DTCS spells our operations and types."""

from __future__ import annotations

from etlantic.schema import INTEGERS, is_numeric
from etlantic.transform import types

IDENTITY = "dtcs.transform-plan/2"
ACCEPTS_NONDETERMINISM = "acceptsNondeterminism"
EXACT_TYPE = "etlantic:type"
"""DTCS has one integer, one decimal and one datetime, so exact types go beside them."""
EXACT_VALUE = "etlantic:value"
EXTENSION = "etlantic:portable"
FORMAT = "etlantic.portable/1"

BINARY = {
    **{name: name for name in ("add", "sub", "mul", "mod", "eq", "lt", "gt", "and", "or")},
    "ne": "neq",
    "le": "lte",
    "ge": "gte",
    "null_safe_eq": "nullSafeEq",
}
UNARY = {"not": "not", "neg": "negate"}
CALLS = {
    **{
        name: name
        for name in (
            *("is_null", "coalesce", "null_if", "least", "greatest", "abs", "floor", "ceil"),
            *("sqrt", "power", "lower", "upper", "length", "substr", "contains", "starts_with"),
            *("ends_with", "to_integer", "index", "element_at", "concat"),
        )
    },
    "when": "case_when",
    "now": "current_timestamp",
}
CALLS_WITH_OPTION = (
    "round",
    "ltrim",
    "rtrim",
    "date_add",
    "date_diff",
    "date_trunc",
    "extract",
    "field",
)
"""Their last argument is a literal, which our node keeps as its value."""
FUNCTIONS = {
    **{
        name: name
        for name in (
            *("count_distinct", "sum", "min", "max", "row_number", "rank", "dense_rank"),
            *("lag", "lead", "first_value", "last_value"),
        )
    },
    "count": "count_all",
    "count_values": "count",
    "avg": "average",
}

_OURS = {"integer": "bigint", "decimal": "double", "datetime": "timestamp"}
_CONTAINERS = {"array": "list", "map": "map", "struct": "object"}


def their_type(type_: str) -> str:
    kind = type_.partition("<")[0]
    if kind == "struct":
        members = (f"{name}:{their_type(t)}" for name, t in types.members(type_).items())
        return f"object<{','.join(members)}>"
    if kind in _CONTAINERS:
        return f"{_CONTAINERS[kind]}<{','.join(map(their_type, types.parts(type_)))}>"
    if is_numeric(type_):
        return "integer" if type_ in INTEGERS else "decimal"
    return "datetime" if type_.startswith("timestamp") else "string" if type_ == "void" else type_


def our_type(type_: str) -> str:
    kind = type_.partition("<")[0]
    if kind == "object":
        members = (f"{name}:{our_type(t)}" for name, t in types.members(type_).items())
        return f"struct<{','.join(members)}>"
    if kind in ("list", "map"):
        inner = ",".join(map(our_type, types.parts(type_)))
        return f"{'array' if kind == 'list' else kind}<{inner}>"
    return _OURS.get(type_, type_)
