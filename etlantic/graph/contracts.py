"""A data contract as plain values, wherever it was written, and the rules that enforce it."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from decimal import Context, Decimal
from functools import cached_property
from typing import Any, Literal

from etlantic.diagnostics import Code, Diagnostic, SourceLocation, did_you_mean, quoted
from etlantic.graph.quality import FAILED_RULES, Rule
from etlantic.schema import FLOATS, Schema, fits
from etlantic.transform import expr
from etlantic.transform.expr import Expr, col

_BOUNDS = {"ge": ">=", "gt": ">", "le": "<=", "lt": "<"}

CONSTRAINTS: Mapping[str, Callable[[Expr, Any], Expr]] = {
    **{kind: getattr(operator, kind) for kind in _BOUNDS},
    "min_length": lambda value, limit: value.length() >= limit,
    "max_length": lambda value, limit: value.length() <= limit,
    "pattern": Expr.matches,
    "one_of": Expr.is_in,
    "finite": lambda value, _: (value > -math.inf) & (value < math.inf),
}


@dataclass(frozen=True, kw_only=True)
class Column:
    name: str
    type: str | None = None
    """As `etlantic.schema` spells it. None takes any type."""
    any_zone: bool = False
    """For a timestamp: whether both instants and wall-clock readings will do."""
    nullable: bool = True
    unique: bool = False
    key: bool = False
    """Part of the primary key: the key's columns are unique together."""
    constraints: Mapping[str, Any] = field(default_factory=dict)
    """By a name in `CONSTRAINTS`. They apply to the values that are not null."""
    description: str | None = None

    def takes(self, type_: str | None) -> bool:
        if self.type is None or type_ is None:
            return True
        if self.any_zone:
            return fits(*(name.replace("_ntz", "") for name in (type_, self.type)))
        return fits(type_, self.type)

    def rules(self) -> Iterator[Rule]:
        value = col(self.name)
        if not self.nullable:
            yield Rule(f"{self.name} is not null", ~value.is_null(), self.name)
        checks = {
            _in_words(kind, limit): self._check(kind, limit)
            for kind, limit in self.constraints.items()
        }
        if self.unique:
            checks["is unique"] = expr.group_size([self.name]).equals(1)
        for words, check in checks.items():
            yield Rule(f"{self.name} {words}", value.is_null() | check, self.name)

    def _check(self, kind: str, limit: object) -> Expr:
        value = col(self.name)
        if kind not in CONSTRAINTS:
            return Expr(kind, (value,), limit)  # No engine has it, so the planner refuses it.
        check = CONSTRAINTS[kind](value, limit)
        # Some engines rank NaN above every number, but it satisfies no bound.
        return check & (value <= math.inf) if kind in _BOUNDS and self.type in FLOATS else check


def _in_words(kind: str, limit: Any) -> str:
    match kind:
        case "min_length" | "max_length":
            return f"has length {'>=' if kind == 'min_length' else '<='} {limit}"
        case "pattern":
            return f"matches {limit}"
        case "one_of":
            return f"is one of {', '.join(map(str, limit))}"
        case "finite":
            return "is finite"
    if isinstance(limit, float | Decimal):  # One spelling for 1, 1.0 and 1.00.
        limit = f"{Decimal(str(limit)).normalize(Context(prec=99)):f}"
    return f"{_BOUNDS.get(kind, kind)} {limit}"


@dataclass(frozen=True, kw_only=True)
class Contract:
    name: str
    columns: tuple[Column, ...]
    extra: Literal["ignore", "allow", "forbid"] = "ignore"
    """Whether a column that is not declared is left out, passed on, or an error."""
    description: str | None = None
    faults: tuple[Diagnostic, ...] = field(default=(), compare=False)
    """What its author asked for that these values cannot express."""
    location: SourceLocation | None = field(default=None, compare=False)

    @cached_property
    def by_name(self) -> Mapping[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def schema(self) -> Schema:
        """The columns that declare a type."""
        return {column.name: column.type for column in self.columns if column.type}

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        rules = [rule for column in self.columns for rule in column.rules()]
        if key := [column.name for column in self.columns if column.key]:
            name = f"key ({', '.join(key)}) is unique"
            rules.append(Rule(name, expr.group_size(key).equals(1), key[0]))
        return tuple(rules)

    @cached_property
    def rejected(self) -> Contract:
        """The contract of the rows that break this one, each with the rules that it broke."""
        lifted = (
            replace(column, nullable=True, unique=False, key=False, constraints={})
            for column in self.columns
        )
        reasons = Column(name=FAILED_RULES, type="string", nullable=False)
        return Contract(name=f"Invalid[{self.name}]", columns=(*lifted, reasons), extra="allow")

    def mismatches(self, given: Mapping[str, str | None], giver: str) -> Iterator[Diagnostic]:
        """Why data with the `given` columns and types cannot meet this contract."""
        spare = [name for name in given if name not in self.by_name]
        for column in self.columns:
            if column.name not in given:
                message = f"{giver} has no column '{column.name}', which {self.name} requires."
                hint = did_you_mean(column.name, spare) or f"It has {quoted(given) or 'none'}."
                yield Diagnostic(Code.MISSING_COLUMN, message, hint=hint)
            elif not column.takes(found := given[column.name]):
                message = f"{giver} has '{column.name}' as {found}, but {self.name} declares"
                yield Diagnostic(Code.WRONG_TYPE, f"{message} {column.type}.")
        if spare and self.extra == "forbid":
            message = f"{giver} has the column {quoted(spare)}, which {self.name} forbids."
            yield Diagnostic(Code.FORBIDDEN_COLUMN, message)


def contract_of(declared: object) -> Contract | None:
    """The contract of a `Data` class. None for anything else, which stands for an open one."""
    if isinstance(declared, Contract):
        return declared
    describe = getattr(declared, "__contract__", None) if isinstance(declared, type) else None
    return describe() if describe else None
