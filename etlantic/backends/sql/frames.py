"""A frame is a lazy query. Steps that only pick, add or filter keep it one SELECT."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import sqlalchemy as sa

from etlantic.sdk import Code, Schema, did_you_mean, fault, quoted

if TYPE_CHECKING:
    from sqlglot import exp

    from etlantic.backends.sql.engine import SqlEngine

Column: TypeAlias = sa.ColumnElement[Any]


@dataclass(frozen=True, eq=False)
class Origin:
    """The user's own query, and the subquery that it became."""

    native: Any
    statement: Any
    subquery: sa.Subquery
    columns: Mapping[str, Column]


@dataclass(frozen=True, eq=False, repr=False)
class SqlFrame:
    """Use it like a SQLAlchemy table, as in `select(frame).where(frame.c.age > 18)`, or through
    `frame.sql("SELECT * FROM self")`."""

    engine: SqlEngine
    source: sa.FromClause
    columns: Mapping[str, Column]
    types: Schema
    """Those known so far. The database is asked for the rest."""
    conditions: tuple[Column, ...] = ()
    origin: Origin | None = None

    @cached_property
    def statement(self) -> sa.Select[Any]:
        return self.selecting(self.columns)

    @property
    def schema(self) -> Schema:
        # Python 3.11's cached_property has one lock for all frames. Waiting for the database under
        # it would deadlock with a thread that asks for a schema within its transaction.
        if (schema := vars(self).get("_schema")) is None:
            known = self.types
            if not known.keys() >= self.columns.keys():
                known = {**self.engine.describe(self.statement), **known}
            schema = vars(self)["_schema"] = {name: known[name] for name in self.columns}
        return schema

    @property
    def c(self) -> Any:
        return self._subquery.c

    def sql(self, query: str | exp.Query, /, **named: object) -> SqlFrame:
        """A query over this frame, named `self`. Keywords are more frames, or `:name` values."""
        frames = {name: value for name, value in named.items() if self.engine.is_frame(value)}
        values = {name: value for name, value in named.items() if name not in frames}
        return self.engine.query(query, {"self": self, **frames}, values)

    def selecting(self, columns: Mapping[str, Column]) -> sa.Select[Any]:
        labelled = (column.label(exact(name)) for name, column in columns.items())
        return sa.select(*labelled).select_from(self.source).where(*self.conditions)

    def column(self, name: str) -> Column:
        if name not in self.columns:
            message = f"The data has no column '{name}'. It has {quoted(self.columns)}."
            raise fault(Code.MISSING_COLUMN, message, did_you_mean(name, self.columns))
        return self.columns[name]

    def type_of(self, name: str) -> str:
        self.column(name)
        return self.types.get(name) or self.schema[name]

    def nested(self, statement: sa.SelectBase | None = None) -> SqlFrame:
        """A frame that reads this one, or a `statement` with its columns, as a subquery."""
        source = (self.statement if statement is None else statement).subquery()
        columns = dict(zip(self.columns, source.c, strict=True))
        return replace(self, source=source, columns=columns, conditions=())

    @cached_property
    def _subquery(self) -> sa.Subquery:
        return self.statement.subquery()

    def __clause_element__(self) -> sa.Subquery:
        return self._subquery

    def __repr__(self) -> str:
        return f"SqlFrame({quoted(self.columns)})"


def exact(name: str) -> sa.quoted_name:
    return sa.quoted_name(name, quote=True)
