"""Subclass `PortableChecks` with an `engine` fixture. The interpreter checks every answer too."""

from __future__ import annotations

from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import pytest

from etlantic.diagnostics import Code, DiagnosticError
from etlantic.runtime.failures import value_fault
from etlantic.sdk import Engine
from etlantic.testing.portable import cases
from etlantic.testing.portable.cases import MIXED, ONE_ROW
from etlantic.testing.portable.comparing import Table, run_portable, same
from etlantic.transform import functions as F
from etlantic.transform.frame import FrameExpr
from etlantic.transform.relations import JOIN_KINDS
from etlantic.transform.window import Window

LEFT = Table({"k": "int", "a": "bigint"}, [(1, 10), (1, 20), (2, 30), (None, 40), (4, None)])
RIGHT = Table({"k": "bigint", "b": "bigint"}, [(1, 15), (1, 15), (3, 5), (None, 50), (4, 1)])
SERIES = Table(
    {"id": "bigint", "g": "string", "t": "bigint", "v": "bigint", "x": "double", "s": "string"},
    [
        *[(1, "a", 1, 5, 1e15, "b"), (2, "a", 2, None, 0.25, "B"), (3, "a", 2, -7, 0.5, None)],
        *[(4, "a", 5, 1, None, "é"), (5, "a", None, 2, 1.0, "a"), (6, None, 1, None, None, None)],
        *[(7, None, 3, 4, float("nan"), ""), (8, "b", 9, 9, -1.0, "z"), (9, None, 4, 4, 2.0, "y")],
    ],
)
ALL, NONE = Window.unboundedFollowing, Window.unboundedPreceding
FRAMES = [(NONE, 0), (NONE, ALL), (-1, 1), (0, ALL), (-3, -2), (1, ALL), (NONE, -1)]


def _values(rows: list[dict[str, Any]], name: str) -> list[Any]:
    return [row[name] for row in rows]


def _fails(engine: Engine, function: Any, table: Table, reason: str) -> None:
    with pytest.raises(Exception) as raised:
        run_portable(engine, function, t=table)
    found = value_fault(engine.classify(raised.value).message)
    assert found is not None, raised.value
    assert reason in found.message


class PortableChecks:
    def test_follows_the_rule_where_engines_differ(self, engine: Engine) -> None:
        columns = [column.alias(name) for name, (column, _) in cases.RULES.items()]
        (row,) = run_portable(engine, lambda t: t.select(columns), t=ONE_ROW)
        assert {n: row[n] for n, (_, rule) in cases.RULES.items() if not same(row[n], rule)} == {}

    @pytest.mark.parametrize("case", cases.FAILURES)
    def test_fails_rather_than_give_a_wrong_value(self, engine: Engine, case: str) -> None:
        column, reason = cases.FAILURES[case]
        _fails(engine, lambda t: t.select(column.alias("v")), ONE_ROW, reason)

    def test_a_sum_fails_rather_than_wrap_around(self, engine: Engine) -> None:
        table = Table({"v": "bigint"}, [(2**62,), (2**62,), (1,)])
        _fails(engine, lambda t: t.agg(F.sum("v").alias("total")), table, "64 bits")

    @pytest.mark.parametrize("family", cases.FUNCTIONS)
    def test_functions_are_exact_or_refused(self, engine: Engine, family: str) -> None:
        table, columns = cases.FUNCTIONS[family]
        named = [column.alias(name) for name, column in columns.items()]
        try:
            rows = run_portable(engine, lambda t: t.select("id", *named).orderBy("id"), t=table)
        except DiagnosticError as error:
            unclaimed = (Code.UNSUPPORTED_OPERATION, Code.UNSUPPORTED_TYPE)
            assert family in self.unsupported(engine) and error.diagnostics[0].code in unclaimed, (
                error
            )
        else:
            assert len(rows) == len(table.rows) and family not in self.unsupported(engine)

    def unsupported(self, engine: Engine) -> set[str]:
        """The families of functions that the engine is expected to refuse."""
        return set()

    def test_parameters_are_values_and_never_code(self, engine: Engine) -> None:
        values = {"text": "'; DROP TABLE t; -- %s :a $1 {0}", "price": Decimal("0.10"), "top": 2}
        values |= {
            "day": date(2024, 1, 1),
            "at": datetime(2024, 1, 1, tzinfo=UTC),
            "ids": [1, 3, 5],
        }
        odd = 'a "b".c `d` %e :f'

        def build(
            t: FrameExpr, text: Any, price: Any, top: Any, day: Any, at: Any, ids: Any
        ) -> Any:
            kept = t.filter(t["id"].isin(ids) & (t["d"] > day) & (t["at"] > at))
            named = kept.select("id", text.alias(odd), (t["money"] * price).alias("select"))
            return named.orderBy(odd, F.desc("id")).limit(top)

        rows = run_portable(engine, build, t=MIXED, **values)
        assert [tuple(row.values()) for row in rows] == [
            (5, values["text"], Decimal("0.25")),
            (1, values["text"], Decimal("1.995")),
        ]

    def test_aggregates_ignore_nulls_and_keep_a_null_key(self, engine: Engine) -> None:
        functions = (F.count, F.count_distinct, F.min, F.max)
        measures = [f(name) for f in functions for name in MIXED.schema if name != "n"]
        measures += [f(name) for f in (F.sum, F.avg) for name in ("n", "x", "money")]
        rows = run_portable(engine, lambda t: t.groupBy("n").agg(F.count("*"), *measures), t=MIXED)
        (nulls,) = [row for row in rows if row["n"] is None]
        assert (nulls["count(1)"], nulls["sum(x)"], nulls["count_distinct(s)"]) == (1, None, 0)

    def test_aggregates_of_no_rows_are_one_row(self, engine: Engine) -> None:
        def build(t: FrameExpr) -> FrameExpr:
            return t.filter(t["id"] < 0).agg(F.sum("n"), F.max("s"), F.avg("x"), F.count("*"))

        assert [list(row.values()) for row in run_portable(engine, build, t=MIXED)] == [
            [None, None, None, 0]
        ]

    def test_nan_is_the_greatest_number_and_one_key(self, engine: Engine) -> None:
        nan = float("nan")
        table = Table({"x": "double"}, [(nan,), (1.0,), (nan,), (0.0,), (-0.0,), (None,)])

        def build(t: FrameExpr) -> FrameExpr:
            ends = t.agg(F.min("x").alias("least"), F.max("x").alias("most"))
            return t.groupBy("x").count().crossJoin(ends).orderBy(F.desc("x"))

        assert _values(run_portable(engine, build, t=table), "count") == [2, 1, 2, 1]

    @pytest.mark.parametrize("how", JOIN_KINDS[:-1])
    def test_joins(self, engine: Engine, how: str) -> None:
        def build(left: FrameExpr, right: FrameExpr) -> FrameExpr:
            other = right.withColumnRenamed("k", "j")
            near = (left["k"] == other["j"]) & (left["a"] > other["b"])
            joins = [
                left.join(right, "k", how),
                left.join(right, "k", how, null_safe=True),
                left.join(other, near, how),
                left.join(other, left["a"] < other["b"], how),
            ]
            result, *rest = (joined.withColumn("case", F.lit(i)) for i, joined in enumerate(joins))
            for joined in rest:
                result = result.unionByName(joined, allowMissingColumns=True)
            return result

        rows = run_portable(engine, build, left=LEFT, right=RIGHT)
        matched_nulls = [row["case"] for row in rows if row["a"] == 40 and row.get("b") == 50]
        assert sorted(matched_nulls) == ([] if how in ("semi", "anti") else [1, 3])

    def test_cross_join_union_and_distinct(self, engine: Engine) -> None:
        def build(left: FrameExpr, right: FrameExpr) -> FrameExpr:
            return left.union(right).distinct().crossJoin(right.select(F.col("b").alias("c")))

        assert len(run_portable(engine, build, left=LEFT, right=RIGHT)) == 9 * 5

    def test_nulls_sort_where_each_key_says(self, engine: Engine) -> None:
        keys = F.desc_nulls_first("g"), F.asc_nulls_last("s")
        rows = run_portable(engine, lambda t: t.orderBy(*keys).select("id"), t=SERIES)
        assert _values(rows, "id") == [7, 9, 6, 8, 2, 5, 1, 4, 3]

    def test_an_order_lasts_until_it_is_used(self, engine: Engine) -> None:
        def build(t: FrameExpr) -> FrameExpr:
            ordered = t.orderBy(-t["id"]).drop("id").filter(t["t"].isNotNull())
            return ordered.dropDuplicates(["g"], keep="last").limit(2, offset=1).select("g", "t")

        assert run_portable(engine, build, t=SERIES) == [{"g": None, "t": 1}, {"g": "a", "t": 1}]

    def test_ranks_shifts_and_the_default_frame(self, engine: Engine) -> None:
        tied = Window.partitionBy("g").orderBy(F.desc("t"))
        strict = Window.partitionBy("g").orderBy("t", "id")
        columns = {
            "rank": F.rank().over(tied),
            "dense": F.dense_rank().over(tied),
            "number": F.row_number().over(strict),
            "lag": F.lag("v", 1, 0).over(strict),
            "lead": F.lead("s", 2).over(strict),
            "running": F.sum("v").over(strict),
            "share": F.col("v") / F.sum("v").over(Window.partitionBy("g")),
            "most": F.max("x").over(Window.partitionBy()),
        }
        rows = run_portable(engine, lambda t: t.withColumns(columns).orderBy("id"), t=SERIES)
        assert _values(rows, "running") == [7, 7, 0, 1, 2, None, 4, 9, 8]

    @pytest.mark.parametrize("kind", ["rows", "range"])
    def test_frames(self, engine: Engine, kind: str) -> None:
        base = Window.partitionBy("g")
        columns = [F.col("id")]
        for start, end in FRAMES:
            window = base.orderBy("t", "id").rowsBetween(start, end)
            functions = [F.first_value("v"), F.last_value("s"), F.min("s"), F.max("x")]
            if kind == "range":
                window, functions = base.orderBy(F.desc("t")).rangeBetween(start, end), [F.min("v")]
            for function in (*functions, F.sum("v"), F.avg("x"), F.count("v"), F.count("*")):
                columns.append(function.over(window).alias(f"w{len(columns)}"))
        assert len(run_portable(engine, lambda t: t.select(columns).orderBy("id"), t=SERIES)) == 9
