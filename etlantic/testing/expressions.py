"""What each operation and frame method of an engine must give."""

from __future__ import annotations

from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

import pytest

from etlantic.sdk import Engine, Expr, arrow, expr
from etlantic.testing.frames import frame_of, rows_of, table_of
from etlantic.transform.expr import col

NOON = datetime(2024, 3, 10, 12, 0, 0, 1, tzinfo=UTC)
SCHEMA = {"id": "bigint", "n": "int", "a.text": "string", "at": "timestamp", "day": "string"}
ROWS = [
    (1, 5, "né", NOON, "2024-01-31"),
    (2, -1, "abc", NOON.replace(day=11), "never"),
    (3, None, None, None, None),
    (4, 5, None, None, None),
]
N, TEXT = col("n"), col("a.text")
PER_ROW: dict[str, tuple[Expr, list[Any]]] = {
    "gt": (N > 0, [True, False, None, True]),
    "le": (N <= 0.5, [False, True, None, False]),
    "ne": (N.not_equals(5), [False, True, None, False]),
    "and": ((N > 0) & TEXT.equals("né"), [True, False, None, None]),
    "or": ((N > 0) | TEXT.equals("né"), [True, False, None, True]),
    "not": (~(N > 0), [False, True, None, False]),
    "is_true": ((N > 0).is_true(), [True, False, False, True]),
    "is_in": (N.is_in([5, 7]), [True, False, None, True]),
    "is_in many": (N.is_in(range(20)), [True, False, None, True]),
    "instant": (col("at") > NOON, [False, True, None, None]),
    "length": (TEXT.length(), [2, 3, None, None]),
    "matches": (TEXT.matches("b.$"), [False, True, None, None]),
    "try_cast": (col("day").try_cast("date"), [date(2024, 1, 31), None, None, None]),
    "only_if": (N.only_if(col("id") > 1), [None, -1, None, 5]),
    "group_size": (expr.group_size(["a.text"]), [1, 1, 2, 2]),
    "group_size of two": (expr.group_size(["a.text", "n"]), [1, 1, 1, 1]),
    "group_max": (expr.group_max(col("id"), ["a.text"]), [1, 2, 4, 4]),
    "join_text": (
        expr.join_text("; ", [expr.lit("x").only_if(N > 0), TEXT]),
        ["x; né", "abc", "", "x"],
    ),
}
VALUES = {
    "boolean": True,
    "bigint": 2**62 + 1,
    "double": 0.1,
    "string": "007",
    "decimal(18,6)": Decimal("3000000000.000007"),
    "date": date(2024, 2, 29),
    "timestamp": NOON,
    "timestamp_ntz": datetime(2024, 3, 10, 2, 30),
}


class ExpressionChecks:
    def test_each_operation_is_three_valued_as_in_sql(self, engine: Engine) -> None:
        known = {name: case for name, case in PER_ROW.items() if _knows(engine, case[0])}
        values = {name: value for name, (value, _) in known.items()}
        rows = rows_of(engine, engine.with_columns(frame_of(engine, SCHEMA, ROWS), values))
        found = {name: [row[name] for row in rows] for name in known}
        assert found == {name: expected for name, (_, expected) in known.items()}

    def test_aggregates_ignore_nulls(self, engine: Engine) -> None:
        measures = {
            "rows": expr.count(),
            "positive": expr.count_if(N > 0),
            "none": expr.count_if(expr.FALSE),
            "all": expr.count_if(~expr.FALSE),
            "low": expr.minimum(N),
            "newest": expr.maximum(col("at").only_if(N > 0)),
            "texts": expr.collect(TEXT.only_if(N < 0)),
        }
        full = engine.aggregate(frame_of(engine, SCHEMA, ROWS), measures)
        assert list(full.values()) == [4, 2, 0, 4, -1, NOON, ["abc"]]
        empty = engine.aggregate(engine.empty(SCHEMA), measures)
        assert list(empty.values()) == [0, 0, 0, 0, None, None, []]

    def test_hashes_tell_rows_apart_and_copies_are_numbered(self, engine: Engine) -> None:
        frame = frame_of(engine, {"a": "int", "b": "int"}, [(1, None), (None, 1), (1, None)])
        hashed = engine.with_columns(frame, {"hash": expr.row_hash(["b", "a"])})
        rows = rows_of(engine, engine.with_columns(hashed, {"copy": expr.occurrence(col("hash"))}))
        hashes = [row["hash"] for row in rows]
        assert [row["copy"] for row in rows if row["a"]] == [1, 2]
        assert len(set(hashes)) == 2
        digest = engine.aggregate(hashed, {"digest": expr.digest(col("hash"))})["digest"]
        assert digest == sum(each >> expr.DIGEST_SHIFT for each in hashes)

    def test_frames_combine_by_column_name_and_null_matches_null(self, engine: Engine) -> None:
        first = frame_of(engine, {"a": "int", "b": "string"}, [(1, None), (2, "x")])
        second = frame_of(engine, {"b": "string", "a": "int"}, [(None, 1)])
        assert rows_of(engine, engine.anti_join(first, second, ["a", "b"])) == [{"a": 2, "b": "x"}]
        both = engine.union(first, second)
        assert [row["a"] for row in rows_of(engine, both)] == [1, 1, 2]
        assert len(rows_of(engine, engine.limit(engine.materialize(both), 2))) == 2

    @pytest.mark.parametrize("rows", [[], [tuple(VALUES.values()), (None,) * len(VALUES)]])
    def test_types_and_values_survive_arrow(self, engine: Engine, rows: list[Any]) -> None:
        schema = {f"c{index}": type_ for index, type_ in enumerate(VALUES)}
        table = table_of(schema, rows)
        frame = engine.from_arrow(table.to_reader())
        assert engine.schema(frame) == schema
        assert engine.to_arrow(frame).schema == arrow.to_schema(schema)
        assert rows_of(engine, frame) == sorted(table.to_pylist(), key=repr)


def _knows(engine: Engine, value: Expr) -> bool:
    return all(part.op in engine.operations for part in value.walk())
