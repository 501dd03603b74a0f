"""Run a portable definition on small tables, and compare the answer with the interpreter's."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from etlantic.runtime.portable import apply
from etlantic.sdk import Engine, Schema
from etlantic.testing.frames import frame_of
from etlantic.testing.portable.interpreter import Row, interpret
from etlantic.transform.definition import Portable

NOW = datetime(2026, 1, 1, 23, 30, tzinfo=UTC)


@dataclass(frozen=True)
class Table:
    schema: Schema
    rows: Sequence[Sequence[object]]

    @property
    def dicts(self) -> list[Row]:
        return [dict(zip(self.schema, row, strict=True)) for row in self.rows]


def run_portable(engine: Engine, function: Callable[..., Any], **arguments: object) -> list[Row]:
    """The engine's rows for a definition, once they and their types equal the interpreter's.

    Each argument is a `Table` or a parameter's value.
    """
    tables = {name: value for name, value in arguments.items() if isinstance(value, Table)}
    values = {name: value for name, value in arguments.items() if name not in tables}
    definition = Portable(function, "check", dict.fromkeys(tables), dict.fromkeys(values))
    frames = {name: frame_of(engine, table.schema, table.rows) for name, table in tables.items()}
    (frame,) = apply(definition, engine, {**frames, **values}, now=NOW).values()
    found: list[Row] = engine.to_arrow(frame).read_all().to_pylist()
    program = definition.program({name: engine.schema(f) for name, f in frames.items()}, values)
    (relation,) = program.outputs.values()
    inputs = {name: table.dicts for name, table in tables.items()}
    (expected,) = interpret(program, inputs, values, NOW).values()
    assert_same_rows(found, expected, ordered=relation in program.ordered)
    types = {
        name: "string" if type_ == "void" else type_ for name, type_ in relation.schema.items()
    }
    assert dict(engine.schema(frame)) == types, f"{engine.schema(frame)} is not {types}"
    return found


def assert_same_rows(found: Sequence[Row], expected: Sequence[Row], ordered: bool = False) -> None:
    """Floats may differ in their last digits, since engines add in different orders."""
    if not ordered:
        found, expected = (sorted(rows, key=_sortable) for rows in (found, expected))
    assert len(found) == len(expected), f"Found {found}, but expected {expected}"
    for number, (row, wanted) in enumerate(zip(found, expected, strict=True)):
        assert list(row) == list(wanted), f"The columns are {list(row)}, not {list(wanted)}"
        wrong = {
            name: (row[name], wanted[name]) for name in row if not same(row[name], wanted[name])
        }
        assert not wrong, f"Row {number} differs; found and expected: {wrong}"


def same(found: Any, expected: Any) -> bool:
    if isinstance(found, float) and isinstance(expected, float):
        both_nan = math.isnan(found) and math.isnan(expected)
        return both_nan or math.isclose(found, expected, rel_tol=1e-9, abs_tol=1e-12)
    return bool(type(found) is type(expected) and found == expected)


def _sortable(row: Row) -> list[str]:
    def text(value: Any) -> str:
        return (
            f"{round(float(value), 9) + 0.0:.8g}"
            if isinstance(value, float | Decimal)
            else str(value)
        )

    return list(map(text, row.values()))
