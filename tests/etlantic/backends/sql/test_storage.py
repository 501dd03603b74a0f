import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from etlantic import (
    DiagnosticError,
    Graph,
    Increment,
    IncrementalStrategy,
    OutputRef,
    Pipeline,
    Profile,
    RunIntent,
    RunRequest,
    Sink,
    Source,
    WriteIntent,
)
from etlantic.sdk import Record
from tests.support.databases import frame_of, rows_of, sql_engine

APPEND, REPLACE = WriteIntent.append(), WriteIntent.replace()


def table(name='My "table".x', **options):
    from etlantic.backends.sql import SqlTable

    return SqlTable(name, **options)


def record():
    return Record(attempt=uuid.uuid4().hex, run_id="r", run_started_at=datetime.now(UTC), sink="s")


def write(engine, storage, frame, intent, target=None):
    target, mine = target or storage.open(engine), record()
    target.write(frame, intent, mine)
    return target.confirm(mine)


def test_append_replace_and_evolve(engine):
    out = table()
    assert write(engine, out, frame_of(engine, n=[1, 2]), APPEND).rows == 2
    assert write(engine, out, frame_of(engine, s=["a"]), WriteIntent.append(evolve=True)).rows == 1
    assert rows_of(engine, out.read(engine)) == [(1, None), (2, None), (None, "a")]
    own_rows = out.read(engine).sql("SELECT * FROM self WHERE n = 2")
    assert write(engine, out, own_rows, REPLACE).version == 3
    assert rows_of(engine, out.read(engine)) == [(2, None)]
    write(engine, out, frame_of(engine, other=[1.5]), REPLACE)
    assert out.open(engine).schema == {"other": "double"}


def test_a_failed_replace_changes_neither_rows_nor_state(engine):
    import sqlalchemy as sa

    def defined(*columns):
        key = sa.Column("n", sa.BigInteger, primary_key=True, autoincrement=False)
        return table(sa.Table("t", sa.MetaData(), key, *columns))

    write(engine, defined(), frame_of(engine, n=[1]), REPLACE)
    target, mine = defined(sa.Column("s", sa.Text)).open(engine), record()
    with pytest.raises(sa.exc.DBAPIError):
        target.write(frame_of(engine, n=[5, 5], s=["a", "b"]), REPLACE, mine)
    assert target.confirm(mine) is None
    assert rows_of(engine, defined().read(engine)) == [(1,)]
    assert len(defined().open(engine).records) == 1


def test_a_rival_run_loses(engine):
    out = table()
    late = out.open(engine)
    write(engine, out, frame_of(engine, n=[1]), APPEND)
    assert write(engine, out, frame_of(engine, n=[2]), APPEND, late) is None
    assert rows_of(engine, out.read(engine)) == [(1,)]


def test_of_runs_that_start_together_one_wins(postgres, schema):
    import threading

    out, opened = table(schema=schema), threading.Barrier(4)

    def run(n):
        with sql_engine(postgres.url) as engine:
            target, frame = out.open(engine), frame_of(engine, n=[n])
            opened.wait()
            return write(engine, out, frame, APPEND, target)

    with ThreadPoolExecutor(4) as pool:
        winners = [n for n, receipt in enumerate(pool.map(run, range(4))) if receipt]
    with sql_engine(postgres.url) as engine:
        assert [(n,) for n in winners] == rows_of(engine, out.read(engine))
    assert len(winners) == 1


def test_merge_matches_nulls_keeps_the_newest_and_deletes(engine):
    out, intent = table(), WriteIntent.merge(["k"], order_by="at", delete_when="gone")
    first = frame_of(engine, k=[1, 2, 3, None], at=[5] * 4, v=["old"] * 4, gone=[False] * 4)
    write(engine, out, first, intent)
    batch = frame_of(
        engine,
        k=[1, 2, 3, None, 4, 4],
        at=[4, 5, 6, 6, 1, 2],
        v=["stale", "tie", "x", "null", "first", "second"],
        gone=[False, None, True, False, False, False],
    )
    assert write(engine, out, batch, intent).rows == 4
    expected = [(1, 5, "old"), (2, 5, "tie"), (4, 2, "second"), (None, 6, "null")]
    assert rows_of(engine, out.read(engine)) == expected
    with pytest.raises(DiagnosticError, match="more than one row"):
        write(engine, out, frame_of(engine, k=[9, 9], at=[1, 1]), WriteIntent.merge(["k"]))


def test_a_watermark_takes_late_ties_and_follows_other_writers(url):
    source = Source(name="in", asset="in")
    increment = Increment(OutputRef("in"), IncrementalStrategy.watermark("at", target_field="at"))
    sink = Sink(name="out", input=source.result, asset="out", increment=increment)
    pipeline = Pipeline.from_graph(Graph("copy", [source, sink]))
    assets = {"in": table("in"), "out": table("out")}
    profile = Profile(engine="sql", engine_options={"connection": url}, assets=assets)

    def run(days):
        with sql_engine(url) as engine:
            moments = [day and datetime(2026, 1, day) for day in days]
            write(engine, assets["in"], frame_of(engine, at=moments), APPEND)
        result = pipeline.run(profile, RunRequest(intent=RunIntent.INCREMENTAL)).raise_for_errors()
        assert "hunter2" not in result.to_json() + pipeline.plan(profile).to_json()
        return result["out"].materialization.rows

    assert [run([1, 2]), run([2, None, 3]), run([1])] == [2, 3, 0]
    with sql_engine(url) as engine, engine.database.transaction(writes=True) as connection:
        connection.exec_driver_sql("""DELETE FROM "out" WHERE "at" > '2026-01-02 12:00'""")
    assert run([4]) == 2
