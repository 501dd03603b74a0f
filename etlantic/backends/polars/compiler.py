"""Compile portable plans to lazy frames, so that adjacent steps become one query."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from etlantic.backends.polars import types
from etlantic.backends.polars.expressions import OPERATIONS, named, translate
from etlantic.backends.polars.functions import confined
from etlantic.backends.polars.windows import Frames, row_numbers
from etlantic.sdk import Expr
from etlantic.transform import relations as rel
from etlantic.transform.compiler import WINDOW_FUNCTIONS, Capabilities, Compiler


class PolarsCompiler(Compiler[pl.LazyFrame]):
    capabilities = Capabilities("polars", OPERATIONS | WINDOW_FUNCTIONS, joins_on_conditions=False)

    def scan(self, node: rel.Scan, frame: pl.LazyFrame) -> pl.LazyFrame:
        found, wanted = types.of(frame), _schema(node)
        columns = (named(n) if found[n] == t else named(n).cast(t) for n, t in wanted.items())
        return frame.lazy().select(columns)

    def project(self, node: rel.Project, source: pl.LazyFrame) -> pl.LazyFrame:
        # Unlike select, with_columns gives a constant to every row.
        schema = _schema(node.input)
        new = [entry for entry in node.columns.items() if not rel.is_kept(entry)]
        values = [translate(confined(value), schema).alias(name) for name, value in new]
        return (source.with_columns(values) if new else source).select(map(named, node.columns))

    def filter(self, node: rel.Filter, source: pl.LazyFrame) -> pl.LazyFrame:
        return source.filter(translate(confined(node.condition), _schema(node.input)))

    def sort(self, node: rel.Sort, source: pl.LazyFrame) -> pl.LazyFrame:
        return _sorted(source, node.keys)

    def limit(self, node: rel.Limit, source: pl.LazyFrame) -> pl.LazyFrame:
        return _sorted(source, node.order).slice(node.offset, node.count.value)

    def deduplicate(self, node: rel.Deduplicate, source: pl.LazyFrame) -> pl.LazyFrame:
        keys = [named(key) for key in node.keys]
        return _sorted(source, node.order).unique(keys, keep="first" if node.order else "any")

    def aggregate(self, node: rel.Aggregate, source: pl.LazyFrame) -> pl.LazyFrame:
        measures = [measure.alias(name) for name, measure in _measures(node.measures, node).items()]
        if not node.keys:
            return source.select(measures)
        return source.group_by([named(key) for key in node.keys]).agg(measures)

    def windowed(self, node: rel.Windowed, source: pl.LazyFrame) -> pl.LazyFrame:
        if not node.order and node.frame.end is None:
            keys = [named(key) for key in node.partition]
            totals = _measures(node.functions, node).items()
            return source.with_columns((v.over(keys) if keys else v).alias(n) for n, v in totals)
        if (numbers := row_numbers(node)) is not None:
            return source.with_columns(numbers.alias(name) for name in node.functions)
        order = (*map(rel.SortKey, node.partition), *node.order)
        return Frames(node, _schema(node.input)).add_to(_sorted(source, order))

    def join(self, node: rel.Join, left: pl.LazyFrame, right: pl.LazyFrame) -> pl.LazyFrame:
        if not node.keys:
            return left.join(right, how="cross")
        first, second = ([named(name) for name in side] for side in zip(*node.keys, strict=True))
        how: Any = node.how
        coalesce = None if how in ("semi", "anti") else False
        return left.join(right, left_on=first, right_on=second, how=how, coalesce=coalesce)

    def union(self, node: rel.Union, left: pl.LazyFrame, right: pl.LazyFrame) -> pl.LazyFrame:
        return pl.concat([left, right])


def _schema(node: rel.Relation) -> pl.Schema:
    return pl.Schema({name: types.native(type_) for name, type_ in node.schema.items()})


def _measures(measures: Mapping[str, Expr], node: rel.Relation) -> dict[str, pl.Expr]:
    schema = _schema(node.inputs[0])

    def measure(value: Expr) -> pl.Expr:
        if value.op == "max" and value.type in ("float", "double"):
            return named(value.args[0].value).nan_max()
        return translate(value, schema).cast(types.native(value.type))

    return {name: measure(value) for name, value in measures.items()}


def _sorted(frame: pl.LazyFrame, keys: Sequence[rel.SortKey]) -> pl.LazyFrame:
    if not keys:
        return frame
    return frame.sort(
        [named(key.column) for key in keys],
        descending=[key.descending for key in keys],
        nulls_last=[not key.nulls_first for key in keys],
    )
