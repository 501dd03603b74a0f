"""Queries as text that stands by itself, for people to read and run."""

from __future__ import annotations

import sqlalchemy as sa
import sqlglot

from etlantic.backends.sql.engine import SqlEngine
from etlantic.backends.sql.frames import SqlFrame
from etlantic.sdk import Schema


def named_table(engine: SqlEngine, name: str, schema: Schema) -> SqlFrame:
    """A frame over a table that need not exist."""
    return engine.over(sa.table(sa.quoted_name(name, quote=True)), schema)


def standalone(frame: SqlFrame) -> str:
    """The frame's query, with its values written in."""
    options = {"literal_binds": True}
    text = str(frame.statement.compile(dialect=frame.engine.named_dialect, compile_kwargs=options))
    return sqlglot.transpile(text, read="duckdb", write="duckdb", pretty=True)[0]
