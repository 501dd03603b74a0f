from datetime import UTC, datetime

import pytest

from delta_plugin import CatalogTable, DeltaTable
from etlantic import DiagnosticError, IncrementalStrategy, Profile, RunIntent, WriteIntent
from etlantic.testing import frame_of, rows_of
from etlantic.testing.harness import STOCK, Harness

ROWS = [("a", "x", 1), ("a", "y", 2), ("b", "x", 3)]


def on_spark(spark, storage):
    return Harness(Profile(engine="pyspark", engine_options={"session": spark}), storage)


def on_polars(storage):
    harness = Harness(Profile(engine="polars"), storage)
    harness.incremental = IncrementalStrategy.watermark("qty")
    return harness


def catch_up(harness, rows):
    return harness.write(rows, intent=RunIntent.INCREMENTAL)


@pytest.mark.only("embedded", "classic")
def test_a_table_is_compacted_and_restored(spark, schema):
    table = CatalogTable(f"{schema}.stock", partition_by=["shop"], table_properties={"team": "a'b"})
    harness = on_spark(spark, table)
    harness.incremental = IncrementalStrategy.watermark("qty")
    catch_up(harness, ROWS[:1])
    care = table.maintenance(spark)
    first = care.history(1)[0]
    catch_up(harness, ROWS)
    done = care.optimize(partition={"shop": "a"})
    assert (done.files_removed, done.files_added) == (2, 1)
    detail = care.detail()
    assert (detail.files, detail.partition_by, detail.properties["team"]) == (2, ("shop",), "a'b")
    assert care.read(timestamp=first.timestamp).count() == 1

    assert care.restore(first.version) == care.history(1)[0].version
    assert catch_up(harness, ROWS) == 2, "the watermark went back with the rows"
    assert harness.stored() == ROWS


@pytest.mark.only("embedded")
def test_a_vacuum_below_the_retention_must_be_forced(spark, schema):
    harness = on_spark(spark, CatalogTable(f"{schema}.stock"))
    harness.write(ROWS[:1])
    harness.write(ROWS)
    care = harness.target.maintenance(spark)
    with pytest.raises(DiagnosticError, match=r"PMDATA907.*168 hours"):
        care.vacuum(0)
    assert len(care.vacuum(0, force=True)) == 1
    assert harness.stored() == ROWS


@pytest.mark.only("embedded", "classic")
def test_a_replace_takes_the_new_layout(spark, schema, setup):
    name = f"{schema}.stock"
    on_spark(spark, CatalogTable(name, partition_by=["shop"])).write(ROWS)
    table = CatalogTable(name, partition_by=["sku"], table_properties={"delta.appendOnly": False})
    on_spark(spark, table).write(ROWS)
    detail = table.maintenance(spark).detail()
    assert (detail.partition_by, detail.properties["delta.appendOnly"]) == (("sku",), "false")

    clustered = on_spark(spark, CatalogTable(name, cluster_by=["qty"])).run(ROWS)
    if setup == "embedded":
        assert "cannot cluster" in clustered.errors[0].message
    else:
        clustered.raise_for_errors()
        assert table.maintenance(spark).detail().cluster_by == ("qty",)


@pytest.mark.only("embedded")
def test_delta_statements_work_without_a_jvm(spark, schema):
    name = f"{schema}.stock"
    harness = on_spark(spark, CatalogTable(name))
    for row in ROWS:
        harness.write([row], WriteIntent.append())
    assert spark.sql(f"OPTIMIZE {name} ZORDER BY (qty)").first().metrics.numFilesRemoved == 3
    history = spark.sql(f"-- why\ndescribe history {name.upper()} LIMIT 2;").collect()
    assert [(row.version, row.operation) for row in history] == [(3, "OPTIMIZE"), (2, "WRITE")]
    assert history[1].operationMetrics["numOutputRows"] == "1"
    detail = spark.sql(f"DESCRIBE DETAIL {name}").first()
    assert (detail.format, detail.numFiles) == ("delta", 1)
    assert spark.sql(f"DESC HISTORY delta.`{detail.location}`").count() == 4
    spark.sql(f"RESTORE TABLE {name} TO VERSION AS OF 0")
    assert spark.table(name).count() == 1
    assert spark.sql(f"VACUUM {name} DRY RUN").count() == 0
    with pytest.raises(DiagnosticError, match="PMDATA907"):
        spark.sql(f"VACUUM {name} RETAIN 0 HOURS")
    with pytest.raises(DiagnosticError, match="cannot read 'WHERE qty > 1'"):
        spark.sql(f"OPTIMIZE {name} WHERE qty > 1")


@pytest.mark.only("embedded")
def test_a_restore_by_timestamp_brings_back_the_columns(spark, schema):
    name = f"{schema}.numbers"
    spark.sql(f"CREATE SCHEMA {schema}")
    spark.range(2).write.format("delta").saveAsTable(name)
    moment = CatalogTable(name).maintenance(spark).history(1)[0].timestamp
    writer = spark.range(3).toDF("other").write.format("delta").mode("overwrite")
    writer.option("overwriteSchema", "true").saveAsTable(name)
    spark.sql(f"RESTORE {name} TO TIMESTAMP AS OF '{moment}'")
    assert sorted(row.id for row in spark.table(name).collect()) == [0, 1]


def test_a_merge_by_hand_is_checked_like_a_pipelines(tmp_path):
    table = DeltaTable(tmp_path / "stock")
    care, engine = table.maintenance("polars"), Profile(engine="polars").start_engine()
    assert care.merge(frame_of(engine, STOCK, ROWS), ["shop", "sku"]) == 3
    assert care.merge(frame_of(engine, STOCK, [("a", "x", 9)]), ["shop", "sku"]) == 1
    with pytest.raises(DiagnosticError, match="share their key"):
        care.merge(frame_of(engine, STOCK, ROWS), ["shop"])
    assert [row["qty"] for row in rows_of(engine, care.read())] == [9, 2, 3]
    for missing in ({"version": 7}, {"timestamp": datetime(2001, 1, 1, tzinfo=UTC)}):
        with pytest.raises(DiagnosticError, match=r"PMDATA905.*It has 0"):
            care.restore(**missing)


def test_state_outlives_the_log(tmp_path):
    import deltalake

    table = DeltaTable(tmp_path / "stock")
    harness = on_polars(table)
    catch_up(harness, ROWS[:1])
    catch_up(harness, ROWS[:2])
    raw = deltalake.DeltaTable(table.location)
    raw.alter.set_table_properties({"delta.logRetentionDuration": "interval 0 seconds"})
    raw.create_checkpoint()
    raw.cleanup_metadata()
    table.maintenance().vacuum(0, force=True)
    assert not any(commit.user_metadata for commit in table.maintenance().history())
    assert catch_up(harness, ROWS) == 1
    assert harness.stored() == ROWS


def test_after_a_foreign_overwrite_a_run_asks_for_a_refresh(tmp_path):
    import deltalake

    harness = on_polars(DeltaTable(tmp_path / "stock"))
    catch_up(harness, ROWS[:2])
    raw = deltalake.DeltaTable(tmp_path / "stock")
    deltalake.write_deltalake(raw, raw.scan(predicate="qty = 1"), mode="overwrite")
    assert harness.run(ROWS, intent=RunIntent.INCREMENTAL).errors[0].code == "PMSTATE806"


def test_a_missing_table_or_feed_is_named(tmp_path):
    table, engine = DeltaTable(f"delta://{tmp_path}/stock"), Profile(engine="fake").start_engine()
    with pytest.raises(DiagnosticError, match=r"PMRUN503.*no Delta table"):
        table.read(engine)
    assert not (tmp_path / "stock").exists()
    on_polars(table).write(ROWS)
    with pytest.raises(DiagnosticError, match=r"PMDATA906.*enableChangeDataFeed"):
        table.changes(engine, -1, 0)


def test_time_travel_takes_a_timestamp_as_text(tmp_path):
    import polars as pl

    care = DeltaTable(tmp_path / "stock").maintenance("polars")
    care.merge(pl.DataFrame({"id": [1]}), ["id"])
    assert care.read(timestamp="2999-01-31 12:00").collect().height == 1
    with pytest.raises(DiagnosticError, match="'yesterday' is not a timestamp"):
        care.restore(timestamp="yesterday")
