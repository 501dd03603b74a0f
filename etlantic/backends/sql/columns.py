"""Translate expressions to SQL. They mean the same on each database."""

from __future__ import annotations

import json
import operator
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import reduce
from typing import Any

import sqlalchemy as sa
from sqlalchemy import func

from etlantic.backends.sql import functions, natives, types
from etlantic.backends.sql.composed import Composed
from etlantic.backends.sql.database import DUCKDB, POSTGRESQL, SQLITE, SQLITE_HASH
from etlantic.backends.sql.frames import Column, SqlFrame
from etlantic.sdk import Expr, expr, schema
from etlantic.transform.compiler import Capabilities

_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "gt", "ge", "lt", "le")}
_OVER_ARGUMENTS: dict[str, Callable[..., Column]] = {
    "and": sa.and_,
    "or": sa.or_,
    "not": sa.not_,
    "is_null": lambda value: value.is_(None),
    "is_true": lambda value: func.coalesce(value, sa.false(), type_=sa.Boolean),
    "only_if": lambda value, condition: sa.case((condition, value)),
    "occurrence": lambda key: func.row_number().over(partition_by=key),
    "count": func.count,
    "count_if": lambda condition: func.count(sa.case((condition, sa.literal_column("1")))),
    "digest": lambda hashes: sa.cast(
        func.sum(hashes.op(">>")(sa.literal_column(str(expr.DIGEST_SHIFT)))), sa.BigInteger
    ),
}
_METHODS = (
    "col lit native is_in try_cast length matches row_hash group_size group_max join_text max min "
    "collect"
)
OPERATIONS = frozenset({*_COMPARISONS, *_OVER_ARGUMENTS, *_METHODS.split()})

_NUMBER = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"
_WHOLE_NUMBER = r"^\s*[-+]?\d+\s*$"
_MOMENT = r"^\s*\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])([ T]\d\d:\d\d.*)?\s*$"
_MIDNIGHT = " 00:00:00.000000"


def capabilities(dialect: str) -> Capabilities | None:
    if dialect not in functions.TEMPLATES:
        return None
    operations = OPERATIONS | set(functions.TEMPLATES[dialect])
    return Capabilities(f"sql ({dialect})", operations, full_join_needs_key=dialect == POSTGRESQL)


def literal(value: object, dialect: str) -> Column:
    """A bound value. Nothing of it becomes SQL text."""
    if value is None:
        return sa.null()
    if isinstance(value, bool):
        return sa.true() if value else sa.false()
    if isinstance(value, datetime) and value.tzinfo and dialect == SQLITE:
        return sa.literal(value.astimezone(UTC))
    if dialect != SQLITE and isinstance(value, float | Decimal | date):
        kind = "DOUBLE PRECISION" if isinstance(value, float) else ""
        bound = sa.literal(value, types.Declared(kind))
        return sa.cast(bound, types.Declared(kind)) if kind else bound
    return sa.literal(value)


def cast(column: Column, type_: str, dialect: str) -> Column:
    """SQLite keeps times as text, in SQLAlchemy's spelling."""
    if dialect != SQLITE or type_ not in (*schema.TEMPORAL, "time", "boolean"):
        return sa.cast(column, types.declare(type_, dialect))
    if type_ not in schema.TEMPORAL:
        return column
    if type_ == "date":
        return func.date(column)
    padding = func.substr(_MIDNIGHT, func.length(column, type_=sa.Integer) - 9)
    return func.substr(func.replace(column, "T", " ").concat(padding), 1, 26)


class Translator:
    def __init__(self, frame: SqlFrame) -> None:
        self._frame = frame
        self._dialect = frame.engine.dialect

    def __call__(self, node: Expr) -> Column:
        if node.op in _COMPARISONS:
            compared: Column = _COMPARISONS[node.op](*map(self._comparable, node.args))
            return compared
        if node.op in _OVER_ARGUMENTS:
            return _OVER_ARGUMENTS[node.op](*map(self, node.args))
        if node.op in functions.TEMPLATES.get(self._dialect, ()):
            return functions.render(node, list(map(self, node.args)), self._dialect)
        translated: Column = getattr(self, f"_{node.op}")(node.value, *node.args)
        return translated

    def type_of(self, node: Expr) -> str | None:
        """The neutral type, where it is plain without asking the database."""
        match node.op:
            case _ if node.type:
                return node.type
            case "col":
                return self._frame.type_of(node.value)
            case "only_if" | "max" | "min" | "group_max":
                return self.type_of(node.args[0])
            case "try_cast":
                return str(node.value)
            case "is_true" | "is_null":
                return "boolean"
        return None

    def value_of(self, measure: Expr, value: Any) -> Any:
        """What the driver gave for an aggregate, as the runtime expects it."""
        if measure.op == "collect":
            return json.loads(value) if self._dialect == SQLITE else value or []
        type_ = self.type_of(measure)
        if self._dialect == SQLITE and value is not None and type_ in schema.TEMPORAL:
            moment = datetime.fromisoformat(value)
            value = moment.date() if type_ == "date" else moment
        if type_ == "timestamp" and value is not None:
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        return value

    def _comparable(self, node: Expr) -> Column:
        """Text compares by code point, as in Python, and times by their value."""
        column, type_ = self(node), self.type_of(node)
        if self._dialect == POSTGRESQL and type_ == "string":
            return sa.cast(column, sa.Text).collate("C")
        if self._dialect == SQLITE and node.op == "col" and type_ in schema.TEMPORAL[1:]:
            return cast(column, type_, SQLITE)
        if self._dialect == SQLITE and node.op == "only_if":
            return sa.case((self(node.args[1]), self._comparable(node.args[0])))
        return column

    def _col(self, name: str) -> Column:
        return self._frame.column(name)

    def _lit(self, value: object) -> Column:
        return literal(value, self._dialect)

    def _native(self, value: object) -> Column:
        return natives.bind(natives.expression_of(value, self._dialect), self._frame)

    def _is_in(self, values: tuple[object, ...], node: Expr) -> Column:
        return self._comparable(node).in_([self._lit(value) for value in values])

    def _try_cast(self, type_: str, node: Expr) -> Column:
        column, dialect = self(node), self._dialect
        if dialect == DUCKDB:
            name = types.declare(type_, dialect).text
            return sa.Grouping(Composed("TRY_CAST(", column, f" AS {name})"))
        if self.type_of(node) != "string" or type_ == "string":
            return cast(column, type_, dialect)
        shape = _WHOLE_NUMBER if type_ in schema.INTEGERS else _NUMBER
        fits = self._matches(_MOMENT if type_ in schema.TEMPORAL else shape, node)
        return sa.case((fits, cast(column, type_, dialect)))

    def _length(self, _: None, node: Expr) -> Column:
        if (self.type_of(node) or "").startswith("array") and self._dialect == POSTGRESQL:
            return func.cardinality(self(node))
        return func.length(self._comparable(node))

    def _matches(self, pattern: str, node: Expr) -> Column:
        if self._dialect == DUCKDB:
            return func.regexp_matches(self(node), pattern, type_=sa.Boolean)
        return sa.cast(self(node), sa.Text).regexp_match(pattern)

    def _row_hash(self, names: tuple[str, ...]) -> Column:
        """Hashes are stored, so DuckDB's own, which may change with its version, will not do."""
        columns = [self._steady(name) for name in names]
        if self._dialect == POSTGRESQL:
            text = sa.cast(func.row(*columns), sa.Text)
            return func.hashtextextended(text, sa.literal_column("0"), type_=sa.BigInteger)
        if self._dialect == DUCKDB:
            unsigned = func.md5_number_lower(sa.cast(func.json_array(*columns), sa.Text))
            wide = sa.cast(unsigned, types.Declared("HUGEINT"))
            return sa.cast(wide.op("-")(sa.literal_column(str(2**63))), sa.BigInteger)
        quoted = [func.quote(column).concat(sa.literal_column("','")) for column in columns]
        return sa.Function(SQLITE_HASH, reduce(sa.ColumnElement.concat, quoted), type_=sa.Integer)

    def _steady(self, name: str) -> Column:
        """An instant prints the same in every time zone."""
        zoned = self._frame.type_of(name) == "timestamp" and self._dialect != SQLITE
        column = self._col(name)
        return func.timezone(sa.literal_column("'UTC'"), column) if zoned else column

    def _group_size(self, names: tuple[str, ...]) -> Column:
        return func.count().over(partition_by=[self._col(name) for name in names])

    def _group_max(self, names: tuple[str, ...], node: Expr) -> Column:
        return sa.over(self._max(None, node), partition_by=[self._col(name) for name in names])

    def _join_text(self, separator: str, *parts: Expr) -> Column:
        if not parts:
            return sa.literal("")
        if self._dialect != SQLITE:
            return func.concat_ws(sa.cast(separator, sa.Text), *map(self, parts), type_=sa.Text)
        pieces: list[Column] = [
            func.coalesce(sa.literal(separator).concat(self(part)), "") for part in parts
        ]
        joined = reduce(sa.ColumnElement.concat, pieces)
        return func.substr(joined, len(separator) + 1, type_=sa.Text)

    def _max(self, _: None, node: Expr) -> sa.Function[Any]:
        if self._dialect == POSTGRESQL and self.type_of(node) == "boolean":
            return func.bool_or(self(node))
        return func.max(self._comparable(node))

    def _min(self, _: None, node: Expr) -> Column:
        if self._dialect == POSTGRESQL and self.type_of(node) == "boolean":
            return func.bool_and(self(node))
        return func.min(self._comparable(node))

    def _collect(self, _: None, node: Expr) -> Column:
        column = self(node)
        gather = "json_group_array" if self._dialect == SQLITE else "array_agg"
        return sa.Function(gather, column).filter(column.is_not(None))
