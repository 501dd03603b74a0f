"""The expression tree that gates, incremental state and portable steps hand to an engine.

Writing that logic against this tree means writing it once: an engine only translates each `op`.
Logic is three-valued, as in SQL, and aggregates ignore nulls.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from etlantic.diagnostics import SourceLocation

CHECKS = ("fail_if", "add", "sub", "mul")
"""These can fail if they have a value, which is the message."""


@dataclass(frozen=True, slots=True, eq=False)
class Expr:
    op: str
    args: tuple[Expr, ...] = ()
    value: Any = None
    """What is not itself an expression: a name, a literal, a type or a native object."""
    type: str = ""
    """The type of the result, in a portable plan. Elsewhere the engine finds it."""
    location: SourceLocation | None = None
    """Where the user wrote it."""

    def __and__(self, other: Expr) -> Expr:
        return Expr("and", (self, other))

    def __or__(self, other: Expr) -> Expr:
        return Expr("or", (self, other))

    def __invert__(self) -> Expr:
        return Expr("not", (self,))

    def __gt__(self, other: object) -> Expr:
        return self._compare("gt", other)

    def __ge__(self, other: object) -> Expr:
        return self._compare("ge", other)

    def __lt__(self, other: object) -> Expr:
        return self._compare("lt", other)

    def __le__(self, other: object) -> Expr:
        return self._compare("le", other)

    def __bool__(self) -> bool:
        raise TypeError("An expression has no truth value; combine conditions with &, | and ~.")

    def equals(self, other: object) -> Expr:
        return self._compare("eq", other)

    def not_equals(self, other: object) -> Expr:
        return self._compare("ne", other)

    def length(self) -> Expr:
        """The characters in a text, or the items in a list column."""
        return Expr("length", (self,))

    def matches(self, pattern: str) -> Expr:
        """Whether the regular expression is found anywhere in the text."""
        return Expr("matches", (self,), pattern)

    def is_null(self) -> Expr:
        return Expr("is_null", (self,))

    def is_true(self) -> Expr:
        """True or false, never null."""
        return Expr("is_true", (self,))

    def is_in(self, values: Iterable[object]) -> Expr:
        members = tuple(values)
        return Expr("is_in", (self,), members) if members else FALSE

    def try_cast(self, type_: str) -> Expr:
        """Null where the value does not convert."""
        return Expr("try_cast", (self,), type_)

    def only_if(self, condition: Expr) -> Expr:
        """Null where `condition` is not true."""
        return self if condition is TRUE else Expr("only_if", (self, condition))

    def walk(self) -> Iterator[Expr]:
        """Each part once, however often it is shared."""
        pending, seen = [self], {self}
        while pending:
            yield (expr := pending.pop())
            pending.extend(new := [arg for arg in dict.fromkeys(expr.args) if arg not in seen])
            seen.update(new)

    def can_fail(self) -> bool:
        """Whether a lowered portable expression holds a check."""
        return any(part.op in CHECKS and part.value for part in self.walk())

    def _compare(self, op: str, other: object) -> Expr:
        return Expr(op, (self, other if isinstance(other, Expr) else lit(other)))


def col(name: str) -> Expr:
    """The column with exactly this name; a dot is part of the name."""
    return Expr("col", value=name)


def lit(value: object) -> Expr:
    return Expr("lit", value=value)


def native(expression: object) -> Expr:
    """An expression in the engine's own language, such as a PySpark `Column`."""
    return Expr("native", value=expression)


TRUE = lit(True)
FALSE = lit(False)


def all_of(conditions: Iterable[Expr]) -> Expr:
    return _balanced("and", list(conditions), TRUE)


def any_of(conditions: Iterable[Expr]) -> Expr:
    return _balanced("or", list(conditions), FALSE)


def _balanced(op: str, terms: list[Expr], empty: Expr) -> Expr:
    # Hundreds of rules in a chain would overflow an engine's parser.
    if len(terms) <= 1:
        return terms[0] if terms else empty
    middle = len(terms) // 2
    return Expr(op, (_balanced(op, terms[:middle], empty), _balanced(op, terms[middle:], empty)))


def row_hash(columns: Iterable[str]) -> Expr:
    """A signed 64-bit hash of these columns, whatever their order."""
    return Expr("row_hash", value=tuple(sorted(columns)))


def occurrence(key: Expr) -> Expr:
    """1, 2, 3 and so on among the rows that share a value of `key`."""
    return Expr("occurrence", (key,))


def group_size(columns: Iterable[str]) -> Expr:
    """How many rows share this row's values in these columns. Null matches null."""
    return Expr("group_size", value=tuple(columns))


def group_max(value: Expr, keys: Iterable[str]) -> Expr:
    """The highest `value` among the rows that share this row's keys. Null matches null."""
    return Expr("group_max", (value,), tuple(keys))


def join_text(separator: str, parts: Iterable[Expr]) -> Expr:
    """The parts that are not null, as one string."""
    return Expr("join_text", tuple(parts), separator)


def count() -> Expr:
    return Expr("count")


def count_if(condition: Expr) -> Expr:
    return count() if condition is TRUE else Expr("count_if", (condition,))


def maximum(value: Expr) -> Expr:
    return Expr("max", (value,))


def minimum(value: Expr) -> Expr:
    return Expr("min", (value,))


def collect(value: Expr) -> Expr:
    """The values that are not null, as a list. The caller bounds their number."""
    return Expr("collect", (value,))


DIGEST_SHIFT = 30


def digest(hashes: Expr) -> Expr:
    """The sum of `hash >> DIGEST_SHIFT`, which ignores row order and fits 64 bits."""
    return Expr("digest", (hashes,))
