"""The next run removes what a killed one left, and never what a live one is using."""

import gc
import os
import sys
import time
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from filelock import FileLock

import etlantic as et
from delta_plugin import DeltaTable, TableName, catalog_of
from delta_plugin.rs.target import RsTarget
from delta_plugin.warehouse import Warehouse
from etlantic.sdk import Scratch
from etlantic.storage import Memory
from tests.faults import loads
from tests.faults.workers import wait_until

on_the_jvm = pytest.mark.only("classic", "connect")
LONG_AGO = (0, 0)


def test_a_scratch_folder_goes_once_its_lock_is_free(tmp_path):
    live, dead = Scratch.make(tmp_path, "x-"), Scratch.make(tmp_path, "x-")
    (dead.folder / "rows").touch()
    dead.abandon()
    (theirs := tmp_path / "x-notes").mkdir()
    (link := tmp_path / f"x-{'1' * 32}").symlink_to(theirs)
    (starting := tmp_path / f"x-{'2' * 32}.lock").touch()
    (never_started := tmp_path / f"x-{'3' * 32}.lock").touch()
    os.utime(never_started, LONG_AGO)

    Scratch.sweep(tmp_path, "x-")
    assert live.folder.stat().st_mode & 0o077 == 0
    live.remove()
    assert set(tmp_path.iterdir()) == {theirs, link, starting}


def test_a_write_removes_the_dead_drafts_in_its_folder(tmp_path):
    names = ("monday.csv", "live.csv", "0" * 32, "1" * 32)
    dead, live, old, new = (tmp_path / f".{name}.etlantic-draft" for name in names)
    for path in (dead, dead.with_suffix(".lock"), live, old, new):
        path.touch()
    for path in (live, old):
        os.utime(path, LONG_AGO)
    raw = et.Source(name="raw", asset="raw")
    graph = et.Graph("copy", [raw, et.Sink(name="out", input=raw.result, asset="out")])
    assets = {"raw": Memory([{"id": 1}]), "out": tmp_path / "tuesday.csv"}

    with FileLock(live.with_suffix(".lock")):
        et.Pipeline.from_graph(graph).run(et.Profile(assets=assets)).raise_for_errors()
    assert set(tmp_path.glob(".*draft")) == {live, new}


@pytest.mark.parametrize("renames", [0, 1, 2])
def test_a_parquet_table_is_never_missing_while_it_is_replaced(tmp_path, monkeypatch, renames):
    def new_table():
        (log := tmp_path / f"_{uuid.uuid4().hex}" / "_delta_log").mkdir(parents=True)
        (log / "0.json").touch()
        return log.parent

    def dying(path, target, rename=Path.rename, done=[]):  # noqa: B006
        if len(done) < renames:
            done.append(rename(path, target))
        if len(done) == renames:
            raise SystemExit

    warehouse, name = Warehouse(tmp_path), TableName.parse("shop.old")
    (folder := warehouse.table_folder(name)).mkdir(parents=True)
    pq.write_table(pa.table({"id": [1]}), folder / "rows.parquet")
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "rename", dying)
        warehouse.replace(name, new_table())

    (table,) = warehouse.tables(name.parent)
    assert (table.name, table.provider) == (name, "delta" if renames == 2 else "parquet")
    warehouse.replace(name, new_table())
    assert warehouse.find(name).provider == "delta" and list(folder.parent.iterdir()) == [folder]


@pytest.mark.only("embedded")
def test_a_first_commit_that_was_never_named_is_no_table(spark, schema, warehouse, tmp_path):
    (log := warehouse / f"{schema}.db" / "totals" / "_delta_log").mkdir(parents=True)
    (log / f"{0:020}.json#1").write_text('{"commitInfo":')
    assert loads.Facade(tmp_path, schema).run(spark, 0) == []
    assert spark.table(f"{schema}.totals").count() == 99


def test_a_copy_that_fails_before_it_writes_leaves_no_connection(new_load, monkeypatch):
    load, unraisable = new_load(loads.PostgresToDelta), []
    load.feed(0)
    load.copy(load.db.url).run()
    load.feed(1)
    monkeypatch.setattr(sys, "unraisablehook", unraisable.append)
    copy = load.copy(load.db.url, quality=None, transform=lambda rows: rows.select(["id"]))

    with pytest.raises(et.DiagnosticError, match="PMWRITE701") as kept:
        copy.run()
    others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    wait_until(lambda: not load.sql(f"SELECT 1 FROM {others} AND backend_type = 'client backend'"))
    del kept, copy
    gc.collect()
    assert not unraisable


def test_the_next_write_sets_the_properties_that_a_killed_one_did_not(tmp_path, monkeypatch):
    def append():
        raw = et.Source(name="raw", asset="raw")
        sink = et.Sink(name="out", input=raw.result, asset="out", write=et.WriteIntent.append())
        table = DeltaTable(tmp_path, table_properties={"owner": "sales"})
        profile = et.Profile(assets={"raw": Memory([{"id": 1}]), "out": table}, concurrency=1)
        et.Pipeline.from_graph(et.Graph("copy", [raw, sink])).run(profile).raise_for_errors()
        return table.maintenance().detail().properties

    with monkeypatch.context() as dying, pytest.raises(SystemExit):
        dying.setattr(RsTarget, "_finish_layout", lambda _: sys.exit())
        append()
    assert append() == {"owner": "sales"}


def test_a_sql_stage_goes_with_its_process(new_load, monkeypatch):
    from etlantic.backends.sql import SqlEngine, SqlStaging, tables

    def holding():
        return SqlStaging().hold(engine, engine.from_arrow(pa.table({"id": [1]})))

    load = new_load(loads.OnSql)
    engine = SqlEngine(connection=load.db.url)
    with holding():
        live = load.leftovers()
        with monkeypatch.context() as dying:
            dying.setattr(tables, "drop", lambda *_: sys.exit())
            with pytest.raises(SystemExit), holding():
                pass
        assert len(load.leftovers()) == 2
        with holding():
            pass
        assert load.leftovers() == live
    engine.close()


def stages_in(warehouse, schema):
    return {path.name for path in warehouse.glob(f"{schema}.db/_etlantic_stage_*")}


@on_the_jvm
def test_spark_stages_of_this_machine_go_with_their_process(spark, schema, warehouse, monkeypatch):
    from delta_plugin.spark.stages import Stages

    catalog, name = catalog_of(spark), TableName.parse(schema)
    with catalog.hold(name, spark.range(3)) as live:
        (its_name,) = stages_in(warehouse, schema)
        with monkeypatch.context() as dying:
            dying.setattr(Stages, "_drop", lambda *_: sys.exit())
            with pytest.raises(SystemExit), catalog.hold(name, spark.range(1)):
                pass
        # A driver that died while it wrote a stage had not named it in the catalog yet.
        claim = Scratch.claim(schema)
        (warehouse / f"{schema}.db" / f"_etlantic_stage_1_{claim.id}").mkdir()
        claim.abandon()
        assert len(stages_in(warehouse, schema)) == 3

        catalog.open(name.child("any"))
        assert stages_in(warehouse, schema) == {its_name} and live.count() == 3
    claim.remove()


@pytest.mark.only("connect")
def test_spark_stages_of_another_machine_go_unless_renewed(spark, schema, warehouse, monkeypatch):
    from delta_plugin.spark import stages

    def age(name):
        return time.time() - stages.Stages(spark, parent)._renewed_at(name)

    catalog, parent = catalog_of(spark), TableName.parse(schema)
    with monkeypatch.context() as patch:
        patch.setattr(stages, "RENEWAL", 0.2)
        with catalog.hold(parent, spark.range(1)):
            (name,) = stages_in(warehouse, schema)
            wait_until(lambda: age(name) < stages.LIFETIME)

    now = int(time.time())
    dead, young, renewed = (
        f"{stages.PREFIX}{made}_{uuid.uuid4().hex}" for made in (1, now - 3600, 1)
    )
    for name, renewal in {dead: 2, young: 0, renewed: now}.items():
        settings = f"TBLPROPERTIES ('etlantic.renewed' = '{renewal}')"
        spark.sql(f"CREATE TABLE {schema}.{name} (id int) USING parquet {settings}")
    with catalog.hold(parent, spark.range(1)):
        pass
    assert stages_in(warehouse, schema) == {young, renewed}
