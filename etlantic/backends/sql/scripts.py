"""Queries as text that stands by itself, for people to read and run."""

from __future__ import annotations

import sqlalchemy as sa
import sqlglot
from sqlglot import exp

from etlantic.backends.sql.engine import SqlEngine
from etlantic.backends.sql.frames import SqlFrame
from etlantic.sdk import Schema

_ATOMS = (exp.Paren, exp.Column, exp.Literal, exp.Cast)


def named_table(engine: SqlEngine, name: str, schema: Schema) -> SqlFrame:
    """A frame over a table that need not exist."""
    return engine.over(sa.table(sa.quoted_name(name, quote=True)), schema)


def standalone(frame: SqlFrame) -> str:
    """The frame's query, with its values written in."""
    options = {"literal_binds": True}
    text = str(frame.statement.compile(dialect=frame.engine.named_dialect, compile_kwargs=options))
    query = sqlglot.parse_one(text, dialect="duckdb")
    for brackets in reversed(list(query.find_all(exp.Paren))):
        if isinstance(brackets.this, _ATOMS) or isinstance(brackets.parent, exp.Alias | exp.Cast):
            brackets.replace(brackets.this)
    return query.sql("duckdb", pretty=True, copy=False)
