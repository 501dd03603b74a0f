"""What a write keeps of a table, and what it does when another writer or an error intervenes."""

import json
import math

import pytest
from pyspark.sql import functions as F

from delta_plugin.target import DeltaTarget
from tests.sparkforge_compat.support import events, frame, ids, ok, rows, silver_only

embedded = pytest.mark.only("embedded")


def copying(spark, schema, *columns, **more):
    rules = {name: [] for name in columns}
    return silver_only(spark, schema, rules=rules, incremental_col=None, **more).to_pipeline()


def write(spark, schema, data, mode="run_full_refresh"):
    return getattr(copying(spark, schema, *data.columns), mode)({"raw": data})


def test_an_overwrite_keeps_history_id_properties_comments_and_partitions(spark, schema, table):
    clean = table("clean")
    old = frame(spark, [(1, 1, "x")], "id int, day int, gone string")
    clean.create(old, ["day"], {"delta.logRetentionDuration": "interval 9 days"}, "N", {"id": "K"})
    before = clean.delta.metadata()
    for data in (old, frame(spark, [("a", 2, 0.5)], "id string, day int, added double")):
        version = clean.version
        ok(write(spark, schema, data))
        after = clean.delta.metadata()
        assert (after.id, after.description, after.partition_columns) == (before.id, "N", ["day"])
        assert after.configuration == before.configuration and clean.version == version + 1
        assert clean.delta.schema().fields[0].metadata["comment"] == "K"
    assert rows(spark, clean.name) == [("a", 2, 0.5)]
    ok(write(spark, schema, frame(spark, [5])))
    assert (rows(spark, clean.name), clean.delta.metadata().partition_columns) == ([(5,)], [])
    first = spark.read.format("delta").option("versionAsOf", 0).load(str(clean.folder))
    assert [tuple(row) for row in first.collect()] == [(1, 1, "x")]


@pytest.mark.parametrize("mode", ["static", "dynamic"])
def test_a_refresh_leaves_no_stale_partition(spark, schema, setup, table, mode, request):
    if setup != "connect":  # Serverless does not let it be set.
        spark.conf.set(key := "spark.sql.sources.partitionOverwriteMode", mode)
        request.addfinalizer(lambda: spark.conf.unset(key))
    table("clean").create(frame(spark, [(1, 1), (2, 2)], "id int, day int"), ["day"])
    third = frame(spark, [(3, 3)], "id int, day int")
    ok(write(spark, schema, third, "run_incremental"))
    assert rows(spark, f"{schema}.clean", "day") == [(1,), (2,), (3,)]
    ok(write(spark, schema, third))
    assert rows(spark, f"{schema}.clean") == [(3, 3)]


def test_an_append_lands_by_name_whatever_the_nested_nullability(spark, schema):
    def batch(id_, *order):
        values = {"city": F.lit("Oslo"), "status": F.lit("open"), "tags": F.array(F.lit(1))}
        return frame(spark, [id_]).select("id", *(values[name].alias(name) for name in order))

    ok(write(spark, schema, batch(1, "city", "status", "tags")))
    ok(write(spark, schema, batch(2, "tags", "status", "city"), "run_incremental"))
    assert rows(spark, f"{schema}.clean") == [(id_, "Oslo", "open", [1]) for id_ in (1, 2)]


def test_a_constraint_fails_the_step_by_name(spark, schema, table):
    table("clean").create(frame(spark, [1]))
    table("clean").constrain("id_is_positive", "id > 0")
    (error,) = write(spark, schema, frame(spark, [-1])).errors
    assert "id_is_positive" in error
    assert ids(spark, f"{schema}.clean") == [1]


def test_a_parquet_table_is_replaced_only_by_a_write_that_succeeds(spark, schema, table):
    spark.sql(f"CREATE SCHEMA {schema}")
    frame(spark, [1]).write.format("parquet").saveAsTable(name := f"{schema}.clean")
    assert "only Delta" in write(spark, schema, frame(spark, [2]), "run_incremental").errors[0]

    def broken(spark, raw, prior):
        return raw.withColumn("text", F.raise_error("midway").cast("string"))

    failed = copying(spark, schema, "id", "text", transform=broken)
    assert "midway" in failed.run_full_refresh({"raw": frame(spark, [2])}).errors[0]
    assert ids(spark, name) == [1]
    ok(write(spark, schema, frame(spark, [3])))
    assert (ids(spark, name), table("clean").version) == ([3], 0)
    assert [each.name for each in spark.catalog.listTables(schema) if each.database] == ["clean"]


def test_a_view_is_never_replaced(spark, schema):
    spark.sql(f"CREATE SCHEMA {schema}")
    spark.sql(f"CREATE VIEW {schema}.clean AS SELECT 1 AS id")
    assert "is a view" in write(spark, schema, frame(spark, [2])).errors[0]
    assert ids(spark, f"{schema}.clean") == [1]


def test_unusual_columns_and_values_are_stored(spark, schema):
    data = frame(spark, [(1, 1.0), (2, math.nan)], "id int, x double").select(
        "*",
        F.lit("2024-03-10 02:30:00").cast("timestamp_ntz").alias("wall"),
        F.create_map(F.lit("k"), F.struct("id")).alias("nested"),
        F.lit("v").alias("Unit Price"),
        F.lit(None).alias("nothing"),
    )
    ok(write(spark, schema, data))
    ok(write(spark, schema, data, "run_incremental"))
    stored = spark.table(f"{schema}.clean")
    assert stored.dtypes[:5] == data.dtypes[:5]
    found = stored.where("x > 5").selectExpr("hour(wall)", "nested['k'].id", "`Unit Price`")
    assert [tuple(row) for row in found.collect()] == [(2, 2, "v")] * 2


@pytest.mark.parametrize("exists", [True, False])
def test_of_two_rival_runs_one_writes_and_the_other_says_so(spark, schema, exists):
    source, rival = events(spark, (3, 12), (4, 13)), silver_only(spark, schema).to_pipeline()
    if exists:
        ok(rival.run_initial_load(events(spark, (1, 10))))

    def overtaken(spark, raw, prior):
        ok(rival.run_incremental(source))
        return raw

    report = silver_only(spark, schema, transform=overtaken).to_pipeline().run_incremental(source)
    assert "PMWRITE702" in report.errors[0] and report.metrics.total_rows_written == 0
    assert ids(spark, f"{schema}.clean") == [1] * exists + [3, 4]


def test_an_error_after_the_commit_does_not_hide_it(spark, schema, monkeypatch):
    def lossy(self, *args, write=DeltaTarget.write):
        write(self, *args)
        raise ConnectionError("reply lost")

    pipeline, source = silver_only(spark, schema).to_pipeline(), events(spark, (3, 12))
    with monkeypatch.context() as patch:
        patch.setattr(DeltaTarget, "write", lossy)
        report = ok(pipeline.run_incremental(source))
    assert report.silver_results["clean"]["rows_written"] == 1
    assert "reply lost" in report.warnings[0]
    assert ok(pipeline.run_incremental(source)).silver_results["clean"]["rows_written"] == 0
    assert ids(spark, f"{schema}.clean") == [3]


@pytest.mark.only("classic")
def test_the_users_commit_metadata_is_kept_inside_the_record(spark, schema, table, request):
    spark.conf.set(key := "spark.databricks.delta.commitInfo.userMetadata", "job 7")
    request.addfinalizer(lambda: spark.conf.unset(key))
    ok(write(spark, schema, frame(spark, [1])))
    (commit,) = table("clean").delta.history()
    assert json.loads(commit["userMetadata"])["user_metadata"] == "job 7"


@pytest.mark.only("embedded")
def test_a_rival_that_makes_the_table_at_the_last_moment_is_named(spark, schema, monkeypatch):
    from delta_plugin.rs.target import RsTarget

    source, land = events(spark, (3, 12), (4, 13)), RsTarget._land

    def overtaken(*arguments):
        monkeypatch.undo()
        ok(silver_only(spark, schema).to_pipeline().run_incremental(source))
        land(*arguments)

    monkeypatch.setattr(RsTarget, "_land", overtaken)
    report = silver_only(spark, schema).to_pipeline().run_incremental(source)
    assert "PMWRITE702" in report.errors[0]
    assert ids(spark, f"{schema}.clean") == [3, 4]


@pytest.mark.only("embedded")
def test_an_unknown_column_is_named_as_spark_names_it(spark, schema):
    builder = silver_only(spark, schema, transform=lambda spark, raw, prior: raw.select("idd"))
    report = builder.to_pipeline().run_initial_load(events(spark, (1, 10)))
    assert "A column with name `idd` cannot be resolved." in report.errors[0]


@pytest.mark.only("embedded")
def test_a_source_without_its_incremental_column_is_appended_with_a_warning(spark, schema):
    pipeline = silver_only(spark, schema, incremental_col="tss").to_pipeline()
    ok(pipeline.run_initial_load(events(spark, (1, 10))))
    (warned,) = ok(pipeline.run_incremental(events(spark, (2, 11)))).warnings
    assert "no column 'tss'" in warned and "Did you mean 'ts'?" in warned
    assert ids(spark, f"{schema}.clean") == [1, 2]
