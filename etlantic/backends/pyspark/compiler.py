"""Compile portable plans to DataFrames. It sets no conf, and uses no UDF."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from pyspark.sql import Column, DataFrame, Window, WindowSpec
from pyspark.sql import functions as F

from etlantic.backends.pyspark.columns import OPERATIONS, Translator, quote
from etlantic.backends.pyspark.functions import sum_over
from etlantic.sdk import Expr
from etlantic.transform import relations as rel
from etlantic.transform.compiler import UNFRAMED, Capabilities, Compiler


class PySparkCompiler(Compiler[DataFrame]):
    capabilities = Capabilities("pyspark", OPERATIONS)

    def scan(self, node: rel.Scan, frame: DataFrame) -> DataFrame:
        names = list(node.schema)
        return frame if frame.columns == names else frame.select([*map(quote, names)])

    def project(self, node: rel.Project, source: DataFrame) -> DataFrame:
        translate = _translator(node.input)
        return source.select(
            [
                quote(name) if rel.is_kept((name, value)) else translate(value).alias(name)
                for name, value in node.columns.items()
            ]
        )

    def filter(self, node: rel.Filter, source: DataFrame) -> DataFrame:
        return source.where(_translator(node)(node.condition))

    def sort(self, node: rel.Sort, source: DataFrame) -> DataFrame:
        return source.orderBy(_keys(node.keys))

    def limit(self, node: rel.Limit, source: DataFrame) -> DataFrame:
        source = source.orderBy(_keys(node.order)) if node.order else source
        return (source.offset(node.offset) if node.offset else source).limit(node.count.value)

    def deduplicate(self, node: rel.Deduplicate, source: DataFrame) -> DataFrame:
        return source.distinct() if node.whole_rows else super().deduplicate(node, source)

    def aggregate(self, node: rel.Aggregate, source: DataFrame) -> DataFrame:
        translate = _translator(node.input)
        measures = [translate(value).alias(name) for name, value in node.measures.items()]
        return source.groupBy([quote(key) for key in node.keys]).agg(*measures)

    def windowed(self, node: rel.Windowed, source: DataFrame) -> DataFrame:
        translate = _translator(node.input)
        ordered = Window.partitionBy([quote(key) for key in node.partition])
        ordered = ordered.orderBy(_keys(node.order)) if node.order else ordered
        framed = _framed(ordered, node.frame)

        def column(function: Expr) -> Column:
            if function.op in ("sum", "avg"):
                return sum_over(
                    function, translate(function.args[0]), framed, node.frame.start is not None
                )
            result = translate(function).over(ordered if function.op in UNFRAMED else framed)
            if len(function.args) > 1:  # PySpark takes a default only as a Python value.
                there = getattr(F, function.op)(F.lit(True), function.value).over(ordered)
                result = F.when(there, result).otherwise(translate(function.args[1]))
            return result.cast(function.type)

        return source.select("*", *(column(value).alias(n) for n, value in node.functions.items()))

    def join(self, node: rel.Join, left: DataFrame, right: DataFrame) -> DataFrame:
        terms = [F.col(quote(first)) == F.col(quote(second)) for first, second in node.keys]
        if node.condition is not None:
            terms.append(_translator(node.left, node.right)(node.condition))
        if not terms:
            return left.crossJoin(right)
        return left.join(right, reduce(lambda first, second: first & second, terms), node.how)

    def union(self, node: rel.Union, left: DataFrame, right: DataFrame) -> DataFrame:
        return left.union(right)


def _translator(*sources: rel.Relation) -> Translator:
    return Translator(lambda: {n: t for source in sources for n, t in source.schema.items()})


def _keys(keys: Sequence[rel.SortKey]) -> list[Column]:
    def column(key: rel.SortKey) -> Column:
        method = (
            f"{'desc' if key.descending else 'asc'}_nulls_{'first' if key.nulls_first else 'last'}"
        )
        result: Column = getattr(F.col(quote(key.column)), method)()
        return result

    return list(map(column, keys))


def _framed(window: WindowSpec, frame: rel.WindowFrame) -> WindowSpec:
    start = Window.unboundedPreceding if frame.start is None else frame.start
    end = Window.unboundedFollowing if frame.end is None else frame.end
    by_value = frame.by_value and (frame.start, frame.end) != (None, None)
    return window.rangeBetween(start, end) if by_value else window.rowsBetween(start, end)
