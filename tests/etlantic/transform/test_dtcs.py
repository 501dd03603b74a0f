"""Plans as DTCS documents."""

import json
import os
import subprocess
import sys
from datetime import date
from pathlib import Path

import pytest

from etlantic import Code, DiagnosticError
from etlantic.testing.portable import Table, assert_same_rows, cases, interpret, run_portable
from etlantic.testing.portable.comparing import NOW
from etlantic.transform import Portable, Window, read_transform_plan
from etlantic.transform import functions as F
from etlantic.transform.definition import Shape
from tests.etlantic.transform import test_examples as examples

ROOT = Path(__file__).parents[3]
FOLDER = next((f for p in ROOT.parents if (f := p / "shared/data/dtcs-fixtures").is_dir()), None)
FIXTURES = (
    {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}
    if FOLDER
    else {}
)
CLAIMED = (
    "kernel",
    "relational",
    "window_frame",
    "complex_access",
    "complex_neg",
    "conversion_parse",
)
BY_KEY = Window.partitionBy("k").orderBy(F.col("x").desc())
local = pytest.mark.only("embedded")


def code_of(*arguments):
    with pytest.raises(DiagnosticError) as raised:
        read_transform_plan(*arguments)
    return raised.value.diagnostics[0].code


@local
@pytest.mark.parametrize("type_", [7, True, ["boolean"]])
def test_a_stored_type_must_be_text(type_):
    definition = Portable(lambda t: t.filter(F.col("a")), "check", {"t": Shape({"a": "boolean"})})
    document = definition.to_transform_plan()
    (extension,) = document["extensions"].values()
    extension["inputTypes"]["t"] = [type_]
    with pytest.raises(DiagnosticError, match=r"PMPLAN110.*not the name of a type"):
        read_transform_plan(document)


@local
def test_the_fingerprint_is_the_same_in_another_process():
    script = f"import {examples.__name__} as e; print(e.BuildCustomerOrders.portable_fingerprint())"
    environment = {**os.environ, "PYTHONHASHSEED": "7"}
    found = subprocess.check_output(
        [sys.executable, "-c", script], cwd=ROOT, env=environment, text=True
    )
    assert found.strip() == examples.BuildCustomerOrders.portable_fingerprint()
    assert found.strip() != examples.SummarizeOrders.portable_fingerprint()


@local
@pytest.mark.parametrize("family", cases.FUNCTIONS)
def test_each_function_is_registered_and_survives_a_round_trip(family):
    import dtcs

    table, columns = cases.FUNCTIONS[family]
    named = [column.alias(name) for name, column in columns.items()]
    definition = Portable(lambda t: t.select(named), "check", {"t": Shape(table.schema)})
    text = json.dumps(definition.to_transform_plan())
    read = read_transform_plan(text, definition.fingerprint()).definition
    assert read.fingerprint() == definition.fingerprint()
    before, after = (
        interpret(d.program(), {"t": table.dicts}, now=NOW) for d in (definition, read)
    )
    assert_same_rows(after["result"], before["result"], ordered=True)
    assert all(dtcs.registry_resolve(part.split('"')[0]) for part in text.split('"callee": "')[1:])


@local
@pytest.mark.parametrize(
    "name",
    [
        "NormalizeCustomers",
        "BuildCustomerOrders",
        "NumberOrders",
        "SummarizeOrders",
        "ValidateOrders",
    ],
)
def test_a_stored_plan_is_written_as_it_was_read(name):
    transformation = getattr(examples, name)
    document = transformation.to_transform_plan()
    assert document["planIdentity"] == "dtcs.transform-plan/2" and __file__ not in str(document)
    read = read_transform_plan(document, transformation.portable_fingerprint())
    assert read.definition.to_transform_plan() == document


@local
@pytest.mark.parametrize(
    "columns",
    [
        [F.col("k") / 2, F.col("k") / F.col("k") / F.col("x")],
        [F.row_number().over(BY_KEY), F.lag("x", 2, 0.0).over(BY_KEY)],
        [F.avg(F.col("x") * 2).over(BY_KEY.rowsBetween(-1, 1)) / F.col("k")],
        [F.count("*").over(Window.partitionBy(F.col("k") + 1)), F.rank().over(BY_KEY)],
        [F.sum("x").over(Window.orderBy("k").rangeBetween(-3, 0)), F.max("x").over(BY_KEY)],
    ],
)
def test_divisions_and_windows_are_written_as_they_were_read(columns):
    named = [column.alias(f"c{at}") for at, column in enumerate(columns)]
    shape = Shape({"k": "bigint", "x": "double"})
    document = Portable(lambda t: t.select(named), "check", {"t": shape}).to_transform_plan()
    assert read_transform_plan(document).definition.to_transform_plan() == document


@local
def test_a_changed_oversized_or_malformed_plan_is_refused():
    document = examples.NormalizeCustomers.to_transform_plan()
    text, fingerprint = json.dumps(document), examples.NormalizeCustomers.portable_fingerprint()
    assert code_of(text.replace('"gte"', '"gt"'), fingerprint) == Code.FINGERPRINT_MISMATCH
    assert code_of(text.replace('"target": "age"', '"target": "agee"')) == Code.UNKNOWN_COLUMN
    assert code_of({**document, "errorMode": "null"}) == Code.OUTSIDE_PROFILES
    assert code_of(text + " " * 2**23) == Code.OVER_BUDGET
    assert code_of('{"actions": ' + "[" * 300 + "]" * 300 + "}") == Code.OVER_BUDGET
    for broken in ("", "[]", text[:-9], {**document, "actions": [1, 2]}):
        assert code_of(broken) == Code.UNREADABLE_DOCUMENT
    assert read_transform_plan(b"\xef\xbb\xbf" + text.encode("utf-8")).fingerprint == fingerprint


def definition_of(fixture):
    source = {
        "planIdentity": "dtcs.transform-plan/2",
        "profile": "dtcs:profile/portable-relational/2",
        "specificationVersion": "3.0.0",
        "transformation": fixture["id"],
        "errorMode": "fail",
        "inputs": {name: {"id": name} for name in fixture["input"]},
        "outputs": {fixture["actions"][-1]["target"]: {}},
        "actions": fixture["actions"],
    }
    return read_transform_plan(source).definition


def tables_of(fixture):
    from etlantic.sdk import arrow

    found = {name: arrow.from_rows(rows) for name, rows in fixture["input"].items()}
    return {
        name: Table(
            arrow.from_schema(t.schema) or {"id": "bigint"},
            [list(row.values()) for row in t.to_pylist()],
        )
        for name, t in found.items()
    }


@pytest.mark.parametrize("name", [name for name in FIXTURES if name.startswith(CLAIMED)])
def test_a_fixture_of_our_profiles_passes(engine, name):
    fixture = FIXTURES[name]
    if name == "complex_access" and getattr(engine, "dialect", None) == "postgresql":
        pytest.skip("PostgreSQL has no column type for a struct")
    build = definition_of(fixture).function
    rows = run_portable(
        engine, lambda **frames: next(iter(build(**frames).values())), **tables_of(fixture)
    )
    rows = [
        {k: {"$date": str(v)} if isinstance(v, date) else v for k, v in row.items()} for row in rows
    ]
    (expected,) = fixture["expected"].values()
    assert len(rows) == len(expected) and all(row in rows for row in expected)


@local
@pytest.mark.parametrize("name", [name for name in FIXTURES if not name.startswith(CLAIMED)])
def test_any_other_fixture_is_refused_or_migrated(name):
    fixture = FIXTURES[name]
    if "expectProfile" in fixture:
        assert (
            read_transform_plan(fixture["source"]).document["profile"] == fixture["expectProfile"]
        )
    elif name.startswith("plan"):
        with pytest.raises(DiagnosticError, match=fixture["expectError"]):
            source = fixture.get("source")
            read_transform_plan(source) if source else program_of(fixture)
    else:
        with pytest.raises(DiagnosticError, match=Code.OUTSIDE_PROFILES):
            program_of(fixture)


def program_of(fixture):
    return definition_of(fixture).program(
        {name: t.schema for name, t in tables_of(fixture).items()}
    )
