"""The relations of a portable plan. Each is frozen, and knows its columns and their types."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from etlantic.schema import Schema
from etlantic.transform.expr import Expr


@dataclass(frozen=True, slots=True)
class SortKey:
    column: str
    descending: bool = False
    nulls_first: bool = True


@dataclass(frozen=True, slots=True)
class WindowFrame:
    """Bounds count from the current row, in rows or in values of the sort key. None is no bound."""

    start: int | None = None
    end: int | None = 0
    by_value: bool = False


@dataclass(frozen=True, eq=False)
class Scan:
    port: str
    schema: Schema

    @property
    def inputs(self) -> tuple[Relation, ...]:
        return ()


@dataclass(frozen=True, eq=False)
class _Unary:
    input: Relation

    def __post_init__(self) -> None:
        _ = self.schema  # Found now, so that asking later does not recurse down a long chain.

    @property
    def inputs(self) -> tuple[Relation, ...]:
        return (self.input,)

    @cached_property
    def schema(self) -> Schema:
        return self.input.schema


@dataclass(frozen=True, eq=False)
class Project(_Unary):
    columns: Mapping[str, Expr]

    @cached_property
    def schema(self) -> Schema:
        return _types(self.columns)


@dataclass(frozen=True, eq=False)
class Filter(_Unary):
    condition: Expr


@dataclass(frozen=True, eq=False)
class Sort(_Unary):
    keys: tuple[SortKey, ...]


@dataclass(frozen=True, eq=False)
class Limit(_Unary):
    count: Expr
    """A literal or a parameter."""
    offset: int = 0
    order: tuple[SortKey, ...] = ()
    """Filled in by lowering, from the sort before it."""


@dataclass(frozen=True, eq=False)
class Deduplicate(_Unary):
    """Keeps one row for each value of the keys."""

    keys: tuple[str, ...]
    keep_last: bool = False
    order: tuple[SortKey, ...] = ()
    """Filled in by lowering: the first row in this order is kept."""

    @property
    def whole_rows(self) -> bool:
        return set(self.keys) == set(self.schema)


@dataclass(frozen=True, eq=False)
class Aggregate(_Unary):
    keys: tuple[str, ...]
    measures: Mapping[str, Expr]

    @cached_property
    def schema(self) -> Schema:
        return {**{key: self.input.schema[key] for key in self.keys}, **_types(self.measures)}


@dataclass(frozen=True, eq=False)
class Windowed(_Unary):
    """Adds a column for each function."""

    partition: tuple[str, ...]
    order: tuple[SortKey, ...]
    frame: WindowFrame
    functions: Mapping[str, Expr]

    @cached_property
    def schema(self) -> Schema:
        return {**self.input.schema, **_types(self.functions)}


@dataclass(frozen=True, eq=False)
class Join:
    """The two sides share no column name."""

    left: Relation
    right: Relation
    how: str
    condition: Expr | None = None
    keys: tuple[tuple[str, str], ...] = ()
    """Pairs of columns that must be equal too. Lowering moves them out of the condition."""
    schema: Schema = field(init=False)

    def __post_init__(self) -> None:
        right = {} if self.how in ("semi", "anti") else self.right.schema
        object.__setattr__(self, "schema", {**self.left.schema, **right})

    @property
    def inputs(self) -> tuple[Relation, ...]:
        return (self.left, self.right)


@dataclass(frozen=True, eq=False)
class Union:
    """All rows of two sides that have the same columns, in the same order."""

    left: Relation
    right: Relation
    schema: Schema = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "schema", self.left.schema)

    @property
    def inputs(self) -> tuple[Relation, ...]:
        return (self.left, self.right)


Relation: TypeAlias = (
    Scan | Project | Filter | Sort | Limit | Deduplicate | Aggregate | Windowed | Join | Union
)
JOIN_KINDS = ("inner", "left", "right", "full", "semi", "anti", "cross")
KEEP_ORDER = (Project, Filter, Limit, Deduplicate, Windowed)


def _types(columns: Mapping[str, Expr]) -> Schema:
    return {name: value.type for name, value in columns.items()}


def in_order(roots: Iterable[Relation]) -> list[Relation]:
    """Every relation once, each after its inputs, in an order that depends only on the plan."""
    done: dict[Relation, None] = {}
    pending = list(roots)[::-1]
    while pending:
        if waiting := [found for found in pending[-1].inputs if found not in done]:
            pending += waiting[::-1]
        else:
            done[pending.pop()] = None
    return list(done)


def expressions(relation: Relation) -> Iterable[Expr]:
    match relation:
        case Project():
            return relation.columns.values()
        case Filter() | Join() if relation.condition is not None:
            return (relation.condition,)
        case Aggregate():
            return relation.measures.values()
        case Windowed():
            return relation.functions.values()
        case Limit():
            return (relation.count,)
    return ()


def nodes(values: Iterable[Expr]) -> Iterator[Expr]:
    return (node for value in values for node in value.walk())


def columns_read(values: Iterable[Expr]) -> set[str]:
    return {node.value for node in nodes(values) if node.op == "col"}


def column(relation: Relation, name: str) -> Expr:
    return Expr("col", value=name, type=relation.schema[name])


def pick(relation: Relation, names: Iterable[str]) -> Relation:
    """Just these columns, in this order."""
    return project(relation, {name: column(relation, name) for name in names})


def extend(relation: Relation, columns: Mapping[str, Expr]) -> Relation:
    kept = {name: column(relation, name) for name in relation.schema}
    return project(relation, {**kept, **columns})


def project(relation: Relation, columns: Mapping[str, Expr]) -> Relation:
    same = list(columns) == list(relation.schema) and all(map(is_kept, columns.items()))
    return relation if same else Project(relation, columns)


def is_kept(entry: tuple[str, Expr]) -> bool:
    """Whether a projected column is the input's column of the same name."""
    name, value = entry
    return value.op == "col" and value.value == name


def fresh_names(*taken: Iterable[str]) -> Iterator[str]:
    """Names for working columns, which no output shows."""
    used = {name.casefold() for names in taken for name in names}
    number = 0
    while True:
        number += 1
        if (name := f"_etl{number}") not in used:
            yield name


class Hoisting:
    """Gives expressions a column of their own, for a relation that takes only names."""

    def __init__(self, relation: Relation, names: Iterator[str]) -> None:
        self._relation = relation
        self._names = names
        self._added: dict[str, Expr] = {}

    def __call__(self, value: Expr) -> str:
        if value.op == "col":
            return str(value.value)
        self._added[name := next(self._names)] = value
        return name

    def column(self, value: Expr) -> Expr:
        return Expr("col", value=self(value), type=value.type)

    @property
    def relation(self) -> Relation:
        return extend(self._relation, self._added)


def numbered(
    relation: Relation, partition: tuple[str, ...] = (), order: tuple[SortKey, ...] = ()
) -> tuple[Windowed, Expr]:
    """`relation` with a column that counts from 1 in each partition, and that column."""
    name = next(fresh_names(relation.schema))
    functions = {name: Expr("row_number", type="bigint")}
    result = Windowed(relation, partition, order, WindowFrame(), functions)
    return result, column(result, name)
