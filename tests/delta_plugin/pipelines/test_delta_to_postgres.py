import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from delta_plugin.pipelines import delta_to_postgres
from tests.support.copies import refusal

FEED = {"delta.enableChangeDataFeed": "true"}


def append(lake, *pairs, **options):
    rows = pa.table(
        {"id": [id_ for id_, _ in pairs], "amount": pa.array([n for _, n in pairs], pa.int64())}
    )
    write_deltalake(lake, rows, **{"mode": "append"} | options)


@pytest.fixture
def copy(db, lake):
    return lambda **options: delta_to_postgres(lake, db.url, table="orders_copy", **options)


@pytest.fixture
def copied(db):
    return lambda: [
        tuple(map(int, row)) for row in db.sql("SELECT id, amount FROM orders_copy ORDER BY 1, 2")
    ]


def test_appends_are_copied_once_and_compaction_copies_nothing(lake, copy, copied):
    append(lake, (1, 10))
    copy().run()
    append(lake, (2, 20))
    DeltaTable(lake).optimize.compact()
    assert [copy().run()["write"].materialization.rows for _ in range(2)] == [1, 0]
    assert copied() == [(1, 10), (2, 20)]


def _vacuum(lake):
    append(lake, (2, 20))
    DeltaTable(lake).optimize.compact()
    DeltaTable(lake).vacuum(0, dry_run=False, enforce_retention_duration=False)


def _recreate(lake):
    shutil.rmtree(lake)
    for id_ in (7, 8):
        append(lake, (id_, 0))


def _restore(lake):
    append(lake, (2, 20))
    DeltaTable(lake).restore(0)


def _delete(lake):
    DeltaTable(lake).delete("id = 1")
    append(lake, (1, 15))


@pytest.mark.parametrize(
    "change",
    [_vacuum, _recreate, _restore, _delete, lambda lake: append(lake, (3, 3), mode="overwrite")],
)
def test_a_change_that_cannot_be_applied_stops_until_a_refresh(lake, copy, copied, change):
    append(lake, (1, 10))
    copy().run()
    change(lake)

    for _ in range(2):
        assert "refresh" in refusal(copy().run)
    assert copied() == [(1, 10)]

    copy().refresh()
    append(lake, (9, 9))
    copy().run()
    assert copied() == sorted(
        (row["id"], row["amount"]) for row in pa.table(DeltaTable(lake).scan()).to_pylist()
    )


def test_with_keys_and_a_change_feed_deletes_and_updates_are_applied(lake, copy, copied):
    append(lake, (1, 10), (2, 20), (3, 30), (4, 40), configuration=FEED)
    mirror = copy(keys=["id"], filters=[("amount", "<", 100)])
    mirror.run()
    _delete(lake)
    DeltaTable(lake).update({"amount": "500"}, predicate="id = 2")
    DeltaTable(lake).delete("id = 3")
    mirror.run()
    assert copied() == [(1, 15), (4, 40)]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ([("region", "=", "u's"), ("year", ">", 2023)], [1]),
        ([[("region", "!=", "u's")], [("year", "in", {2023})]], [2, 3]),
        ([("region", "not in", ["eu"])], [1, 2]),
    ],
)
def test_filters_mean_the_same_for_a_snapshot_and_an_increment(db, lake, copy, filters, expected):
    rows = {
        "id": [1, 2, 3, 4],
        "region": ["u's", "u's", "eu", None],
        "year": [2024, 2023, 2024, 2024],
    }
    for _ in range(2):
        write_deltalake(lake, pa.table(rows), mode="append", partition_by=["region"])
        copy(filters=filters, columns=["id"]).run()
    assert db.sql("SELECT * FROM orders_copy ORDER BY 1") == [
        (str(id_),) for id_ in expected for _ in "12"
    ]


@pytest.mark.parametrize(
    "term",
    [
        ("id", "=", "2"),
        ("id", "not in", ["1"]),
        ("day", ">", "2024-01-01"),
        ("at", ">=", "2024-01-02"),
        ("at", ">=", datetime.fromisoformat("2024-01-02")),
    ],
)
def test_a_filters_value_is_read_as_its_columns_type(db, lake, copy, term):
    times = [datetime(2024, 1, day, tzinfo=UTC) for day in (1, 2)]
    rows = pa.table({"id": [1, 2], "at": times, "day": [time.date() for time in times]})
    for _ in range(2):
        write_deltalake(lake, rows, mode="append", partition_by=["day"])
        copy(filters=[term], columns=["id"]).run()
    assert db.sql("SELECT * FROM orders_copy") == [("2",), ("2",)]


@pytest.mark.parametrize("value", ["ten", b"1", object()])
def test_a_filter_of_another_type_is_refused_by_column(lake, copy, value):
    append(lake, (1, 10))
    assert "compares 'amount', which is bigint" in refusal(
        copy(filters=[("amount", ">", value)]).run
    )


@pytest.mark.parametrize("type_", ["integer", "numeric(3,1)"])
def test_a_value_out_of_range_is_refused_by_column(db, lake, copy, copied, type_):
    db.sql(f"CREATE TABLE orders_copy (id bigint, amount {type_})")
    append(lake, (1, 2**40))
    assert "'amount' is out of range" in refusal(copy().run)
    assert copied() == []


def test_a_failed_refresh_leaves_rows_and_version_as_they_were(db, lake, copy, copied):
    db.sql("CREATE TABLE orders_copy (amount bigint NOT NULL, note text DEFAULT 'x', id bigint)")
    append(lake, (1, 10))
    copy().run()
    append(lake, (2, None))
    state = db.sql("SELECT * FROM _etlantic_commits")

    assert "amount" in refusal(copy().refresh)
    assert (copied(), db.sql("SELECT * FROM _etlantic_commits")) == ([(1, 10)], state)


def test_values_are_converted_by_name_without_loss(db, lake, copy):
    db.sql("CREATE TABLE orders_copy (n float8, price numeric(18,6))")
    price = pa.array([Decimal("3000000000.000007")], pa.decimal128(18, 6))
    write_deltalake(lake, pa.table({"price": price, "n": [7]}))
    copy().run()
    assert db.sql("SELECT n, price FROM orders_copy") == [("7", "3000000000.000007")]


@pytest.mark.parametrize(
    ("type_", "value"),
    [
        ("int", 1.5),
        ("float8", 2**53 + 1),
        ("numeric(5,1)", "1.25"),
        ("varchar(2)", "abc"),
        ("jsonb", {"a": 1}),
    ],
)
def test_a_value_that_would_change_is_refused_by_column(db, lake, copy, type_, value):
    db.sql(f"CREATE TABLE orders_copy (odd {type_})")
    write_deltalake(lake, pa.table({"odd": [value]}))
    assert "'odd'" in refusal(copy().run)
    assert db.sql("SELECT * FROM orders_copy") == []


def test_an_order_makes_a_mirror_of_a_log_of_versions(lake, copy, copied):
    for rows in ([(1, 10), (1, 12)], [(1, 11), (2, 5)]):
        append(lake, *rows)
        copy(keys=["id"], order_by="amount").run()
    assert copied() == [(1, 12), (2, 5)]


def test_an_emptied_target_is_noticed(db, lake, copy):
    append(lake, (1, 10))
    copy().run()
    db.sql("TRUNCATE orders_copy")
    assert copy().run()["write"].materialization.rows == 1


def test_of_two_runs_at_once_one_lands(lake, copy, copied):
    for id_ in (1, 2):
        append(lake, (id_, 0))
        meeting = threading.Barrier(2, timeout=30)
        pipe = copy(transform=lambda batch, meeting=meeting: (meeting.wait(), batch)[1])
        with ThreadPoolExecutor(2) as pool:
            runs = [pool.submit(pipe.pipeline.run, pipe.profile) for _ in range(2)]
        assert sorted(run.result().success for run in runs) == [False, True]
    assert copied() == [(1, 0), (2, 0)]


def test_a_run_that_fails_midway_leaves_nothing(lake, copy, copied):
    append(lake, (1, 10))
    copy().run()
    append(lake, (2, 20))
    append(lake, (3, 30))
    divisors = iter([1, 0])
    assert "ZeroDivision" in refusal(copy(transform=lambda batch: 1 / next(divisors) and batch).run)
    assert copied() == [(1, 10)]
    copy().run()
    assert copied() == [(1, 10), (2, 20), (3, 30)]
