"""A secret is planted by each way in, and looked for in everything that comes out."""

import logging
import uuid

import pytest

from etlantic import (
    Data,
    DiagnosticError,
    Extract,
    Input,
    JsonLinesHistory,
    Load,
    OutboundEvent,
    Output,
    Parameter,
    PersistencePolicy,
    Pipeline,
    Profile,
    Resource,
    Secret,
    Transformation,
)
from etlantic.diagnostics import redact
from etlantic.sdk import Code, fault
from etlantic.storage import Memory
from tests.support.webhooks import FakeNetwork

WAYS = ["resource", "parameter", "url", "option", "path", "header"]


class Order(Data):
    id: int


class Broken(Data):
    error: str


class Fetch(Transformation):
    orders: Input[Order]
    api_token: Parameter[str]
    key: Resource[str]
    result: Output[Order]


@pytest.fixture
def planted(monkeypatch):
    """New for each test, since a secret that was once seen is masked for good."""
    secrets = {way: f"{way}-{uuid.uuid4().hex}" for way in WAYS}
    monkeypatch.setenv("SHOP_KEY", secrets["resource"])
    monkeypatch.setenv("SHOP_HOOK", secrets["header"])
    return secrets


def leaks(planted, outputs):
    assert all(outputs.values())
    return [
        (way, name) for way in WAYS for name, text in outputs.items() if planted[way] in str(text)
    ]


def url(planted):
    return f"postgresql://shop:{planted['url']}@db.invalid/shop#orders"


def shop(planted, source="in.csv"):
    class Shop(Pipeline):
        raw = Extract[Order](asset=source)
        fetched = Fetch.step(orders=raw.result, api_token=planted["parameter"])
        out = Load(input=fetched.result, asset="out")
        failed = OutboundEvent(Broken, on="run.failed", to="ops")

    return Shop


def profile_for(planted, network, **settings):
    from delta_plugin import DeltaTable

    hook = network.settings(
        f"https://hooks.test/{planted['path']}", headers={"Key": Secret.from_env("SHOP_HOOK")}
    )
    table = DeltaTable("out", storage_options={"aws_secret_access_key": planted["option"]})
    resources = {"key": Secret.from_env("SHOP_KEY")}
    return Profile(assets={"out": table}, resources=resources, **hook, **settings)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("id\n1\n")


def test_no_plan_document_or_generated_file_holds_a_secret(planted):
    from etlantic import generate

    Fetch.implementation("polars")(lambda orders, api_token, key: orders)
    pipeline, profile = shop(planted, url(planted)), profile_for(planted, FakeNetwork())
    plan = pipeline.plan(profile)
    shown = {
        "plan": plan.to_json(),
        "explanation": (plan.explain(), plan._repr_html_()),
        "profile": (profile, profile.to_json(), profile.webhooks, profile.assets),
    }
    assert leaks(planted, {**shown, **generate(pipeline)}) == []


def test_no_finding_holds_a_secret(planted):
    from etlantic.cli.sarif import sarif

    for source in (url(planted).replace("postgresql", "postgress"), url(planted).partition("#")[0]):
        report = shop(planted, source).validate(Profile())
        assert leaks(planted, {"report": report, "sarif": sarif(report.errors)}) == []


@pytest.mark.parametrize("ending", ["success", "exception", "fault"])
def test_nothing_that_a_run_leaves_behind_holds_a_secret(planted, tmp_path, caplog, capfd, ending):
    from openlineage.client import OpenLineageClient

    from delta_plugin import DeltaHistory
    from etlantic import OpenLineage

    @Fetch.implementation("polars")
    def fetch(orders, api_token, key):
        told = f"{key} and {api_token} were refused by {url(planted)}"
        if ending == "success":
            return orders
        raise ValueError(told) if ending == "exception" else fault(Code.NODE_FAILED, told, told)

    caplog.set_level(logging.DEBUG)
    events, network = [], FakeNetwork(OSError(f"refused {planted['header']}"))
    lineage = {"transport": {"type": "file", "log_file_path": "lineage.jsonl", "append": True}}
    consumers = [
        events.append,
        DeltaHistory("runs"),
        OpenLineage(OpenLineageClient(config=lineage)),
    ]
    kept = {"artifacts": "artifacts", "persistence": PersistencePolicy.durable()}
    history = JsonLinesHistory("runs.jsonl")

    result = shop(planted).run(
        profile_for(planted, network, history=history, consumers=consumers, **kept)
    )

    assert result.success == (ending == "success") == (tmp_path / "out" / "_delta_log").exists()
    outputs = {
        "result": (result, result.to_json(), result._repr_html_()),
        "error": DiagnosticError(*result.diagnostics),
        "events": events,
        "webhook": network.bodies or result.success,
        "log": [vars(record) for record in caplog.records],
        "terminal": capfd.readouterr(),
        **{path: content(path) for path in tmp_path.rglob("*") if path.is_file()},
    }
    assert {tmp_path / "runs.jsonl", tmp_path / "lineage.jsonl"} <= outputs.keys()
    assert leaks(planted, outputs) == []


def content(path):
    import pyarrow.parquet as pq

    return [pq.read_table(path).to_pylist() if path.suffix == ".parquet" else path.read_bytes()]


@pytest.mark.only("embedded")
def test_no_report_or_commit_of_the_facade_holds_a_secret(planted, spark, schema, caplog):
    from pyspark.sql import functions as F

    from sparkforge_compat import PipelineBuilder

    def fetch(spark, silvers):
        raise ValueError(f"{url(planted)} refused password={planted['resource']}")

    rules = {"id": [F.col("id").isNotNull()]}
    builder = PipelineBuilder(spark=spark, schema=schema).with_bronze_rules(name="raw", rules=rules)
    builder.add_silver_transform(
        name="a", source_bronze="raw", transform=lambda s, df, p: df, rules=rules, table_name="a"
    )
    builder.add_gold_transform(name="b", transform=fetch, rules=rules, table_name="b")

    report = builder.to_pipeline().run_initial_load(bronze_sources={"raw": spark.range(2)})

    outputs = {
        "errors": report.errors,
        "report": (report, report.result.to_json()),
        "log": [caplog.text],
        "commits": spark.sql(f"DESCRIBE HISTORY {schema}.a").collect(),
    }
    assert leaks(planted, outputs) == []


def test_a_secret_inside_a_parameter_is_masked_by_its_value():
    password, bearer = uuid.uuid4().hex, f"Key {uuid.uuid4().hex}"

    class Call(Transformation):
        orders: Input[Order]
        options: Parameter[dict] = {"db": [{"password": password}], "Authorization": bearer}  # noqa: RUF012
        result: Output[Order]

    @Call.implementation("polars")
    def call(orders, options):
        raise ValueError(f"{options['db'][0]['password']} and {options['Authorization']}")

    class Calls(Pipeline):
        raw = Extract[Order](asset="raw")
        called = Call.step(orders=raw.result)

    result = Calls.run(Profile(assets={"raw": Memory([{"id": 1}])}))
    assert result.errors[0].message == "ValueError: *** and ***"
    assert password not in result.to_json() and bearer not in result.to_json()


@pytest.mark.parametrize(
    "text",
    [
        "s3://bucket/key?X-Amz-Signature={}&X-Amz-Date=1",
        "https://cdn.invalid/a?Expires=1&Signature={}",
        "{{'Authorization': 'Bearer {}'}}",
        "authorization: Basic {}",
    ],
)
def test_signed_urls_and_headers_are_masked(text):
    assert redact(text.format(uuid.uuid4().hex)) == text.format("***")
