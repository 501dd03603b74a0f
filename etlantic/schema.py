"""Column names and types, spelled the same for every engine.

A type is text in Spark SQL's spelling: `bigint`, `double`, `decimal(10,2)`, `string`, `date`,
`timestamp` (an instant), `timestamp_ntz` (a wall-clock reading), `array<int>`, `struct<a:int>`.
It says nothing about nulls, so two types are equal when the same values fit them.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import TypeAlias

Schema: TypeAlias = Mapping[str, str]
"""Column name to type, in column order."""

INTEGERS = ("tinyint", "smallint", "int", "bigint")
FLOATS = ("float", "double")
TEMPORAL = ("date", "timestamp_ntz", "timestamp")
"""From coarsest to finest."""


def is_numeric(type_: str) -> bool:
    return type_ in INTEGERS or type_ in FLOATS or type_.startswith("decimal")


def fits(found: str, declared: str) -> bool:
    """Whether a contract that declares one type is met by a column of the other.

    Width does not matter, a whole number is a decimal or float too, and a column that is all
    nulls is anything.
    """
    if found in (declared, "void"):
        return True
    if declared in FLOATS:
        return is_numeric(found)
    whole = found in INTEGERS and is_numeric(declared)
    return whole or _family(found) == _family(declared)


def _family(type_: str) -> str:
    """The type with each width and precision in it made the same."""
    plain = re.sub(r"\([\d, ]+\)|`", "", type_)
    whole = re.sub(r"\b(tinyint|smallint|int)\b(?!:)", "bigint", plain)
    return re.sub(r"\bfloat\b(?!:)", "double", re.sub(r"\b(var)?char\b(?!:)", "string", whole))


def differences(stored: Schema, new: Schema) -> list[str]:
    """How `new` departs from `stored`, ignoring column order."""
    found = [f"'{name}' is new" for name in new if name not in stored]
    for name, type_ in stored.items():
        if name not in new:
            found.append(f"'{name}' is missing")
        elif new[name] != type_:
            found.append(f"'{name}' was {type_} and is now {new[name]}")
    return found
