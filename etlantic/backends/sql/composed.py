"""SQL text with SQLAlchemy queries and bound values in its gaps."""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from etlantic.backends.sql.database import POSTGRESQL
from etlantic.sdk import Code, did_you_mean, fault, needs_extra

if TYPE_CHECKING:
    from sqlglot import exp


class Composed(sa.TextClause):
    inherit_cache = False

    def __init__(self, *parts: str | sa.ClauseElement) -> None:
        super().__init__("")
        self.parts = parts


@compiles(Composed)
def _render(element: Composed, compiler: SQLCompiler, **options: Any) -> str:
    binding = {key: value for key, value in options.items() if key == "literal_binds"}

    def text(part: str | sa.ClauseElement) -> str:
        if isinstance(part, str):
            return str(compiler.post_process_text(part))
        nested = isinstance(part, sa.TableClause) or bool(compiler.stack)
        return compiler.process(part, asfrom=nested, **binding)

    return "".join(map(text, element.parts))


def compose(
    query: str | exp.Query,
    tables: Mapping[str, sa.SelectBase],
    values: Mapping[str, sa.ColumnElement[Any]],
    dialect: str,
) -> Composed:
    """`query` with each named table and `:name` placeholder filled in."""
    with needs_extra("sql"):
        import sqlglot
        from sqlglot import exp

    dialect = "postgres" if dialect == POSTGRESQL else dialect
    tree = sqlglot.parse_one(query, dialect=dialect) if isinstance(query, str) else query.copy()
    if not isinstance(tree, exp.Query):
        raise fault(Code.INVALID_ARGUMENT, f"A frame needs a query, not {tree.key.upper()}.")
    mark = uuid.uuid4().hex
    fillings: list[sa.ClauseElement] = []

    def gap(filling: sa.ClauseElement) -> exp.Var:
        fillings.append(filling)
        return exp.Var(this=f"{mark}{len(fillings) - 1}{mark}")

    own = {cte.alias for cte in tree.find_all(exp.CTE)}
    if clash := own & set(tables):
        raise fault(Code.INVALID_ARGUMENT, f"'{clash.pop()}' names both a frame and a CTE.")
    for table in list(tree.find_all(exp.Table)):
        if table.name in tables and not table.db:
            alias = table.args.get("alias") or exp.TableAlias(this=table.this)
            joins = table.args.get("joins")
            table.replace(exp.Subquery(this=gap(tables[table.name]), alias=alias, joins=joins))
    for holder in list(tree.find_all(exp.Placeholder)):
        if holder.name not in values:
            hint = did_you_mean(holder.name, values)
            raise fault(Code.INVALID_ARGUMENT, f"The query has no value for :{holder.name}.", hint)
        holder.replace(gap(values[holder.name]))
    pieces = enumerate(tree.sql(dialect, copy=False).split(mark))
    return Composed(*(fillings[int(piece)] if index % 2 else piece for index, piece in pieces))
