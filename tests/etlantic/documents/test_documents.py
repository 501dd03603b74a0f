import csv
import json
import subprocess
import sys
from decimal import Decimal
from importlib.resources import files
from pathlib import Path
from typing import Any

import jsonschema
import pytest
import yaml
from pydantic import Field, create_model

from etlantic import (
    Code,
    Data,
    DiagnosticError,
    Extract,
    IncrementalStrategy,
    Input,
    Load,
    Output,
    Parameter,
    Pipeline,
    Transformation,
    WriteIntent,
    diff,
    load_contract,
    load_pipeline,
    to_documents,
)
from tests.etlantic.authoring.shop import profile_for
from tests.etlantic.documents.store import ORDERS, Everything, Order, Store, Total, edit, saved


def refusal(call, *arguments):
    with pytest.raises(DiagnosticError) as raised:
        call(*arguments)
    return raised.value.diagnostics[0]


def test_code_to_documents_to_model_gives_the_same_plan():
    loaded = load_pipeline(saved(Store))
    assert loaded.plan().to_dict() == Store.plan().to_dict()
    assert loaded.plan().fingerprint == Store.plan().fingerprint
    assert to_documents(loaded) == to_documents(Store)


def test_documents_alone_run_in_another_process():
    Path("orders.csv").write_text(ORDERS)
    command = [sys.executable, "-m", "etlantic.cli", "run", saved(Store)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = csv.DictReader(Path("again.csv").read_text().splitlines())
    assert {row["shop"]: float(row["total"]) for row in rows} == {"a": 5, "it's": 12}


def test_every_type_and_constraint_survives():
    saved(type("One", (Pipeline,), {"rows": Extract[Everything](asset="rows")}))
    loaded, written = load_contract("out/data/Everything.odcs.yaml"), Everything.__contract__()
    standard = json.loads((files("open_data_contract_standard") / "schema.json").read_bytes())
    jsonschema.validate(yaml.safe_load(Path("out/data/Everything.odcs.yaml").read_text()), standard)
    assert loaded.columns == written.columns and loaded == written
    assert [rule.name for rule in loaded.rules] == [rule.name for rule in written.rules]


def test_a_loaded_contract_goes_where_a_data_class_does():
    order = load_contract(saved(Store) / "data/Order.odcs.yaml")

    class Keep(Transformation):
        rows: Input[order]
        result: Output[order]

    class Using(Pipeline):
        rows = Extract[order](asset="orders.csv")
        kept = Keep.step(rows=rows)

    Keep.implementation("polars")(lambda rows: rows)
    Path("orders.csv").write_text(ORDERS.replace("2.5", "-1"))
    assert "price >= 0: 1" in Using.run().errors[0].message


class Fetch(Transformation):
    rows: Input[Any]
    api_token: Parameter[str] = "hunter2"
    sizes: Parameter[list[int] | None] = None
    result: Output[Any]


@Fetch.implementation("fake")
def fetch_rows(rows, api_token, sizes):
    return rows


class Native(Pipeline):
    raw = Extract(
        asset="raw", incremental=IncrementalStrategy.watermark("age", overlap="5 minutes")
    )
    fetched = Fetch.step(rows=raw, api_token="hunter3", sizes=[1], timeout=5)
    out = Load(input=fetched.result, asset="customers", write=WriteIntent.merge(["name"]))


def test_code_and_secrets_stay_out_and_are_given_at_loading():
    folder = saved(Native)
    assert not any("hunter" in path.read_text() for path in folder.rglob("*.*"))
    edit(folder / "pipeline.dpcs.yaml", f"{__name__}.fetch_rows", "this.s")
    codes = [found.code for found in load_pipeline(folder).validate(profile_for()).errors]
    assert codes == [Code.UNSET_PARAMETER, Code.NO_IMPLEMENTATION] and "this" not in sys.modules
    given = load_pipeline(
        folder,
        implementations={"Fetch": {"fake": fetch_rows}},
        parameters={"fetched": {"api_token": "hunter3"}},
    )
    assert given.plan(profile := profile_for()).to_dict() == Native.plan(profile).to_dict()


def test_a_hand_written_pipeline_loads_from_json():
    saved(Store)
    ports = {"inputs": [{"id": "orders"}], "outputs": [{"id": "result"}]}
    step = {"id": "sum", "type": "dtcs:transform", "contractRef": "total", **ports}
    document = {
        "dpcsVersion": "1.0.0",
        "id": "shop.takings",
        "version": "1.0.0",
        "x-owner": "us",
        "interface": {
            "inputs": [{"id": "raw", "name": "raw", "contractRef": "Order", "purpose": "source"}],
            "outputs": [{"id": "out", "name": "out", "contractRef": "Takings", "purpose": "sink"}],
        },
        "contractReferences": [
            {"id": "Order", "type": "odcs", "location": "out/data/Order.odcs.yaml"},
            {"id": "Takings", "type": "odcs", "location": "out/data/Takings.odcs.yaml"},
            {"id": "total", "type": "dtcs", "location": "out/transformations/Total.dtcs.yaml"},
        ],
        "steps": [{**step, "etlantic:parameters": {"least": 3}}],
        "graph": {"edges": []},
        "dataFlow": [
            {"from": "interface.inputs.raw", "to": "steps.sum.inputs.orders", "dataset": "raw"},
            {"from": "steps.sum.outputs.result", "to": "interface.outputs.out", "dataset": "sum"},
        ],
    }
    Path("mine.json").write_text(json.dumps(document))
    Path("orders.csv").write_text(ORDERS)
    profile = profile_for(outputs=["out"], engine="polars")
    profile.assets["raw"] = "orders.csv"
    load_pipeline("mine.json").run(profile).raise_for_errors()
    assert profile.assets["out"].rows() == [{"shop": "it's", "total": 12.0}]


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("data/Order.odcs.yaml", "required:", "requierd:", "Did you mean 'required'"),
        ("data/Order.odcs.yaml", "minLength", "minLenght", "Did you mean 'minLength'"),
        ("data/Order.odcs.yaml", "logicalType: string", "logicalType: text", "'text' is not one"),
        ("data/Order.odcs.yaml", "name: price", "name: shop", "repeats 'shop'"),
        ("data/Order.odcs.yaml", "'2020-01-01'", "1/2/2020", "ISO 8601"),
        ("data/Order.odcs.yaml", "status:", "kind:", "'kind' repeats"),
        ("transformations/Total.dtcs.yaml", "lineage:", "linage:", "Did you mean 'lineage'"),
        ("pipeline.dpcs.yaml", "etlantic:asset", "etlantic:aset", "'etlantic:asset'"),
        ("pipeline.dpcs.yaml", "etlantic:write", "Etlantic:write", "'etlantic:write'"),
        ("pipeline.dpcs.yaml", "etlantic:write", "etlantik:write", "'etlantic:write'"),
        ("pipeline.dpcs.yaml", "contractRef: Order", "contractRef: Ordre", "Did you mean 'Order'"),
        ("pipeline.dpcs.yaml", "attempts:", "atempts:", "Did you mean 'attempts'"),
        ("pipeline.dpcs.yaml", "least: 2", "least: two", "valid integer"),
        ("pipeline.dpcs.yaml", "interface.inputs.orders", "interface.inputs.order", "'orders'"),
        ("pipeline.dpcs.yaml", "etlantic.dpcs/1", "etlantic.dpcs/2", "must be etlantic.dpcs/1"),
        ("pipeline.dpcs.yaml", "edges: []", "edges: [{from: a, to: b}]", "cannot be honoured"),
    ],
)
def test_a_mistake_is_reported_with_its_line(file, old, new, named):
    line = edit(path := saved(Store) / file, old, new)
    found = refusal(load_pipeline, "out")
    assert (found.code, named in str(found)) == (Code.BAD_DOCUMENT, True), str(found)
    assert (found.location.file, found.location.line) == (str(path), line)


def test_a_rule_that_cannot_be_checked_stops_the_run():
    rule = "required: true\n    quality: [{type: sql, query: select 1, mustBe: 1}]"
    line = edit(saved(Store) / "data/Order.odcs.yaml", "required: true", rule)
    (found,) = load_pipeline("out").validate().errors
    assert (found.code, found.location.line) == (Code.UNCHECKABLE, line + 1)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
HEAD = "apiVersion: v3.1.0\nkind: DataContract\nid: a\nversion: '1'\n"
NESTED = "{name: a, logicalType: object, properties: [" * 30 + "]}" * 30


@pytest.mark.parametrize(
    ("text", "code", "named"),
    [
        ("a: [1, 2", Code.BAD_DOCUMENT, "not valid YAML"),
        ("", Code.BAD_DOCUMENT, "is empty"),
        ("- a", Code.BAD_DOCUMENT, "must be a mapping"),
        ("a: \x00", Code.BAD_DOCUMENT, "cannot be read"),
        ("a: !!python/name:os.getcwd", Code.BAD_DOCUMENT, "constructor"),
        ("#" * 5_000_000, Code.OVER_LIMIT, "4 MiB"),
        ('{"a": ' + "[" * 1_000_000, Code.OVER_LIMIT, "300 levels"),
        (LAUGHS, Code.OVER_LIMIT, "100,000"),
        ("a: &a [*a]", Code.OVER_LIMIT, "aliases"),
        (f"{HEAD}schema: [{NESTED}]", Code.OVER_LIMIT, "16 levels"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_bad_file_is_refused(text, code, named):
    Path("bad.yaml").write_text(text)
    found = refusal(load_contract, "bad.yaml")
    assert (found.code, named in found.message) == (code, True), found.message


def passing(**fields):
    row = create_model("Row", __base__=Data, **fields)
    raw = Extract[row](asset="raw")
    return type("P", (Pipeline,), {"raw": raw, "out": Load(input=raw, asset="out")})


@pytest.mark.parametrize(
    ("fields", "broken"),
    [
        ({"a": (int, Field(ge=0)), "b": (int, ...)}, {"input"}),
        ({"a": (int, Field(ge=1))}, {"input"}),
        ({"a": (int, Field(ge=-1))}, {"output"}),
        ({"a": (int, Field(gt=0))}, {"input"}),
        ({"a": (int, Field(gt=5))}, {"input"}),
        ({"a": (int, Field(gt=-5))}, {"output"}),
        ({"a": (int | None, Field(ge=0))}, {"output"}),
        ({"a": (float, Field(ge=0))}, {"output"}),
        ({"b": (int, Field(ge=0))}, {"input", "output"}),
        ({"a": (int, Field(ge=0, description="new"))}, set()),
    ],
)
def test_a_change_breaks_only_those_whom_it_hurts(fields, broken):
    changes = diff(passing(a=(int, Field(ge=0))), passing(**fields))
    assert changes and {each.subject.split()[0] for each in changes if each.breaking} == broken


@pytest.mark.parametrize(
    ("digits", "places", "breaks"), [(12, 2, False), (11, 3, False), (10, 1, True), (10, 3, True)]
)
def test_a_decimal_that_loses_digits_breaks_an_input(digits, places, breaks):
    old, new = (
        passing(a=(Decimal, Field(max_digits=most, decimal_places=after)))
        for most, after in ((10, 2), (digits, places))
    )
    assert [each.breaking for each in diff(old, new) if "input" in each.subject] == [breaks]


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("attempts: 2", "attempts: 5", ["retry.attempts was 2 and is now 5"]),
        ("'2024-01-01'", "'2025-01-01'", ["gate.rules: 'is recent' changed"]),
        ("is recent", "is new", ["gate.rules: 'is recent' removed", "gate.rules: 'is new' added"]),
    ],
)
def test_only_the_part_of_a_setting_that_changed_is_named(old, new, says):
    edit(saved(Store) / "pipeline.dpcs.yaml", old, new)
    assert [each.what for each in diff(Store, "out")] == says


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ("[transient]", "[transiant]", "retry_on takes only"),
        ("mode: replace", "mode: merge", "at least one key"),
        ("purpose: source", "etlantic:incremental: {kind: cursor}", "needs a field"),
        ("purpose: source", "etlantic:timeout: -1", "number of seconds"),
    ],
)
def test_a_setting_in_a_document_is_checked_as_one_in_code_is(old, new, says):
    edit(saved(Store) / "pipeline.dpcs.yaml", old, new)
    found = refusal(load_pipeline, "out")
    assert (found.code, says in found.message) == (Code.BAD_DOCUMENT, True), found


def test_a_plan_that_no_longer_fits_its_contract_is_reported_in_its_document():
    edit(saved(Store) / "data/Order.odcs.yaml", "name: price", "name: cost")
    (found,) = load_pipeline("out").validate("local").errors
    assert (found.code, Path(found.location.file).name) == (Code.UNKNOWN_COLUMN, "Total.dtcs.yaml")


def test_accepted_nondeterminism_survives_the_documents():
    class Sample(Transformation):
        orders: Input[Order]
        result: Output[Order]

    Sample.portable(nondeterministic=True)(lambda orders: orders.limit(1))

    class Sampled(Pipeline):
        raw = Extract[Order](asset="orders.csv")
        some = Sample.step(orders=raw.result)

    assert load_pipeline(saved(Sampled)).plan("testing") == Sampled.plan("testing")


def test_documents_are_compared_with_code():
    class Next(Store):
        old = None
        more = Total.step(orders=Store.orders.result)
        published = Load(input=more.result, asset="elsewhere.csv", write=WriteIntent.replace())

    assert diff(saved(Store), Store) == []
    assert [str(each) for each in diff("out", Next)][:3] == [
        "breaking: output 'published': asset was takings.csv and is now elsewhere.csv",
        "breaking: output 'old': removed",
        "safe: step 'more': added",
    ]


def test_two_contracts_are_compared():
    class Wider(Order):
        note: str | None

    class Stricter(Order):
        note: str

    assert [[c.breaking for c in diff(Order, new)] for new in (Wider, Stricter)] == [
        [False],
        [True],
    ]
