import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from etlantic import Code, DiagnosticError, FailureKind
from etlantic.sdk import expr
from etlantic.transform.expr import col, lit
from tests.support.databases import frame_of, rows_of, sql_engine
from tests.support.postgres import free_port

AWKWARD = """it's "50%" :off; -- \\ $1 ?"""


def test_a_schema_can_be_had_while_another_thread_waits_for_the_database(monkeypatch):
    from etlantic.backends.sql import SqlEngine

    engine, waiting, served = SqlEngine(), threading.Event(), threading.Event()
    rows = engine.from_arrow(pa.table({"n": [1]}))
    first, second = (replace(rows, types={}) for _ in range(2))

    def describe(statement):
        if not waiting.is_set():
            waiting.set()
            assert served.wait(60)
        return {"n": "bigint"}

    monkeypatch.setattr(engine, "describe", describe)
    with ThreadPoolExecutor(1) as pool:
        blocked = pool.submit(lambda: first.schema)
        assert waiting.wait(60) and second.schema == {"n": "bigint"}
        served.set()
        assert blocked.result() == second.schema
    engine.close()


def test_values_and_types_survive_a_round_trip(engine):
    table = pa.table(
        {
            "big": [2**62, None],
            "small": pa.array([1, None], pa.int32()),
            "real": [0.1, None],
            "money": pa.array([Decimal("12.30"), None], pa.decimal128(10, 2)),
            "flag": [True, None],
            "day": [date(2026, 1, 2), None],
            "wall": [datetime(2026, 1, 2, 3, 4, 5, 6), None],
            "instant": [datetime(2026, 1, 2, 3, tzinfo=UTC), None],
            "bytes": [b"\x00\xff", None],
            AWKWARD: [AWKWARD, None],
        }
    )
    frame = engine.from_arrow(table)
    assert engine.to_arrow(frame).read_all() == table
    assert rows_of(engine, engine.empty(engine.schema(frame))) == []
    found = engine.filter(frame, col(AWKWARD).equals(AWKWARD))
    highest = engine.aggregate(found, {n: expr.maximum(col(n)) for n in ("day", "wall", "instant")})
    assert highest == table.select(list(highest)).to_pylist()[0]
    for name in table.column_names:
        same = col(name).equals(table[name][0].as_py())
        assert engine.aggregate(frame, {"n": expr.count_if(same)}) == {"n": 1}, name


def test_expressions_mean_the_same_on_each_database(engine):
    frame = frame_of(engine, n=[1, 1, None], s=["B", "a", None], t=["12", "x", "2026-01-02"])
    cases = [
        (col("n").not_equals(2).is_true(), [1, 1, 0]),
        (col("s") > "Z", [0, 1, None]),
        (col("s").is_in(["a", "c"]), [0, 1, None]),
        (col("t").length(), [2, 1, 10]),
        (col("t").matches(r"^\d+$"), [1, 0, 0]),
        (col("t").try_cast("bigint"), [12, None, None]),
        (col("t").try_cast("date"), [None, None, date(2026, 1, 2)]),
        (expr.group_size(["n"]), [2, 2, 1]),
        (expr.group_max(col("s"), ["n"]), ["a", "a", None]),
        (expr.join_text("; ", [col("s"), lit("z").only_if(col("n") > 0)]), ["B; z", "a; z", ""]),
    ]
    wide = engine.with_columns(frame, {f"c{i}": value for i, (value, _) in enumerate(cases)})
    rows = {row[2]: row[3:] for row in rows_of(engine, wide)}
    columns = zip(rows["12"], rows["x"], rows["2026-01-02"], strict=True)
    assert [list(column) for column in columns] == [expected for _, expected in cases]


def test_a_digest_is_the_sum_of_the_shifted_hashes(engine):
    frame = frame_of(engine, a=[1, None, 1, 7, 8, 9], b=[None, 1, None, 7, 8, 9])
    hashes = expr.row_hash(["a", "b"])
    found = engine.aggregate(frame, {"all": expr.collect(hashes), "sum": expr.digest(hashes)})
    assert len(set(found["all"])) == 5
    assert found["sum"] == sum(each >> expr.DIGEST_SHIFT for each in found["all"])
    assert len(rows_of(engine, engine.filter(frame, hashes.is_in(found["all"][:1])))) == 2


def test_relational_operations(engine):
    left = frame_of(engine, k=[1, 2, None], v=["a", "b", "c"])
    right = frame_of(engine, v=["x", "y"], k=[1, None])
    assert rows_of(engine, engine.anti_join(left, right, ["k"])) == [(2, "b")]
    both = engine.union(engine.limit(left, 3), right)
    second = engine.filter(both, expr.occurrence(col("k")) > 1)
    assert rows_of(engine, engine.select(second, ["k"])) == [(1,), (None,)]


def test_sql_over_frames_binds_its_values(engine):
    people = frame_of(engine, id=[1, 2], name=[AWKWARD, "b"])
    orders = engine.filter(frame_of(engine, id=[1, 1, 2], n=[1, 2, 3]), col("n") > 0)
    joined = people.sql(
        "WITH o AS (SELECT * FROM orders) SELECT self.id, count(*) AS n, '5%:a' AS t FROM self "
        "JOIN o ON o.id = self.id WHERE name = :name OR name = :name GROUP BY self.id",
        orders=orders,
        name=AWKWARD,
    )
    assert rows_of(engine, joined) == [(1, 2, "5%:a")]
    assert "50%" not in engine.text(joined)


def test_a_frame_is_a_sqlalchemy_table(engine):
    import sqlalchemy as sa

    frame = frame_of(engine, n=[1, 2], s=["a", "b"])
    query = sa.select((frame.c.s + "!").label("s"), frame.c.n).where(frame.c.n > 1)
    assert rows_of(engine, query) == [("b!", 2)]
    assert rows_of(engine, sa.select(frame).where(frame.c.n < 2)) == [(1, "a")]


def test_a_random_frame_is_fixed_by_materializing(engine):
    frame = frame_of(engine, n=[1, 2])
    random = frame.sql("SELECT n, random() AS r FROM self WHERE n > :least", least=0)
    fixed = engine.materialize(random)
    assert [engine.is_repeatable(each) for each in (frame, random, fixed)] == [True, False, True]
    assert rows_of(engine, fixed) == rows_of(engine, fixed)


def test_an_unknown_column_is_named(engine):
    with pytest.raises(DiagnosticError, match="Did you mean 'amount'"):
        engine.filter(frame_of(engine, amount=[1]), col("amont") > 0)


def test_duckdb_reads_and_writes_parquet_itself(tmp_path):
    path = tmp_path / "it's [1]*.parquet"
    with sql_engine(None) as engine:
        total = frame_of(engine, n=[2**62, 1]).sql("SELECT sum(n) AS n FROM self WHERE n > :n", n=0)
        assert engine.sink_parquet(total, path)
        assert rows_of(engine, engine.scan_parquet(path)) == [(2**62 + 1,)]


def test_a_duckdb_connection_stays_open_and_clean():
    import duckdb

    connection = duckdb.connect()
    with sql_engine(connection) as engine:
        engine.materialize(frame_of(engine, n=[1]))
    assert connection.execute("SHOW ALL TABLES").fetchall() == []


def test_a_failed_connection_names_the_database_and_no_password(postgres):
    wrong = postgres.url.replace(postgres.password, "not-the-password")
    for url in (wrong, wrong.replace(str(postgres.port), str(free_port()))):
        with sql_engine(url) as engine, pytest.raises(DiagnosticError) as caught:
            engine.query("SELECT 1")
        assert caught.value.diagnostics[0].code is Code.DATABASE_UNREACHABLE
        assert caught.value.kind is FailureKind.TRANSIENT
        assert "postgresql://127.0.0.1:" in str(caught.value)
        assert "not-the-password" not in f"{caught.value} {caught.value.__cause__}"


@settings(max_examples=15, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(text=st.text("""aB "'`%:$?\\;-(),.é""", min_size=1, max_size=12))
def test_any_name_or_value_stays_text(engine, text):
    frame = engine.materialize(frame_of(engine, **{text: [text, "other"]}))
    assert rows_of(engine, engine.filter(frame, col(text).equals(text))) == [(text,)]
