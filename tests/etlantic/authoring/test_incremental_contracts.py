"""Contract gates stand between an incremental extract and its load, and must not disturb either."""

import json
from datetime import datetime

import pytest
from click.testing import CliRunner

from etlantic import (
    Data,
    Extract,
    IncrementalStrategy,
    Input,
    Load,
    Output,
    Pipeline,
    Profile,
    Transformation,
    Unique,
    WriteIntent,
)
from etlantic.cli import main
from etlantic.storage import Memory


class Event(Data):
    id: Unique[int]
    at: datetime


class Keep(Transformation):
    events: Input[Event]
    result: Output[Event]


Keep.implementation("polars")(lambda events: events)


def events(*days):
    return [{"id": day, "at": datetime(2024, 1, day)} for day in days]


def following(strategy, write=None):
    class Following(Pipeline):
        raw = Extract[Event](asset="raw", incremental=strategy)
        kept = Keep.step(events=raw)
        out = Load(input=kept.result, asset="out", write=write)

    return Following


@pytest.mark.parametrize(
    ("strategy", "write"),
    [
        (IncrementalStrategy.watermark("at"), None),
        (IncrementalStrategy.cursor("id"), None),
        (IncrementalStrategy.change_feed(), WriteIntent.merge(["id"])),
        (IncrementalStrategy.change_feed("commit_version"), WriteIntent.merge(["id"])),
        (IncrementalStrategy.snapshot_diff(["id"]), None),
    ],
)
def test_a_second_run_writes_only_what_is_new(strategy, write):
    raw, out = Memory(events(1, 2)), Memory()
    pipeline, profile = following(strategy, write), Profile(assets={"raw": raw, "out": out})
    pipeline.run(profile).raise_for_errors()
    raw.append(events(3))
    assert pipeline.run(profile).raise_for_errors()["out"].materialization.rows == 1
    assert sorted(row["id"] for row in out.rows()) == [1, 2, 3]


def test_a_deletion_in_a_change_feed_passes_the_contracts():
    raw, out = Memory(events(1, 2)), Memory()
    pipeline = following(IncrementalStrategy.change_feed(), WriteIntent.merge(["id"]))
    pipeline.run(profile := Profile(assets={"raw": raw, "out": out})).raise_for_errors()
    raw.replace([{"id": 2, "at": datetime(2024, 2, 2)}])
    pipeline.run(profile).raise_for_errors()
    assert [(row["id"], row["at"].month) for row in out.rows()] == [(2, 2)]


def test_a_contract_may_declare_the_feeds_version_column():
    class Versioned(Event):
        version: int

    class Feed(Pipeline):
        raw = Extract[Versioned](
            asset="raw", incremental=IncrementalStrategy.change_feed("version")
        )
        out = Load(input=raw.result, asset="out")

    raw, out = Memory(events(1)), Memory()
    Feed.run(profile := Profile(assets={"raw": raw, "out": out})).raise_for_errors()
    raw.append(events(2))
    Feed.run(profile).raise_for_errors()
    assert out.rows() == [{**row, "version": at} for at, row in enumerate(events(1, 2))]


Daily = following(IncrementalStrategy.watermark("at"), WriteIntent.merge(["id"]))
STORES = Profile(assets={"raw": Memory(events(1, 2, 3, 4)), "out": Memory()})


def test_the_command_backfills_a_range_of_dates(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ["--profile", f"{__name__}:STORES", "--backfill", "2024-01-02", "2024-01-04", "--json"]
    done = CliRunner().invoke(main, ["run", f"{__name__}:Daily", *flags])
    assert json.loads(done.stdout).get("status") == "succeeded", done.output
    assert sorted(row["id"] for row in STORES.assets["out"].rows()) == [2, 3]
