from collections import Counter
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from etlantic import DiagnosticError
from migration.rows import compare_rows, unequal_columns

NAN, INF = float("nan"), float("inf")
NESTED = (
    "`a b` int, x double, m map<string,double>, s struct<t:timestamp,l:array<string>>, b binary"
)
NOON = datetime(2024, 1, 1, 12, tzinfo=UTC)
ROWS = [
    (1, NAN, {"a": 1.0, "b": 2.0}, (NOON, ["p", None]), b"1"),
    (1, NAN, {"a": 1.0, "b": 2.0}, (NOON, ["p", None]), b"1"),
    (None, 0.0, None, None, None),
    (2, INF, {}, (None, []), b""),
]


def compare(spark, old, new, schema, **options):
    frames = (spark.createDataFrame(rows, schema) for rows in (old, new))
    return compare_rows(*frames, **options)


def test_row_order_map_order_and_the_sign_of_zero_do_not_matter(spark):
    new = [
        ROWS[3],
        (None, -0.0, None, None, None),
        ROWS[0],
        (1, NAN, {"b": 2.0, "a": 1.0}, *ROWS[0][3:]),
    ]
    found = compare(spark, ROWS, new, NESTED, tolerance=0)
    assert found.equal
    assert (found.old_rows, found.new_rows) == (4, 4)


@pytest.mark.only("embedded")
@pytest.mark.parametrize(
    ("place", "value", "column"),
    [
        (0, None, "a b"),
        (1, None, "x"),
        (1, INF, "x"),
        (2, {"a": 2.0, "b": 1.0}, "m"),
        (2, {"a": 1.0, "b": None}, "m"),
        (3, (NOON.replace(microsecond=1), ["p", None]), "s"),
        (3, (NOON, [None, "p"]), "s"),
        (3, (NOON, ["p", "-"]), "s"),
        (4, b"2", "b"),
    ],
)
def test_one_changed_value_is_noticed(spark, place, value, column):
    changed = (*ROWS[0][:place], value, *ROWS[0][place + 1 :])
    found = compare(spark, ROWS, [changed, *ROWS[1:]], NESTED)
    assert (found.only_old, found.only_new, found.columns) == (1, 1, (column,))


def test_floats_match_within_the_tolerance_at_any_depth(spark):
    old = [(1, 0.1 + 0.2, {"a": 1e20, "b": 2.0}, None, None), (2, 5.0, None, None, None)]
    new = [(1, 0.3, {"b": 2.0, "a": 1e20 + 1e6}, None, None), (2, 5.001, None, None, None)]
    found = compare(spark, old + ROWS, new + ROWS + ROWS[:1], NESTED, samples=5)
    assert (found.only_old, found.only_new) == (1, 2)
    assert any(text.startswith("new: a b=2, x=5.001") for text in found.samples)


@pytest.mark.only("embedded")
class TestFlatRows:
    def test_a_repeated_row_is_noticed(self, spark):
        found = compare(spark, [(1,), (2,)], [(1,), (2,), (2,)], "a int")
        assert (found.only_old, found.only_new, found.samples) == (0, 1, ())

    def test_values_swapped_between_rows_or_with_a_null_are_noticed(self, spark):
        assert compare(spark, [(1, 2), (3, 4)], [(1, 4), (3, 2)], "a int, b int").rows == 2
        assert compare(spark, [(1, None)], [(None, 1)], "a int, b int").rows == 1

    def test_a_changed_type_and_a_swapped_order_are_noticed(self, spark):
        old = spark.createDataFrame([(1, "x")], "a int, b string")
        found = compare_rows(old, old.selectExpr("b", "CAST(a AS bigint) AS a", "1 AS c"))
        assert (found.rows, found.equal) == (0, False)
        assert found.schema_changes == (
            "column 'c' is new",
            "column 'a' was int and is bigint",
            "the column order was a, b and is b, a",
        )

    def test_no_tolerance_means_exact(self, spark):
        assert compare(spark, [(0.1 + 0.2,)], [(0.3,)], "x double", tolerance=0).rows == 1

    def test_noise_in_one_float_does_not_mismatch_another(self, spark):
        old, new = [(0.1 + 0.2, 1.0), (0.3, 2.0)], [(0.3, 1.0), (0.1 + 0.2, 2.0)]
        assert compare(spark, old, new, "x double, y double").equal

    def test_an_ignored_column_must_still_be_null_in_the_same_rows(self, spark):
        assert compare(spark, [(1, 5)], [(1, 6)], "a int, at int", ignore=["at"]).equal
        assert not compare(spark, [(1, 5)], [(1, None)], "a int, at int", ignore=["at"]).equal

    def test_unequal_columns_are_named(self, spark):
        frame = spark.range(5).selectExpr("id", "id * 2 AS twice")
        assert unequal_columns(frame, frame.selectExpr("id", "id * 3 AS twice")) == ["twice"]

    def test_a_negative_tolerance_is_refused(self, spark):
        with pytest.raises(DiagnosticError, match="tolerance"):
            compare_rows(spark.range(1), spark.range(1), tolerance=-1)

    rows = st.lists(
        st.tuples(st.sampled_from([None, "", "a"]), st.sampled_from([None, 0.0, 1.5])), max_size=6
    )

    @settings(
        max_examples=12, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(old=rows, new=rows)
    def test_counts_are_those_of_multisets(self, spark, old, new):
        found = compare(spark, old, new, "a string, x double", tolerance=0)
        assert found.only_old == (Counter(old) - Counter(new)).total()
        assert found.only_new == (Counter(new) - Counter(old)).total()
