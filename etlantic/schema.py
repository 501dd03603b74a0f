"""Column names and types, spelled the same for every engine.

A type is text in Spark SQL's spelling: `bigint`, `double`, `decimal(10,2)`, `string`, `date`,
`timestamp` (an instant), `timestamp_ntz` (a wall-clock reading), `array<int>`, `struct<a:int>`.
It says nothing about nulls, so two types are equal when the same values fit them.
"""

from __future__ import annotations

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


def differences(stored: Schema, new: Schema) -> list[str]:
    """How `new` departs from `stored`, ignoring column order."""
    found = [f"'{name}' is new" for name in new if name not in stored]
    for name, type_ in stored.items():
        if name not in new:
            found.append(f"'{name}' is missing")
        elif new[name] != type_:
            found.append(f"'{name}' was {type_} and is now {new[name]}")
    return found
