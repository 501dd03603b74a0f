"""SQLAlchemy selects, ORM queries and Moltres frames, on their way in and out of the engine."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy.sql import visitors

from etlantic.backends.sql.frames import Column, Origin, SqlFrame
from etlantic.sdk import Code, fault

_QUALIFIED = re.compile(r'"[^"]+"\."([^"]+)"')


def is_moltres(value: object) -> bool:
    return hasattr(type(value), "to_sqlalchemy") and hasattr(type(value), "collect")


def is_orm_query(value: object) -> bool:
    return hasattr(type(value), "with_entities")


def is_native(value: object) -> bool:
    selectable = isinstance(value, sa.SelectBase | sa.FromClause | sa.TextClause)
    return selectable or is_orm_query(value) or is_moltres(value)


def statement_of(native: Any, dialect: str) -> Any:
    if is_moltres(native):
        return native.to_sqlalchemy(dialect=dialect)
    if is_orm_query(native):
        return _under_own_names(native.enable_eagerloads(False))
    if isinstance(native, sa.TextClause):
        return native.columns()
    return sa.select(native) if isinstance(native, sa.FromClause) else native


def _under_own_names(query: Any) -> Any:
    """After a union, SQLAlchemy labels `id` as `orders_id`, though its rows still say `id`."""
    statement = query.statement
    sources = statement.get_final_froms() if isinstance(statement, sa.Select) else ()
    if not any(isinstance(getattr(each, "element", None), sa.CompoundSelect) for each in sources):
        return statement
    selected: list[tuple[str, Any]] = []
    for each in query.column_descriptions:
        if isinstance(entity := each["expr"], type):
            mapped: Any = sa.inspect(entity)
            selected += [(one.expression.name, one.class_attribute) for one in mapped.column_attrs]
        else:
            selected.append((each["name"], each["expr"]))
    names = {name for name, _ in selected if name}
    if not len(names) == len(selected) == len(statement.subquery().c):
        return statement
    return query.with_entities(*(column.label(name) for name, column in selected)).statement


def expression_of(native: Any, dialect: str) -> Column:
    """A SQLAlchemy or Moltres expression, as the former."""
    if type(native).__module__.startswith("moltres."):
        from moltres.engine.dialects import get_dialect
        from moltres.sql.expression_compiler import ExpressionCompiler

        native = ExpressionCompiler(get_dialect(dialect)).compile_expr(native)
    if isinstance(native, sa.TextClause):
        return sa.type_coerce(sa.Grouping(native), sa.Boolean)
    element = native.__clause_element__() if hasattr(native, "__clause_element__") else native
    if not isinstance(element, sa.ColumnElement):
        message = f"A {type(native).__name__} is not a SQLAlchemy or Moltres expression."
        raise fault(Code.INVALID_ARGUMENT, message)
    return element


def has_window(expressions: Iterable[Any]) -> bool:
    return any(isinstance(part, sa.Over) for each in expressions for part in visitors.iterate(each))


def bind(expression: Column, frame: SqlFrame) -> Column:
    """`expression` over the columns of `frame`: the very ones it names, or else by name."""
    outer = _tables(frame.origin)
    free = set(_free_columns(expression, outer))

    def column(part: Any) -> Any:
        if isinstance(part, sa.SelectBase) and not any(True for _ in _free_columns(part, outer)):
            return part  # It stands alone, even if it reads the same table.
        if not isinstance(part, sa.ColumnClause) or part not in free:
            return None
        if part.is_literal:
            qualified = _QUALIFIED.fullmatch(part.name)
            return frame.column(qualified[1]) if qualified else None
        same = frame.source.corresponding_column(part) if part.table is not None else None
        return frame.column(part.name) if same is None else same

    return _replaced(expression, column)


def reaching(frame: SqlFrame, expressions: Iterable[Column]) -> SqlFrame:
    """The same rows, from a subquery that also has the unselected columns which rules name."""
    origin = frame.origin
    if origin is None or frame.conditions or not _is_open(frame, origin):
        return frame
    statement, tables = origin.statement, _tables(origin)
    hidden = {
        part: None
        for expression in expressions
        for part in _free_columns(expression, tables)
        if part.table in tables and origin.subquery.corresponding_column(part) is None
    }
    if not hidden or statement._group_by_clauses or statement._distinct:
        return frame
    extra = (part.label(f"_etlantic_source_{index}") for index, part in enumerate(hidden))
    statement = statement.add_columns(*extra)
    source = statement.subquery()
    columns = dict(zip(frame.columns, source.c, strict=False))
    origin = Origin(origin.native, statement, source, columns)
    return replace(frame, source=source, columns=columns, origin=origin)


def as_native(frame: SqlFrame) -> Any:
    """The rows of `frame`, in the form of the query that it came from.

    Code written for that query keeps working on it, such as `query.filter(User.age > 18)`.
    """
    origin = frame.origin
    if origin is None:
        return frame
    native = origin.native
    if is_moltres(native):
        return as_moltres(frame, native.database)
    if _is_open(frame, origin):
        inner = dict(zip(origin.subquery.c, origin.statement.selected_columns, strict=True))
        conditions = [_replaced(each, inner.get) for each in frame.conditions]
        query = native if is_orm_query(native) or native is origin.statement else sa.select(native)
        grouped = origin.statement._group_by_clauses
        return query.having(*conditions) if grouped else query.where(*conditions)
    start = native.session.query if is_orm_query(native) else sa.select
    if (entity := entity_of(frame)) is not None:
        key = sa.inspect(entity).mapper.primary_key
        if all(column.name in frame.columns for column in key):
            taken = frame.selecting({column.name: frame.column(column.name) for column in key})
            return start(entity).where(sa.tuple_(*key).in_(taken.correlate(None)))
    # Under the table's name, so that naming the table again is an error and not a cross join.
    names = [table.name for table in _tables(origin) if isinstance(table, sa.Table)]
    return start(frame.statement.subquery(min(names, default=None)))


def entity_of(frame: SqlFrame) -> Any:
    """The mapped class whose whole rows the frame's first query selects, or None."""
    native = frame.origin and frame.origin.native
    selected: Any = [] if is_moltres(native) else getattr(native, "column_descriptions", [])
    whole = len(selected) == 1 and isinstance(selected[0]["expr"], type)
    return selected[0]["expr"] if whole else None


def as_moltres(frame: SqlFrame, database: Any) -> Any:
    """Moltres takes a query as text, so the values in it get names that no other query has."""
    from moltres.dataframe.core.dataframe import DataFrame
    from moltres.logical.plan import RawSQL

    compiled = frame.statement.compile(
        dialect=frame.engine.named_dialect, compile_kwargs={"render_postcompile": True}
    )
    prefix, values = f"p{uuid.uuid4().hex[:8]}_", dict(compiled.params or {})
    text = re.sub(
        r"(?<![:\w]):(\w+)",
        lambda found: f":{prefix}{found[1]}" if found[1] in values else f"\\{found[0]}",
        str(compiled),
    )
    named = {prefix + name: value for name, value in values.items()}
    return DataFrame(plan=RawSQL(sql=text, params=named), database=database)


def _replaced(expression: Column, replacement: Callable[[Any], Any]) -> Column:
    def swap(element: Any, **kw: Any) -> Any:
        return replacement(element)

    return visitors.replacement_traverse(expression, {}, swap)


def _is_open(frame: SqlFrame, origin: Origin) -> bool:
    """Whether `frame` only filters a query whose own clauses could do the same."""
    statement = origin.statement
    return (
        frame.source is origin.subquery
        and frame.columns.keys() == origin.columns.keys()
        and all(column is origin.columns[name] for name, column in frame.columns.items())
        and all(column.table is origin.subquery for column in origin.columns.values())
        and isinstance(statement, sa.Select)
        and not (statement._has_row_limiting_clause or "DISTINCT ON" in frame.engine.text(frame))
        and not has_window(statement.selected_columns)
    )


def _tables(origin: Origin | None) -> set[Any]:
    """What the query reads directly, looking through joins."""
    if origin is None or not isinstance(origin.statement, sa.Select):
        return set()
    pending, found = list(origin.statement.get_final_froms()), set()
    while pending:
        source = pending.pop()
        if isinstance(source, sa.Join):
            pending += [source.left, source.right]
        else:
            found.add(source)
    return found


def _free_columns(part: Any, outer: set[Any]) -> Iterator[sa.ColumnClause[Any]]:
    """The columns that belong to the row under test, and not to a subquery of the expression."""
    if isinstance(part, sa.ColumnClause):
        yield part
    elif isinstance(part, sa.Select):
        sources = set(part.get_final_froms())
        if len(sources) > 1:  # SQLAlchemy correlates the tables that the outer query reads.
            inside = (each for each in visitors.iterate(part) if isinstance(each, sa.ColumnClause))
            yield from (each for each in inside if each.table in sources & outer)
    elif not isinstance(part, sa.SelectBase):
        for child in part.get_children():
            yield from _free_columns(child, outer)
