"""Translate expressions to PySpark columns. They mean the same with ANSI mode on or off."""

from __future__ import annotations

import operator
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from pyspark.sql import Column, Window
from pyspark.sql import functions as F

from etlantic.backends.pyspark.functions import ARITHMETIC, FUNCTIONS, arithmetic
from etlantic.sdk import Expr, Schema, expr
from etlantic.transform.types import of_value

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def literal(value: object) -> Column:
    # PySpark would read a datetime in the driver's own zone, where an hour can occur twice.
    if isinstance(value, datetime) and value.tzinfo is not None:
        return F.timestamp_micros(F.lit((value - EPOCH) // timedelta(microseconds=1)))
    if isinstance(value, datetime):
        return F.lit(value.isoformat(" ")).cast("timestamp_ntz")
    if isinstance(value, date):  # Py4J cannot pass a date before the year 1000.
        return F.lit(value.isoformat()).cast("date")
    if isinstance(value, Decimal) and (type_ := of_value(value)):
        return F.lit(f"{value:f}").cast(type_)
    return F.lit(value)


def _try_cast(column: Column, type_: str, source: Expr) -> Column:
    if hasattr(type(column), "try_cast"):
        return column.try_cast(type_)
    # Spark 3.5 has it only in SQL, so there it applies to plain columns.
    return F.expr(f"try_cast({quote(source.value)} AS {type_})")


_OVER_ARGUMENTS: dict[str, Callable[..., Column]] = {
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "eq": operator.eq,
    "ne": operator.ne,
    "gt": operator.gt,
    "ge": operator.ge,
    "lt": operator.lt,
    "le": operator.le,
    "is_null": lambda value: value.isNull(),
    "is_true": lambda value: F.coalesce(value, F.lit(False)),
    "only_if": lambda value, condition: F.when(condition, value),
    "occurrence": lambda key: F.row_number().over(Window.partitionBy(key).orderBy(key)),
    "count": lambda: F.count(F.lit(1)),
    "count_if": F.count_if,
    "min": F.min,
    "max": F.max,
    "collect": F.collect_list,
    "digest": lambda hashes: F.sum(F.shiftright(hashes, expr.DIGEST_SHIFT)),
}

_WITH_VALUE: dict[str, Callable[..., Column]] = {
    "col": lambda name: F.col(quote(name)),
    "lit": literal,
    "native": lambda column: column,
    "is_in": lambda values, column: column.isin(list(values)),
    "matches": lambda pattern, text: text.rlike(pattern),
    "group_size": lambda names: F.count(F.lit(1)).over(Window.partitionBy(*map(quote, names))),
    "group_max": lambda names, value: F.max(value).over(Window.partitionBy(*map(quote, names))),
    "join_text": F.concat_ws,
}

OPERATIONS = frozenset(
    {*_OVER_ARGUMENTS, *_WITH_VALUE, *FUNCTIONS, *ARITHMETIC, "length", "row_hash", "try_cast"}
)


class Translator:
    """Each shared part of the expressions is translated once: a call may cross to the JVM."""

    def __init__(self, schema: Callable[[], Schema]) -> None:
        self._schema = schema
        self._done: dict[Expr, Column] = {}

    def __call__(self, node: Expr) -> Column:
        if node not in self._done:
            self._done[node] = self._translate(node)
        return self._done[node]

    def _translate(self, node: Expr) -> Column:
        arguments: list[Any] = [self(argument) for argument in node.args]
        if node.op in FUNCTIONS:
            return FUNCTIONS[node.op](node, *arguments)
        if node.op in ARITHMETIC:
            from etlantic.transform.lowering.build import present

            return arithmetic(node, arguments[0], arguments[1], lambda: self(present(node)))
        if node.op == "row_hash":
            return self._row_hash(node.value)
        if node.op == "length":
            return self._length(arguments[0], node.args[0])
        if node.op == "try_cast":
            return _try_cast(arguments[0], node.value, node.args[0])
        if node.op in _WITH_VALUE:
            return _WITH_VALUE[node.op](node.value, *arguments)
        return _OVER_ARGUMENTS[node.op](*arguments)

    def _length(self, column: Column, source: Expr) -> Column:
        if source.op == "col" and self._schema()[source.value].startswith("array<"):
            return F.when(column.isNotNull(), F.size(column))  # Without ANSI, null's size is -1.
        return F.length(column)

    def _row_hash(self, names: tuple[str, ...]) -> Column:
        # xxhash64 skips nulls, so (1, null) would equal (null, 1); and it refuses maps.
        schema = self._schema()
        parts = []
        for name, type_ in ((quote(name), schema[name]) for name in names):
            nested = "<" in type_ or type_ == "variant"
            value = f"to_json(named_struct('v', {name}))" if nested else name
            parts += [f"{name} IS NULL"] if type_ == "void" else [value, f"{name} IS NULL"]
        return F.expr(f"xxhash64({', '.join(parts)})")
