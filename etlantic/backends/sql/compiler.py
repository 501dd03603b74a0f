"""Compile portable plans to one SQLGlot query, with a common table for each relation.

Its expressions come from the engine's table of operations, with values bound and names quoted.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlglot import exp

from etlantic.backends.sql import types
from etlantic.backends.sql.columns import Translator, capabilities
from etlantic.backends.sql.composed import compose
from etlantic.backends.sql.database import POSTGRESQL
from etlantic.backends.sql.frames import Column, SqlFrame
from etlantic.sdk import Expr, Schema
from etlantic.transform import relations as rel
from etlantic.transform.compiler import UNFRAMED, Compiler

if TYPE_CHECKING:
    from etlantic.backends.sql.engine import SqlEngine


@dataclass(frozen=True)
class _Query:
    name: str
    schema: Schema
    tables: dict[str, exp.Query]
    """This one, last, and those that it reads."""

    @property
    def table(self) -> exp.Table:
        return exp.table_(self.name, quoted=True)


class SqlCompiler(Compiler[_Query]):
    def __init__(self, engine: SqlEngine) -> None:
        supported = capabilities(engine.dialect)
        assert supported is not None
        self.capabilities = supported
        self._engine = engine
        self._frames: dict[str, sa.SelectBase] = {}
        self._gaps: dict[str, Column] = {}
        self._count = 0

    def finish(self, result: _Query) -> SqlFrame:
        *earlier, (_, query) = result.tables.items()
        common = [exp.CTE(this=each.copy(), alias=_alias(name)) for name, each in earlier]
        query = query.copy()
        query.set("with_", exp.With(expressions=common) if common else None)
        text = compose(query, self._frames, self._gaps, self._engine.dialect)
        return self._engine.over(text.columns().subquery(), result.schema)

    def scan(self, node: rel.Scan, frame: Any) -> _Query:
        self._frames[name := f"_etl_input{len(self._frames)}"] = self._engine.frame(frame).statement
        # A UUID or an enum counts as a string, and a numeric without bounds as a wide decimal.
        loose = ("string", types.UNBOUNDED_DECIMAL)
        columns = [
            _as(self._cast(_column(column), type_), column) if type_ in loose else _column(column)
            for column, type_ in node.schema.items()
        ]
        return self._define(node, _select(columns, exp.table_(name, quoted=True)))

    def project(self, node: rel.Project, source: _Query) -> _Query:
        translate = self._translator(source)
        columns = [
            _column(name) if rel.is_kept((name, value)) else _as(self._gap(translate(value)), name)
            for name, value in node.columns.items()
        ]
        return self._define(node, _select(columns, source.table), source)

    def filter(self, node: rel.Filter, source: _Query) -> _Query:
        condition = self._gap(self._translator(source)(node.condition))
        return self._define(node, _all(source).where(condition, copy=False), source)

    def sort(self, node: rel.Sort, source: _Query) -> _Query:
        return self._define(node, self._sorted(source, node.keys), source)

    def limit(self, node: rel.Limit, source: _Query) -> _Query:
        query = self._sorted(source, node.order).limit(self._gap(sa.literal(node.count.value)))
        return self._define(node, query.offset(node.offset) if node.offset else query, source)

    def deduplicate(self, node: rel.Deduplicate, source: _Query) -> _Query:
        if node.whole_rows:
            return self._define(node, _all(source).distinct(copy=False), source)
        return super().deduplicate(node, source)

    def aggregate(self, node: rel.Aggregate, source: _Query) -> _Query:
        translate = self._translator(source)
        measures = [
            _as(self._cast(self._gap(translate(measure)), measure.type), name)
            for name, measure in node.measures.items()
        ]
        query = _select([*map(_column, node.keys), *measures], source.table)
        return self._define(node, query.group_by(*map(_column, node.keys), copy=False), source)

    def windowed(self, node: rel.Windowed, source: _Query) -> _Query:
        translate = self._translator(source)

        def over(function: Expr) -> exp.Expr:
            return exp.Window(
                this=self._gap(translate(function)),
                partition_by=[_column(key) for key in node.partition],
                order=self._order(source, node.order),
                spec=None if function.op in UNFRAMED else _frame(node.frame),
            )

        added = [_as(self._cast(over(f), f.type), name) for name, f in node.functions.items()]
        return self._define(
            node, _select([*map(_column, source.schema), *added], source.table), source
        )

    def join(self, node: rel.Join, left: _Query, right: _Query) -> _Query:
        terms: list[exp.Expr] = [_column(first).eq(_column(second)) for first, second in node.keys]
        if node.condition is not None:
            terms.append(exp.paren(self._gap(self._translator(left, right)(node.condition))))
        query = _select([_column(name) for name in node.schema], left.table)
        if node.how in ("semi", "anti"):
            found = exp.Exists(this=_select([exp.Literal.number(1)], right.table).where(*terms))
            query = query.where(found if node.how == "semi" else exp.Not(this=found), copy=False)
        else:
            query = query.join(right.table, on=[*terms] or None, join_type=node.how, copy=False)
        return self._define(node, query, left, right)

    def union(self, node: rel.Union, left: _Query, right: _Query) -> _Query:
        both = exp.union(_all(left), _all(right), distinct=False, copy=False)
        return self._define(node, both, left, right)

    def _define(self, node: rel.Relation, query: exp.Query, *sources: _Query) -> _Query:
        self._count += 1
        name = f"_etl_q{self._count}"
        earlier = {key: table for source in sources for key, table in source.tables.items()}
        return _Query(name, node.schema, {**earlier, name: query})

    def _translator(self, *sources: _Query) -> Translator:
        schema = {name: type_ for source in sources for name, type_ in source.schema.items()}
        return Translator(self._engine.over(sa.table(sources[0].name), schema))

    def _gap(self, filling: Column) -> exp.Expr:
        self._gaps[name := f"gap{len(self._gaps)}"] = filling
        return exp.Placeholder(this=name)

    def _cast(self, value: exp.Expr, type_: str) -> exp.Expr:
        return exp.Cast(
            this=value, to=exp.Var(this=types.declare(type_, self._engine.dialect).text)
        )

    def _sorted(self, source: _Query, keys: Sequence[rel.SortKey]) -> exp.Select:
        query = _all(source)
        query.set("order", self._order(source, keys))
        return query

    def _order(self, source: _Query, keys: Sequence[rel.SortKey]) -> exp.Order | None:
        def ordered(key: rel.SortKey) -> exp.Expr:
            value: exp.Expr = _column(key.column)
            if self._engine.dialect == POSTGRESQL and source.schema[key.column] == "string":
                value = exp.Collate(this=value, expression=exp.to_identifier("C", quoted=True))
            # Spelled out, because a database's default placement of nulls is a setting.
            direction = "DESC" if key.descending else "ASC"
            placement = f"{direction} NULLS {'FIRST' if key.nulls_first else 'LAST'}"
            return exp.Var(this=f"{value.sql('postgres')} {placement}")

        return exp.Order(expressions=list(map(ordered, keys))) if keys else None


def _column(name: str) -> exp.Column:
    return exp.column(name, quoted=True)


def _alias(name: str) -> exp.TableAlias:
    return exp.TableAlias(this=exp.to_identifier(name, quoted=True))


def _as(value: exp.Expr, name: str) -> exp.Expr:
    return exp.Alias(this=value, alias=exp.to_identifier(name, quoted=True))


def _select(columns: Sequence[exp.Expr], table: exp.Table) -> exp.Select:
    return exp.Select(expressions=list(columns)).from_(table, copy=False)


def _all(source: _Query) -> exp.Select:
    return _select([_column(name) for name in source.schema], source.table)


def _frame(frame: rel.WindowFrame) -> exp.WindowSpec:
    bounds: dict[str, object] = {}
    for end, offset, side in (("start", frame.start, "PRECEDING"), ("end", frame.end, "FOLLOWING")):
        if offset is None:
            bounds |= {end: "UNBOUNDED", f"{end}_side": side}
        elif offset:
            bounds |= {
                end: exp.Literal.number(abs(offset)),
                f"{end}_side": "PRECEDING" if offset < 0 else "FOLLOWING",
            }
        else:
            bounds[end] = "CURRENT ROW"
    return exp.WindowSpec(kind="RANGE" if frame.by_value else "ROWS", **bounds)
