"""This version opens, and carries on with, all that each earlier one has stored."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import etlantic as et
from delta_plugin import DeltaHistory, TableName
from delta_plugin.warehouse import Warehouse
from tests.formats import pipelines
from tests.formats.generate import FOLDER, generations, texts
from tests.formats.pipelines import DAYS, ids
from tests.support.copies import lake_ids
from tests.support.sessions import ROOT

FORMAT = re.compile(r"\b(?:etlantic|sparkforge)\.[a-z-]+/\d+")
PACKAGES = ("etlantic", "delta_plugin", "sparkforge_compat", "migration")


@pytest.fixture(params=generations(), ids=lambda path: path.name)
def folder(request, tmp_path, monkeypatch):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    for path, text in texts(tmp_path):
        if FOLDER in text:
            path.write_text(text.replace(FOLDER, str(tmp_path)), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def within(old, new):
    """Whether `new` says all that `old` did. A later version may add fields."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


def added(result):
    return result.raise_for_errors()["saved"].materialization.rows


@pytest.mark.only("embedded", "classic")
def test_the_warehouse_takes_an_increment(folder, spark, schema, warehouse):
    def column(table, name="id"):
        return sorted(row[name] for row in spark.table(f"{schema}.{table}").collect())

    shutil.copytree("tables/shop.db", warehouse / f"{schema}.db")
    spark.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
    for table in Warehouse(warehouse).tables(TableName.parse(schema)):
        table.register(spark)
    assert column("orders") == column("latest") == ids(DAYS)[1:]

    report = pipelines.shop(spark, schema, DAYS + 1).raise_for_errors()
    assert report.silver_results["orders"]["rows_written"] == 3
    assert column("orders") == column("latest") == ids(DAYS + 1)[1:]
    assert (column("orders_quarantine"), column("totals", "orders")) == ([0], [3 * DAYS + 2])
    assert set(column("logs", "run_id")) == {f"day {day + 1}" for day in range(DAYS + 1)}


def test_a_link_leads_to_its_table(folder):
    table = Warehouse("tables").find(TableName.parse("default.linked"))
    assert (table.provider, Path(table.location)) == ("delta", folder / "tables/shop.db/totals")


@pytest.mark.parametrize("log", ["whole", "expired"])
def test_a_delta_table_takes_an_increment(folder, log):
    from deltalake import DeltaTable

    if log == "expired":  # Only the copy of the record is then left.
        table = DeltaTable("readings")
        table.alter.set_table_properties({"delta.appendOnly": "false"})
        table.create_checkpoint()
        for version in range(table.version()):
            Path(f"readings/_delta_log/{version:020}.json").unlink()
    assert added(pipelines.Readings.run(pipelines.on_delta(DAYS + 1))) == 3
    assert lake_ids("readings") == ids(DAYS + 1)


def test_both_histories_are_read_whole_and_go_on(folder):
    file, table = et.JsonLinesHistory("history.jsonl"), DeltaHistory("runs")
    stored = [json.loads(line) for line in Path("history.jsonl").read_text().splitlines()]
    assert len(stored) == DAYS
    for history in (file, table):
        assert within(stored[::-1], [run.to_dict() for run in history.recent("Readings")])

    latest = pipelines.Readings.run(pipelines.on_delta(DAYS + 1))
    assert file.recent("Readings") == table.recent("Readings")
    assert file.recent("Readings")[0].run_id == latest.run_id


def test_the_plan_is_read_whole(folder):
    plan = et.PipelinePlan.from_json(text := Path("plan.json").read_text())
    assert within(json.loads(text), plan.to_dict())
    assert "with its state" in repr(plan.explain())


def test_the_profile_runs(folder):
    Path("snapshot.csv").unlink()
    assert added(pipelines.Snapshot.run(et.load_profile("profile.json"))) == len(ids(DAYS))
    assert len(Path("snapshot.csv").read_text().splitlines()) == 1 + len(ids(DAYS))


def test_an_artifact_is_found(folder):
    from etlantic.runtime import ArtifactStore
    from etlantic.storage import Parquet

    profile, (path,) = pipelines.with_artifacts(), Path("artifacts").glob("*.json")
    engine, manifest = profile.start_engine(), json.loads(path.read_text())
    manifest["file"] = Parquet(path.with_suffix(".parquet")).version(engine)  # That of the copy.
    path.write_text(json.dumps(manifest))
    found = ArtifactStore(profile).find(manifest["key"], engine)
    assert found.read(engine).collect()["id"].sort().to_list() == ids(DAYS)


def test_the_contracts_run(folder):
    loaded = et.load_pipeline("contracts")
    assert not list(et.diff(loaded, pipelines.Readings))
    assert added(loaded.run(pipelines.on_delta(DAYS + 1))) == 3


def test_the_generated_folder_is_known_as_ours(folder):
    from click.testing import CliRunner

    from etlantic.cli import main

    Path("contracts/graph.mmd").write_text("stale")
    command = ["generate", "tests.formats.pipelines:Readings", "--out", "contracts"]
    assert CliRunner().invoke(main, command).exit_code == 0
    assert Path("contracts/graph.mmd").read_text() != "stale"


def test_a_plugin_manifest_matches_its_digest(folder):
    from etlantic.plugins.manifest import FILE_NAME, Manifest

    assert Manifest.from_json(Path(FILE_NAME).read_bytes()).distribution == "example"


def test_a_sql_table_takes_an_increment(folder):
    with closing(sqlite3.connect("readings.db")) as connection:
        connection.executescript(Path("sqlite.sql").read_text())
        assert added(pipelines.Plain.run(pipelines.on_sqlite(DAYS + 1))) == 3
        found = connection.execute("SELECT id FROM readings ORDER BY id")
        assert [id_ for (id_,) in found] == ids(DAYS + 1)


def test_both_copies_take_an_increment(folder, postgres):
    db = postgres.new_database()
    db.sql(Path("postgres.sql").read_text())
    # Unlike an upgrade of ours, a restore gives the table a new identity.
    db.sql("UPDATE _etlantic_commits SET oid = 'copied_back'::regclass::oid")
    pipelines.add_orders(db, DAYS + 1)
    assert [copy.run()["write"].materialization.rows for copy in pipelines.copies(db.url)] == [3, 3]
    back = [int(id_) for (id_,) in db.sql("SELECT id FROM copied_back ORDER BY id")]
    assert lake_ids("copied") == back == ids(DAYS + 1)


def test_each_format_is_documented_and_those_read_back_are_in_the_newest_generation():
    sources = (path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    in_use = {name for path in sources for name in FORMAT.findall(path.read_text())}
    read_back, _, others = (ROOT / "docs/formats.md").read_text().partition("## Other formats")
    stored = {name for _, text in texts(generations()[-1]) for name in FORMAT.findall(text)}
    assert in_use <= set(FORMAT.findall(read_back + others))
    assert set(FORMAT.findall(read_back)) <= stored
