"""DNF filters on a Delta source. They mean what SQL would: a null matches no comparison."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from etlantic.sdk import Code, Schema, arrow, fault, quoted

Term = tuple[str, str, Any]
Filters = Sequence[Term] | Sequence[Sequence[Term]]

_TESTS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "in": lambda field, values: field.isin(list(values)) & field.is_valid(),
    "not in": lambda field, values: ~field.isin(list(values)) & field.is_valid(),
}


@dataclass(frozen=True)
class Dnf:
    alternatives: tuple[tuple[Term, ...], ...]

    @classmethod
    def of(cls, filters: Filters | None) -> Dnf | None:
        """A list of terms that must all hold, or a list of such lists of which one must."""
        if not filters:
            return None
        given: Any = filters
        if isinstance(given[0], str):  # SQL text, or a term outside any list.
            given = [given]
        groups = [given] if isinstance(given[0][0], str) else given
        return cls(tuple(tuple(map(_term, group)) for group in groups))

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for group in self.alternatives for name, _, _ in group))

    def typed(self, types: Schema) -> Dnf:
        """With each value in a form that its column can be compared with."""
        groups = (tuple(_typed(t, types[t[0]]) for t in group) for group in self.alternatives)
        return Dnf(tuple(groups))

    def expression(self, field: Callable[[str], Any] = pc.field) -> Any:
        groups = (
            [_TESTS[op](field(name), value) for name, op, value in group]
            for group in self.alternatives
        )
        return reduce(operator.or_, (reduce(operator.and_, group) for group in groups))

    def pushdown(self) -> str:
        """SQL that lets the scan skip files. It passes at least the rows of `expression`."""
        return " OR ".join(f"({' AND '.join(map(_sql, group))})" for group in self.alternatives)


def _term(given: Any) -> Term:
    if not (isinstance(given, tuple | list) and len(given) == 3 and given[1] in _TESTS):
        message = f"A Delta filter is a list of (column, operator, value), not {given!r}."
        raise fault(Code.INVALID_ARGUMENT, message, f"The operators are {quoted(_TESTS)}.")
    name, op, value = given
    if value is None or op.endswith("in") != isinstance(value, list | tuple | set | frozenset):
        wanted = "a list of values" if op.endswith("in") else "one value that is not None"
        raise fault(Code.INVALID_ARGUMENT, f"The filter on '{name}' needs {wanted} after '{op}'.")
    return name, op, tuple(sorted(value, key=repr)) if op.endswith("in") else value


def _typed(term: Term, type_: str) -> Term:
    name, op, given = term
    held = arrow.to_type(type_)
    try:
        values = tuple(_value(each, held) for each in (given if op.endswith("in") else [given]))
        value = values if op.endswith("in") else values[0]
        pa.table({name: pa.nulls(1, held)}).filter(_TESTS[op](pc.field(name), value))
    except (pa.ArrowException, ValueError, TypeError) as error:
        message = f"The filter compares '{name}', which is {type_}, with {given!r}."
        raise fault(Code.INVALID_ARGUMENT, message, "Give a value of the column's type.") from error
    return name, op, value


def _value(given: Any, held: pa.DataType) -> Any:
    """Text is parsed, as delta-rs parses it in partition filters. A time with no zone is in UTC."""
    if not pa.types.is_timestamp(held):
        return pa.scalar(given).cast(held).as_py() if isinstance(given, str) else given
    moment = datetime.fromisoformat(given) if isinstance(given, str) else given
    lacks_zone = held.tz and isinstance(moment, datetime) and moment.tzinfo is None
    return moment.replace(tzinfo=UTC) if lacks_zone else moment


def _sql(term: Term) -> str:
    name, op, value = term
    literals = [_literal(each) for each in (value if op.endswith("in") else [value])]
    if not literals or None in literals:
        return "true"
    listed = ", ".join(map(str, literals))
    column = '"' + name.replace('"', '""') + '"'
    return (
        f"{column} {op} ({listed})"
        if op.endswith("in")
        else f"{column} {op.replace('==', '=')} {listed}"
    )


def _literal(value: object) -> str | None:
    if type(value) is int or type(value) is bool:
        return str(value)
    if isinstance(value, str):
        return None if "\\" in value else "'" + value.replace("'", "''") + "'"
    return f"DATE '{value}'" if type(value).__name__ == "date" else None
