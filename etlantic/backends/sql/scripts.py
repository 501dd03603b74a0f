"""Queries as text that stands by itself, for people to read and run."""

from __future__ import annotations

import re
from datetime import date, datetime
from decimal import Decimal
from itertools import accumulate
from typing import Any

import sqlalchemy as sa
import sqlglot
from sqlalchemy.dialects.postgresql.base import PGCompiler
from sqlglot import exp

from etlantic.backends.sql.engine import SqlEngine
from etlantic.backends.sql.frames import SqlFrame
from etlantic.sdk import Schema
from etlantic.transform.faults import without_marks

_ATOMS = (exp.Paren, exp.Column, exp.Literal, exp.Cast)
_NESTING = re.compile(r"[()]|\bCASE\b|\bEND\b")
_DEEPEST_LAID_OUT = 25
"""sqlglot runs out of stack at about 35 levels. A deeper query stays as it was compiled."""


class _Spelling(PGCompiler):
    """Writes the values that a run leaves to the driver."""

    def render_literal_value(self, value: Any, type_: sa.types.TypeEngine[Any]) -> str:
        match value:
            case datetime():
                return f"CAST('{value}' AS {'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'})"
            case date():
                return f"CAST('{value}' AS DATE)"
            case float():
                return f"CAST('{value}' AS DOUBLE)"
            case Decimal():
                return f"({value:f})"
        return str(super().render_literal_value(value, type_))  # type: ignore[no-untyped-call]


def named_table(engine: SqlEngine, name: str, schema: Schema) -> SqlFrame:
    """A frame over a table that need not exist."""
    return engine.over(sa.table(sa.quoted_name(name, quote=True)), schema)


def standalone(frame: SqlFrame) -> str:
    """The frame's query, with its values written in."""
    options = {"literal_binds": True}
    text = str(_Spelling(frame.engine.named_dialect, frame.statement, compile_kwargs=options))
    text = without_marks(text)
    depths = accumulate(1 if mark in ("(", "CASE") else -1 for mark in _NESTING.findall(text))
    return _laid_out(text) if max(depths, default=0) <= _DEEPEST_LAID_OUT else text


def _laid_out(text: str) -> str:
    query = sqlglot.parse_one(text, dialect="duckdb")
    for brackets in reversed(list(query.find_all(exp.Paren))):
        if isinstance(brackets.this, _ATOMS) or isinstance(brackets.parent, exp.Alias | exp.Cast):
            brackets.replace(brackets.this)
    return query.sql("duckdb", pretty=True, copy=False)
