"""The embedded session: a folder is its catalog, and outlives it."""

import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import date

import pytest
from pyspark.sql import functions as F

from delta_plugin import TableName, Warehouse
from etlantic import DiagnosticError
from sparkforge_compat import embedded_session
from tests.sparkforge_compat.support import events, frame, ids, ok, rows, silver_only
from tests.support.requirements import require
from tests.support.sessions import ROOT

embedded = pytest.mark.only("embedded")

LOAD = """
import sys
from sparkforge_compat import embedded_session
from tests.sparkforge_compat.support import events, ok, silver_only

spark = embedded_session(sys.argv[1])
pipeline = silver_only(spark, sys.argv[2]).to_pipeline()
ok(pipeline.run_incremental(events(spark, (1, 10), (2, 11), (3, 11))))
typed = spark.sql(sys.argv[3])
rules = dict.fromkeys(typed.columns, [])
pipeline = silver_only(spark, sys.argv[2], rules=rules, table_name="typed").to_pipeline()
ok(pipeline.run_initial_load({"raw": typed}))
"""
TYPED = """
SELECT 1 AS id, 1.25BD AS amount, DATE'2024-02-29' AS day, TIMESTAMP'2024-01-01 02:00:00Z' AS at,
  CAST('2024-03-10 02:30:00' AS TIMESTAMP_NTZ) AS wall, array(1, NULL) AS list, X'00ff' AS bytes,
  map('k', named_struct('x', 1.5D)) AS nested, 'é' AS text, CAST(1 AS TINYINT) AS tiny
"""


def load_in_another_process(warehouse, schema, python=sys.executable):
    command = [python, "-c", LOAD, warehouse, schema, TYPED]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@contextmanager
def opened(folder):
    session = embedded_session(folder)
    try:
        yield session
    finally:
        session.stop()


@embedded
def test_another_process_continues_from_the_same_tables_and_state(spark, warehouse, schema):
    ok(silver_only(spark, schema).to_pipeline().run_initial_load(events(spark, (1, 10), (2, 11))))
    fixed = spark.range(3).selectExpr("uuid() AS token").localCheckpoint()
    before = fixed.collect()
    load_in_another_process(warehouse, schema)
    assert ids(spark, f"{schema}.clean") == [1, 2, 3]
    assert spark.sql(f"SELECT text FROM {schema}.typed").first().text == "é"
    assert sorted(fixed.collect()) == sorted(before)


@pytest.mark.only("classic")
def test_jvm_spark_reads_and_continues_what_it_wrote(spark, warehouse, schema):
    python = ROOT / os.environ.get("ENVS", ".venvs") / "embedded" / "bin" / "python"
    require(python.exists(), "The embedded session needs the environment that 'make test' builds")
    load_in_another_process(warehouse, schema, python)
    spark.sql(f"CREATE SCHEMA {schema}")
    for table in Warehouse(warehouse).tables(TableName.parse(schema)):
        table.register(spark)
    stored, expected = spark.table(f"{schema}.typed"), spark.sql(TYPED)
    assert (stored.dtypes, stored.collect()) == (expected.dtypes, expected.collect())
    pipeline = silver_only(spark, schema).to_pipeline()
    ok(pipeline.run_incremental(events(spark, (1, 10), (2, 11), (3, 11), (4, 11))))
    assert ids(spark, f"{schema}.clean") == [1, 2, 3, 4]


@embedded
def test_what_the_user_creates_and_drops_outlives_the_session(spark, tmp_path):
    folder, outside = tmp_path / "my tables é%20", tmp_path / "else where"
    with opened(folder) as first:
        first.sql("CREATE DATABASE Shop")
        first.sql("CREATE SCHEMA gone")
        first.range(1).write.format("delta").saveAsTable("Shop.Saved")
        first.range(2).write.format("delta").mode("overwrite").saveAsTable("shop.saved")
        first.range(1).write.saveAsTable("shop.parquet")
        first.range(1).writeTo("top").using("delta").create()
        first.range(1).write.format("delta").save(str(outside / "t"))
        first.sql("CREATE TABLE shop.empty (id INT) USING delta")
        first.sql("CREATE TABLE shop.dropped USING delta AS SELECT 1 AS id")
        first.sql("CREATE TABLE gone.t USING delta AS SELECT 1 AS id")
        for name in ("linked", "unlinked"):
            first.sql(f"CREATE TABLE shop.{name} USING delta LOCATION '{outside}/t'")
        for statement in ("TABLE SHOP.dropped", "TABLE shop.unlinked", "SCHEMA gone CASCADE"):
            first.sql(f"DROP {statement}")
        ok(silver_only(first, "shop").to_pipeline().run_initial_load(events(first, (1, 1))))
    with opened(folder) as second:
        names = sorted(table.name for table in second.catalog.listTables("shop"))
        assert names == ["clean", "empty", "linked", "parquet", "saved"]
        assert [second.table(f"SHOP.{name}").count() for name in names] == [1, 0, 1, 1, 2]
        assert second.table("top").count() == 1 and not second.catalog.databaseExists("gone")
        assert second.read.format("delta").load(str(outside / "t")).count() == 1
    assert sorted(tmp_path.iterdir()) == [outside, folder]
    assert not any((folder / "_staging").iterdir())


@embedded
def test_what_a_killed_process_left_is_swept(spark, tmp_path):
    (left := tmp_path / "_staging" / ("d" * 32) / "stage").mkdir(parents=True)
    with opened(tmp_path):
        assert not left.parent.exists()


@embedded
@pytest.mark.parametrize("name", ["file", "a[1]"])
def test_refuses_an_unusable_warehouse(tmp_path, name):
    (tmp_path / "file").touch()
    with pytest.raises(DiagnosticError, match="PMDEF001"):
        embedded_session(tmp_path / name)


@embedded
def test_sql_text_finds_tables_in_any_case_and_leaves_the_rest_alone(spark, schema):
    ok(silver_only(spark, schema).to_pipeline().run_initial_load(events(spark, (1, 1))))
    name = f"{schema.upper()}.Clean"
    text = f"SELECT 'FROM {name}', a.id FROM {name} a, {name} b JOIN (SELECT 1 FROM {name}) c"
    assert tuple(spark.sql(text).first()) == (f"FROM {name}", 1)
    spark.sql(f"INSERT INTO {name} SELECT 2, ts FROM {name}")
    assert ids(spark, name) == [1, 2]
    assert spark.sql(f"SHOW TABLES IN {schema.upper()}").first().tableName == "clean"
    spark.sql(f"USE {schema.upper()}")
    try:
        assert ids(spark, "Clean") == [1, 2]
    finally:
        spark.catalog.setCurrentDatabase("DEFAULT")


@embedded
def test_the_session_zone_follows_tz(spark, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    with opened(tmp_path) as session:
        assert session.range(1).select(F.hour(F.timestamp_seconds("id"))).first()[0] == 9


@embedded
def test_names_a_pyspark_that_sail_refuses(tmp_path, monkeypatch):
    monkeypatch.setattr("pyspark.__version__", "4.3.0")
    with pytest.raises(DiagnosticError, match=r"pyspark<4\.3"):
        embedded_session(tmp_path)


def test_stored_timestamps_are_read_in_the_session_zone(spark, schema, request):
    data = frame(spark, [(1, "2024-01-02 02:00:00Z")], "id int, ts timestamp")
    ok(silver_only(spark, schema).to_pipeline().run_initial_load({"raw": data}))
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    request.addfinalizer(lambda: spark.conf.set("spark.sql.session.timeZone", "UTC"))
    name, parts = f"{schema}.clean", ["to_date(ts)", "hour(ts)"]
    for read in (
        spark.table(name).selectExpr(*parts),
        spark.sql(f"SELECT to_date(clean.ts), extract(hour FROM {name}.ts) FROM {name}"),
        spark.sql(f"SELECT {', '.join(parts)} FROM {name} WHERE ts < '2024-01-01 22:00:00'"),
    ):
        assert [tuple(row) for row in read.collect()] == [(date(2024, 1, 1), 21)]
    assert rows(spark, name, "id") == [(1,)]
