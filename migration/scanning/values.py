"""What the scanner knows about a value, beyond plain constants, lists and dicts."""

from __future__ import annotations

import ast
from collections import ChainMap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from migration.scanning.model import Place, ScannedPipeline

Scope: TypeAlias = ChainMap[str, object]


@dataclass(frozen=True, slots=True)
class Unknown:
    """A value that only a run would give, such as a frame."""

    tables: frozenset[str] = frozenset()
    """The tables that it was made from."""
    path: str = ""
    """How it was reached, such as `spark.read.format`."""


@dataclass(frozen=True, slots=True)
class Vague:
    """Text with unknown parts, which stand in braces."""

    text: str


@dataclass(frozen=True, slots=True, eq=False)
class Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Scope
    place: Place


@dataclass(frozen=True, slots=True, eq=False)
class Builder:
    pipeline: ScannedPipeline
    loops: int
    """How many loops were open where it was made."""
    sql: bool = False


@dataclass(frozen=True, slots=True, eq=False)
class Runner:
    pipeline: ScannedPipeline


def tables_in(values: Iterable[object]) -> frozenset[str]:
    found: set[str] = set()
    for value in values:
        if isinstance(value, Unknown):
            found |= value.tables
        elif isinstance(value, list | dict):
            found |= tables_in(value.values() if isinstance(value, dict) else value)
    return frozenset(found)


def text_of(value: object) -> str:
    if isinstance(value, Vague):
        return value.text
    if isinstance(value, str | int | float):
        return str(value)
    return "{" + (value.path if isinstance(value, Unknown) and value.path else "?") + "}"


def joined(parts: list[object]) -> str | Vague:
    text = "".join(map(text_of, parts))
    return text if all(isinstance(part, str | int | float) for part in parts) else Vague(text)
