import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from etlantic import PipelinePlan, PipelineRunResult
from etlantic.cli import main

SHOP = """
from etlantic import *

class Person(Data):
    name: str
    age: int

class Adults(Transformation):
    people: Input[Person]
    least: Parameter[int] = 18
    names: Parameter[list[str]] = []
    suffix: Parameter[str] = ""
    result: Output[Person]

@Adults.implementation("fake")
def adults(people, least, names, suffix):
    print("a user's own output")
    kept = [row for row in people if row["age"] >= least or row["name"] in names]
    return [{**row, "name": row["name"] + suffix} for row in kept]

class Shop(Pipeline):
    raw = Extract[Person](asset="raw")
    adults = Adults.step(people=raw.result, tags={"daily"})
    out = Load(input=adults.result, asset="out")

class Broken(Shop):
    out = Load(input=Shop.adults.reslt, asset="out")
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("shop.py").write_text(SHOP)
    Path("in.csv").write_text("name,age\nAnn,34\nBo,19\nCy,7\n")
    config = '[profiles.local]\nengine = "fake"\nassets = {raw = "in.csv", out = "out.jsonl"}'
    Path("etlantic.toml").write_text(config)


def etlantic(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def written():
    return [json.loads(line)["name"] for line in Path("out.jsonl").read_text().splitlines()]


def test_validate_names_the_line_and_the_fix():
    assert "is valid" in etlantic("validate", "shop.py:Shop").stdout
    text = etlantic("validate", "shop.py:Broken", status=1).stdout
    assert "shop.py:27: error PMGRAPH004 [graph]" in text
    report = json.loads(etlantic("validate", "shop.py:Broken", "--json", status=1).stdout)
    assert (report["valid"], report["diagnostics"][0]["hint"]) == (False, "Did you mean 'result'?")


def test_plan_touches_no_data():
    Path("in.csv").unlink()
    assert "skipped" in etlantic("plan", "shop.py:Shop", "--until", "adults").stdout
    assert "rule age is not null" in etlantic("plan", "shop.py:Shop", "--explain").stdout
    plan = PipelinePlan.from_json(etlantic("plan", "shop.py:Shop", "--json").stdout)
    explained = json.loads(etlantic("plan", "shop.py:Shop", "--explain", "--json").stdout)
    assert explained["critical_path"][-1] == plan.nodes[-1].name == "out"


def test_run_shows_progress_and_keeps_json_clean():
    done = etlantic("run", "shop.py:Shop", "--json")
    assert PipelineRunResult.from_json(done.stdout).success
    assert "[5/5] out succeeded" in done.stderr
    assert written() == ["Ann", "Bo"]


def test_a_terminal_gets_a_live_bar():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "etlantic.cli", "run", "shop.py:Shop"]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(command, stderr=theirs, stdout=subprocess.DEVNULL, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # How a terminal says that its other end has closed.
            while more := os.read(ours, 65536):
                shown += more
    os.close(ours)
    assert "5/5" in shown.decode() and "━" in shown.decode()


def test_parameters_are_read_as_their_annotations_say():
    flags = ["adults.least=30", 'adults.names=["Cy"]', "adults.suffix=007"]
    etlantic("run", "shop.py:Shop", *(f"--param={flag}" for flag in flags))
    assert written() == ["Ann007", "Cy007"]


@pytest.mark.parametrize(
    "flags",
    [
        "--until adults",
        "--only adults",
        "--tag daily",
        "--upstream-of out",
        "--between raw adults",
        "--no-write",
        "--intent VALIDATE",
    ],
)
def test_these_flags_write_nothing(flags):
    assert "2 of 2 valid" in etlantic("run", "shop.py:Shop", *flags.split()).stdout
    assert not Path("out.jsonl").exists()


def test_history_lists_shows_and_replays_runs():
    assert "No run" in etlantic("history").stdout
    etlantic("run", "shop.py:Shop", "--param", "adults.least=30")
    etlantic("run", "shop.py:Shop", "--asset", "raw=absent.csv", status=1)
    failed, good = json.loads(etlantic("history", "shop.py:Shop", "--json").stdout)["runs"]
    assert (failed["status"], good["status"]) == ("failed", "succeeded")
    assert good["run_id"] in etlantic("history", "Shop").stdout
    assert "absent.csv" in etlantic("history", "--run", failed["run_id"]).stdout
    Path("out.jsonl").unlink()
    etlantic("run", "shop.py:Shop", "--replay", good["run_id"])
    assert written() == ["Ann"]


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        ("shopp.py:Shop", 2, "Did you mean 'shop.py'"),
        ("shop.py:Shp", 2, "Did you mean 'Shop'"),
        ("shop.py:Person", 2, "no Pipeline named 'Person'"),
        ("shop.py", 2, "'Shop', 'Broken'"),
        ("crash.py:Shop", 2, "crash.py:2: error PMDEF015"),
        ("shop.py:Shop --profile prod", 2, "PMPROF010"),
        ("shop.py:Shop --until adults --from raw", 2, "cannot be combined"),
        ("shop.py:Shop --param least=3", 2, "STEP.NAME=VALUE"),
        ("shop.py:Shop --intent backfill", 2, "backfill"),
        ("shop.py:Shop --until adult", 1, "Did you mean 'adults'"),
        ("shop.py:Shop --param adults.least=old", 1, "valid integer"),
        ("shop.py:Shop --param adults.lest=1", 1, "least"),
        ("shop.py:Shop --engine pandas", 1, "PMPLAN101"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(arguments, status, named):
    Path("crash.py").write_text("x = 1\nx / 0\n")
    assert named in etlantic("run", *arguments.split(), status=status).stderr
    assert not json.loads(etlantic("run", *arguments.split(), "--json", status=status).stdout)[
        "valid"
    ]
    assert not Path("out.jsonl").exists()


def test_a_misspelt_asset_does_not_fall_back_to_the_profile():
    refused = etlantic("run", "shop.py:Shop", "--asset", "outt=trial.jsonl", status=2)
    assert "Did you mean 'out'?" in refused.stderr
    assert not Path("out.jsonl").exists()


def test_a_failure_is_told_once_however_many_nodes_it_blocks():
    text = etlantic("run", "shop.py:Shop", "--asset", "raw=gone.csv", status=1).stdout
    assert text.count("There is no file") == 1 and "blocked" in text
