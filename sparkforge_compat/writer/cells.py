"""Log rows as values of the stored table's own types."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

from etlantic.sdk import Schema
from sparkforge_compat.writer.errors import WriterSchemaError, WriterValidationError
from sparkforge_compat.writer.models import COLUMNS, value_of

_KEYS = ("run_id", "phase", "step_name")
_ALSO_FITS = {"bigint": "int", "float": "double"}


def fitting(stored: Schema, table: str, *, evolve: bool) -> Schema:
    """The log's columns with the types that `table` has for them. SparkForge's counts are ints."""
    faults = [
        f"'{name}' is {stored[name]}, not {type_}" if name in stored else f"'{name}' is missing"
        for name, type_ in COLUMNS.items()
        if (
            stored[name] not in (type_, _ALSO_FITS.get(type_))
            if name in stored
            else name in _KEYS or not evolve
        )
    ]
    if faults:
        message = f"{table} is not a log table: {'; '.join(faults)}."
        raise WriterSchemaError(message, faults, suggestions=["Log to another table"])
    return {name: stored.get(name, type_) for name, type_ in COLUMNS.items()}


def cells(rows: Sequence[Mapping[str, Any]], columns: Schema) -> list[dict[str, Any]]:
    stamp = {"created_at": datetime.now().isoformat(), "updated_at": None}
    return [
        {name: _cell(index, name, type_, row.get(name)) for name, type_ in columns.items()} | stamp
        for index, row in enumerate(rows)
    ]


def _cell(index: int, name: str, type_: str, value: object) -> object:
    try:
        if value is None and name in _KEYS:
            raise ValueError("it needs a value")
        cell = None if value is None else _CONVERTERS[type_](value_of(value))
    except (TypeError, ValueError, OverflowError) as error:
        message = f"Log row {index} has {value!r} for '{name}', a {type_} column: {error}."
        raise WriterValidationError(message, [message]) from error
    if type_ == "int" and isinstance(cell, int) and not -(2**31) <= cell < 2**31:
        message = f"'{name}' is {cell}, too much for this table's 32-bit column."
        fix = f"Change the type of '{name}' to BIGINT, or log to a new table, which has that type"
        raise WriterSchemaError(message, [message], suggestions=[fix])
    return cell


def _text(value: object) -> str:
    """SparkForge left a mapping to the JVM to spell, and dashboards parse that spelling."""
    match value:
        case Mapping():
            return "{" + ", ".join(f"{key}={_text(each)}" for key, each in value.items()) + "}"
        case list() | tuple():
            return f"[{', '.join(map(_text, value))}]"
        case bool() | None:
            return {True: "true", False: "false", None: "null"}[value]
    return str(value).encode(errors="backslashreplace").decode()  # No lone surrogates.


def _count(value: Any) -> int:
    if int(value) != value or not -(2**63) <= value < 2**63:
        raise ValueError("it is not a whole number of 64 bits")
    return int(value)


def _flag(value: object) -> bool:
    if value not in (True, False):
        raise ValueError("it is neither true nor false")
    return bool(value)


def _instant(value: Any) -> datetime:
    return value if isinstance(value, datetime) else datetime.fromisoformat(value)


_CONVERTERS: dict[str, Callable[[Any], object]] = {
    "string": _text,
    "int": _count,
    "bigint": _count,
    "float": float,
    "double": float,
    "boolean": _flag,
    "timestamp": _instant,
}
