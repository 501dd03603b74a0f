"""Translate expressions to Polars expressions."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import polars as pl

from etlantic.backends.polars import types
from etlantic.backends.polars.functions import FUNCTIONS
from etlantic.sdk import Expr, expr


def named(name: str) -> pl.Expr:
    """Polars would read `*` and `^...$` as patterns."""
    if name == "*" or name.startswith("^"):
        return pl.selectors.by_name(name).as_expr()
    return pl.col(name)


def _plain(value: Any) -> Any:
    return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value


def _is_in(values: Sequence[object], value: pl.Expr) -> pl.Expr:
    if any(isinstance(member, float | Decimal | datetime) for member in values) or len(values) < 9:
        # Unlike is_in, a comparison brings both sides to one type.
        return pl.any_horizontal(value == pl.lit(_plain(member)) for member in values)
    return value.is_in(list(values))


def _join_text(separator: str, *parts: pl.Expr) -> pl.Expr:
    return pl.concat_str(parts or [pl.lit("")], separator=separator, ignore_nulls=True)


def _count_if(holds: pl.Expr) -> pl.Expr:
    # A constant condition holds for every row, and a plain sum would count it once.
    return (holds if holds.meta.root_names() else pl.repeat(True, pl.len()) & holds).sum()


def _row_hash(names: Sequence[str]) -> pl.Expr:
    return pl.struct([named(name) for name in names]).hash().reinterpret(signed=True)


_OVER_ARGUMENTS: dict[str, Callable[..., pl.Expr]] = {
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    **{name: getattr(operator, name) for name in ("eq", "ne", "gt", "ge", "lt", "le")},
    "is_null": pl.Expr.is_null,
    "is_true": lambda value: value.cast(pl.Boolean).fill_null(False),
    "only_if": lambda value, condition: pl.when(condition).then(value),
    "occurrence": lambda key: pl.int_range(1, pl.len() + 1).over(key),
    "count": pl.len,
    "count_if": _count_if,
    "min": pl.Expr.min,
    "max": pl.Expr.max,
    "collect": lambda value: value.drop_nulls().implode(),
    "digest": lambda hashes: (hashes // (1 << expr.DIGEST_SHIFT)).sum(),
}

_WITH_VALUE: dict[str, Callable[..., pl.Expr]] = {
    "lit": lambda value: pl.lit(_plain(value)),
    "native": lambda expression: expression,
    "is_in": _is_in,
    "join_text": _join_text,
    "matches": lambda pattern, text: text.cast(pl.String).str.contains(pattern),
    "row_hash": _row_hash,
    "group_size": lambda names: pl.len().over([*map(named, names)]).cast(pl.Int64),
    "group_max": lambda names, value: value.max().over([*map(named, names)]),
}

OPERATIONS = frozenset({*_OVER_ARGUMENTS, *_WITH_VALUE, *FUNCTIONS, "col", "length", "try_cast"})


def translate(node: Expr, schema: pl.Schema) -> pl.Expr:
    arguments = [translate(argument, schema) for argument in node.args]
    if node.op == "col":
        return _comparable(node.value, schema.get(node.value))
    if node.op in FUNCTIONS:
        return FUNCTIONS[node.op](node, *arguments)
    if node.op in _WITH_VALUE:
        return _WITH_VALUE[node.op](node.value, *arguments)
    if node.op in _OVER_ARGUMENTS:
        return _OVER_ARGUMENTS[node.op](*arguments)
    (value,) = arguments
    dtype = pl.LazyFrame(schema=schema).select(value).collect_schema().dtypes()[0]
    if node.op == "try_cast":
        return _try_cast(value, dtype, types.native(node.value))
    return value.list.len() if dtype == pl.List else value.cast(pl.String).str.len_chars()


def _comparable(name: str, dtype: pl.DataType | None) -> pl.Expr:
    """Polars compares neither across time zones, nor a category with a text that it lacks."""
    if isinstance(dtype, pl.Datetime | pl.Categorical | pl.Enum):
        return named(name).cast(types.native(types.neutral(dtype)))
    return named(name)


def _try_cast(value: pl.Expr, source: pl.DataType, target: pl.DataType) -> pl.Expr:
    if source == pl.String and target.is_temporal():
        # With no format, Polars takes the first value's spelling and drops every other.
        text = value.str.strip_chars().str.replace(" ", "T", literal=True)
        spellings = (
            "%Y-%m-%dT%H:%M:%S%.f%#z",
            "%Y-%m-%dT%H:%M:%S%.f",
            "%Y-%m-%dT%H:%M",
            "%Y-%m-%d",
        )
        value = pl.coalesce(
            text.str.to_datetime(spelling, time_unit="us", time_zone="UTC", strict=False)
            for spelling in spellings
        )
    return value.cast(target, strict=False)
