"""`schema_override`: rename and retype a step's columns without losing a value."""

from __future__ import annotations

from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import StructField, StructType

from delta_plugin.names import quote
from etlantic.sdk import Code, fault, quoted, schema


def apply_override(override: Any, frame: Any) -> Any:
    """Columns match by name if the names are the same, and otherwise by position."""
    if not isinstance(override, StructType):
        override = frame.sparkSession.createDataFrame([], override).schema
    present = frame.schema
    if len(override) != len(present):
        raise fault(
            Code.SCHEMA_CHANGED,
            f"schema_override lists {quoted(override.names)}, "
            f"but the step's rules keep {quoted(present.names)}.",
        )
    by_name = set(override.names) == set(present.names)
    sources = [present[name] for name in override.names] if by_name else present.fields
    return frame.select([_converted(*pair) for pair in zip(sources, override, strict=True)])


def _converted(source: StructField, wanted: StructField) -> Column:
    old, new = source.dataType.simpleString(), wanted.dataType.simpleString()
    value = result = F.col(quote(source.name))
    if old != new:
        if not _convertible(old, new):
            message = f"schema_override cannot turn '{source.name}' from {old} into {new}."
            raise fault(Code.SCHEMA_CHANGED, message, "Cast the column in the transform.")
        if schema.is_numeric(new):
            result = F.expr(f"try_cast({quote(source.name)} AS {new})")
            lost = value.isNotNull() & result.isNull()
            result = _unless(lost, f"a value of '{source.name}' does not fit {new}", result)
        else:
            result = value.cast(new)
    if not wanted.nullable:
        result = _unless(value.isNull(), f"'{wanted.name}' is not nullable, but has a null", result)
    return result.alias(wanted.name, metadata=wanted.metadata)


def _convertible(old: str, new: str) -> bool:
    if old == "void" or (new == "string" and "<" not in old):
        return True
    if new in schema.INTEGERS:
        return old in schema.INTEGERS
    if old in schema.TEMPORAL:
        return new in schema.TEMPORAL
    same_container = "<" in old and old.partition("<")[0] == new.partition("<")[0]
    return same_container or (schema.is_numeric(old) and schema.is_numeric(new))


def _unless(broken: Column, complaint: str, value: Column) -> Column:
    return F.when(~broken, value).otherwise(F.raise_error(f"schema_override: {complaint}"))
