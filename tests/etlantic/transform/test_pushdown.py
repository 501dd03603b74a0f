"""The engine does the work: in one query, near the data, whatever its settings."""

from pathlib import Path

import pytest

from etlantic import Data, Extract, Input, Load, Output, Pipeline, Profile, Transformation
from etlantic.runtime.portable import apply
from etlantic.sdk import load_plugin
from etlantic.testing.portable import cases, run_portable
from etlantic.transform import functions as F
from etlantic.transform import portable

local = pytest.mark.only("embedded")


class Row(Data):
    id: int
    name: str


class Keep(Transformation):
    rows: Input[Row]
    result: Output[Row]


@Keep.portable
def keep(rows):
    return rows.filter(F.col("id") > 1).withColumn("name", F.concat("name", F.lit("!'")))


class Twice(Pipeline):
    raw: Extract[Row] = Extract(asset="raw")
    first = Keep.step(rows=raw.result)
    second = Keep.step(rows=first.result)
    out = Load(input=second.result, asset="out")


@local
def test_a_filter_and_a_choice_of_columns_reach_the_scan_through_two_steps(tmp_path):
    import polars as pl

    pl.DataFrame({"id": [1, 2], "name": ["a", "b"], "wide": [0, 0]}).write_parquet(tmp_path / "t")
    engine = load_plugin("engines", "polars")()
    frame = pl.scan_parquet(tmp_path / "t")
    for step in (
        lambda t: t.withColumn("n", t.wide + 1),
        lambda t: t.filter(t.id > 1).select("name"),
    ):
        frame = apply(portable(step), engine, {"t": frame})["result"]
    scan = frame.explain().partition("SCAN")[2]
    assert "PROJECT 2/3 COLUMNS" in scan and "SELECTION" in scan


@local
def test_a_region_between_two_tables_runs_in_the_database(postgres, schema, monkeypatch):
    import sqlalchemy as sa

    from etlantic.backends.sql import SqlEngine, SqlTable

    postgres.sql(f"CREATE SCHEMA {schema}")
    postgres.sql(
        f"CREATE TABLE {schema}.raw AS SELECT n AS id, 'x' AS name FROM generate_series(1, 3) n"
    )
    for crossing in ("to_arrow", "from_arrow"):
        monkeypatch.setattr(
            SqlEngine, crossing, lambda *_: pytest.fail("Rows passed through Python")
        )
    statements = []
    database = sa.create_engine(postgres.url.replace("postgresql:", "postgresql+psycopg:"))
    sa.event.listen(database, "before_cursor_execute", lambda *call: statements.append(call[2]))
    assets = {name: SqlTable(name, schema=schema) for name in ("raw", "out")}
    profile = Profile(engine="sql", engine_options={"connection": database}, assets=assets)

    result = Twice.run(profile=profile).raise_for_errors()

    with database.connect() as connection:
        rows = connection.exec_driver_sql(f'SELECT * FROM {schema}."out" ORDER BY id').all()
    database.dispose()
    assert rows == [(2, "x!'!'"), (3, "x!'!'")]
    assert result["first:result"].validation.evaluated_records == 2
    assert not any("!'" in statement for statement in statements)
    assert any(text.count(" || ") >= 2 and ".raw" in text.replace('"', "") for text in statements)


@pytest.mark.only("embedded", "classic")
@pytest.mark.parametrize("ansi", ["true", "false"])
def test_spark_answers_do_not_depend_on_ansi_mode_or_time_zone(spark, ansi):
    from chispa import assert_df_equality

    engine = load_plugin("engines", "pyspark")(spark)
    settings = {"spark.sql.ansi.enabled": ansi, "spark.sql.session.timeZone": "America/New_York"}
    before = {key: spark.conf.get(key) for key in settings}
    columns = [column.alias(name) for name, (column, _) in cases.RULES.items()]
    moments = [
        F.hour("at").alias("h"),
        F.col("clock").cast("timestamp"),
        F.to_date("at").alias("d"),
    ]
    try:
        for key, value in settings.items():
            spark.conf.set(key, value)
        run_portable(engine, lambda t: t.select(columns), t=cases.ONE_ROW)
        run_portable(engine, lambda t: t.select(moments), t=cases.MIXED)
        numbers = spark.range(3)
        halves = apply(portable(lambda t: t.select((t.id / 2).alias("x"))), engine, {"t": numbers})
        assert_df_equality(
            halves["result"],
            numbers.selectExpr("cast(id AS double) / 2 AS x"),
            ignore_nullable=True,
            ignore_row_order=True,
        )
        wraps = portable(lambda t: t.select((t.id + (2**63 - 1)).alias("x")))
        with pytest.raises(Exception, match="64 bits"):
            apply(wraps, engine, {"t": numbers})["result"].collect()
        assert {key: spark.conf.get(key) for key in settings} == settings
    finally:
        for key, value in before.items():
            spark.conf.set(key, value)


@local
def test_the_documented_support_matrix_is_the_compilers_own():
    from etlantic.testing.portable.matrix import support_matrix

    assert support_matrix() in (Path(__file__).parents[3] / "docs/portable.md").read_text()
