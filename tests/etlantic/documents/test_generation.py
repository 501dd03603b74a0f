import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt
from pydantic import AwareDatetime, Field, NaiveDatetime, create_model

from etlantic import (
    Data,
    DiagnosticError,
    Extract,
    Graph,
    Input,
    Output,
    Pipeline,
    Source,
    Step,
    Transformation,
    diff,
    generate,
    load_pipeline,
)
from etlantic.cli import main
from etlantic.sdk import arrow
from etlantic.testing.portable import assert_same_rows, cases, interpret
from etlantic.testing.portable.comparing import NOW
from etlantic.transform import Portable
from etlantic.transform.definition import Shape
from tests.etlantic.documents.store import ORDERS, Store, edit, saved
from tests.etlantic.test_notebook_html import Page
from tests.support.requirements import require

TARGET = "tests.etlantic.documents.store:Store"
ODD = '<img src=x> "a" | *b* [c](d) \\N &lt; `e` $f$'


def etlantic(*arguments, status=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_another_process_generates_the_same_bytes():
    etlantic("generate", TARGET, "--out", "out")
    env = {**os.environ, "PYTHONHASHSEED": "7", "PYTHONPATH": str(Path(__file__).parents[3])}
    command = [sys.executable, "-m", "etlantic.cli", "generate", TARGET, "--out", "out", "--check"]
    assert subprocess.run(command, env=env).returncode == 0


def test_check_finds_drift_and_generate_removes_only_its_own_files():
    etlantic("generate", TARGET, "--out", "out")
    Path("out/notes.txt").write_text("mine")
    edit("out/graph.dot", "LR", "TB")
    Path("out/graph.mmd").unlink()
    found = json.loads(etlantic("generate", TARGET, "--out", "out", "--check", "--json", status=1))
    assert found["drift"] == {"graph.dot": "changed", "graph.mmd": "missing"}
    assert not Path("out/graph.mmd").exists()
    assert "removed out/sql/summary_takings.sql" in etlantic(
        "generate", TARGET.replace(":Store", ":Summary"), "--out", "out"
    )
    assert Path("out/notes.txt").read_text() == "mine"


def test_a_file_that_was_not_generated_is_never_overwritten():
    Path("index.html").write_text("mine")
    assert "'index.html'" in etlantic("generate", TARGET, "--out", ".", status=2)
    assert [path.name for path in Path().iterdir()] == ["index.html"]


def test_diff_fails_only_for_a_breaking_change():
    saved(Store)
    assert "Nothing changed" in etlantic("diff", "out", TARGET)
    edit("out/data/Order.odcs.yaml", "minLength: 1", "minLength: 2")
    assert etlantic("diff", "out", TARGET).startswith("safe: input 'orders': min_length")
    assert json.loads(etlantic("diff", TARGET, "out", "--json", status=1))["breaking"]


def test_lineage_goes_down_to_the_column():
    nodes = {node["name"]: node for node in json.loads(generate(Store)["lineage.json"])["nodes"]}
    columns = nodes["summary/takings"]["columns"]
    origins = {each["column"]: [one["column"] for one in each["from"]] for each in columns}
    assert origins == {"shop": ["shop"], "total": ["price", "quantity"]}


def test_the_interface_names_each_outputs_contract():
    text = generate(Store)["interface.md"]
    assert "| published | takings.csv | Takings |" in text
    assert "| again | again.csv | Takings |" in text
    assert "| old | old.csv | Invalid_Order |" in text


def test_the_sql_gives_the_steps_rows():
    import duckdb

    Path("orders.csv").write_text(ORDERS + "4,x' OR :y = '%s,1,5,2024-01-02\n")
    with duckdb.connect() as database:
        database.execute("create table orders as from read_csv('orders.csv', quote='')")
        rows = database.execute(generate(Store)["sql/summary_takings.sql"]).fetchall()
    assert sorted(rows) == [("a", 5.0), ("it's", 12.0)]


@pytest.mark.parametrize(
    ("kind", "value", "other"),
    [
        (float, 0.1, 0.1 + 2**-56),
        (Decimal, Decimal("-1.50"), Decimal("1.50")),
        (date, date(2024, 1, 31), date(2024, 2, 1)),
        (NaiveDatetime, datetime(2024, 1, 1, 0, 0, 0, 1), datetime(2024, 1, 1)),
        (AwareDatetime, datetime(2024, 1, 1, tzinfo=UTC), datetime(2024, 1, 1, 1, tzinfo=UTC)),
    ],
)
def test_the_sql_spells_each_kind_of_value(kind, value, other):
    import duckdb
    import pyarrow as pa

    row = create_model("Row", __base__=Data, id=(int, ...), v=(kind, ...))

    class Pick(Transformation):
        rows: Input[row]
        result: Output[row]

    Pick.portable(lambda rows: rows.filter(rows["v"] == value))

    class Picked(Pipeline):
        raw = Extract[row](asset="raw")
        pick = Pick.step(rows=raw.result)

    with duckdb.connect() as database:
        database.execute("set timezone = 'Asia/Tokyo'")
        database.register("rows", pa.table({"id": [1, 2], "v": [value, other]}))
        assert database.sql(generate(Picked)["sql/pick.sql"]).select("id").fetchall() == [(1,)]


@pytest.mark.parametrize("family", cases.FUNCTIONS)
def test_the_sql_of_every_function_runs_and_names_no_source_file(family):
    import duckdb
    import pyarrow as pa

    table, columns = cases.FUNCTIONS[family]
    named = [column.alias(name) for name, column in columns.items() if "current" not in name]
    definition = Portable(lambda t: t.select(named), "check", {"t": Shape(table.schema)})
    raw = Source(name="raw", asset="raw")
    step = Step(name="check", portable=definition, inputs={"t": raw.result})
    sql = generate(Pipeline.from_graph(Graph("all", [raw, step])))["sql/check.sql"]
    assert ".py" not in sql
    with duckdb.connect() as database:
        database.register("t", pa.Table.from_pylist(table.dicts, arrow.to_schema(table.schema)))
        found = database.sql(sql).to_arrow_table().to_pylist()
    expected = interpret(definition.program(), {"t": table.dicts}, now=NOW)["result"]
    assert_same_rows(found, expected, ordered=False)


@pytest.fixture
def odd():
    class Row(Data):
        value: int = Field(alias=ODD, description=ODD)

    return type(ODD, (Pipeline,), {ODD: Extract[Row](asset=ODD), "__doc__": ODD})


def test_names_and_descriptions_stay_text(odd):
    files = generate(odd)
    rendered = MarkdownIt("commonmark").enable("table").render(files["interface.md"])
    for page in (Page(files["index.html"]), Page(rendered)):
        assert page.text.count(ODD) >= 6 and not {"img", "em", "code"} & set(page.tags)
    assert files["graph.mmd"].count('"') == 2 and "<img" not in files["graph.mmd"]
    assert load_pipeline(saved(odd)).graph[ODD].asset == ODD


def test_graphviz_draws_names_as_text(odd):
    if not (dot := shutil.which("dot")):
        pytest.skip("Graphviz is not installed")
    svg = subprocess.check_output([dot, "-Tsvg"], input=generate(odd)["graph.dot"].encode())
    assert ODD in [each.text for each in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def test_the_page_shows_in_a_browser(tmp_path):
    require(browser := shutil.which("chromium"), "Chromium is not installed")
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    address = (saved(Store) / "index.html").resolve().as_uri()
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'browser'}", address]
    shown = Page(subprocess.run(command, capture_output=True, text=True, timeout=60).stdout)
    assert shown.tags.count("rect") == 7 and not {"script", "link", "img"} & set(shown.tags)
    assert all(each in shown.text for each in ("Where it was sold", "is recent", "price of "))


def test_validate_writes_sarif():
    lines = ["from etlantic import *", "class P(Pipeline):", "    raw = Extract(asset='[raw]')"]
    Path("my file.py").write_text("\n".join(lines))
    etlantic("validate", "my file.py:P", "--sarif", "out.sarif", status=1)
    (run,) = json.loads(Path("out.sarif").read_text())["runs"]
    (result,) = run["results"]
    assert (
        run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"] == "PMPROF001"
    )
    place = {"artifactLocation": {"uri": "my%20file.py"}, "region": {"startLine": 3}}
    assert result["locations"] == [{"physicalLocation": place}]
    assert "\\[raw\\]" in result["message"]["text"]


@pytest.mark.only("embedded")
def test_a_facade_pipeline_is_described_and_says_what_is_left_out(spark, monkeypatch):
    from sparkforge_compat import PipelineBuilder

    def built(table):
        builder = PipelineBuilder(spark=spark, schema="shop")
        builder.with_bronze_rules(name="events", rules={"user": ["not_null"]}, incremental_col="at")
        rules = {"user": ["not_null"]}
        builder.add_silver_transform(
            name="clean",
            source_bronze="events",
            transform=lambda spark, events, silvers: events,
            rules=rules,
            table_name=table,
            description="Events <with> a user",
        )
        builder.add_gold_transform(
            name="users",
            transform=lambda spark, silvers: silvers["clean"],
            rules=rules,
            table_name="users",
        )
        return builder.to_pipeline()

    files = generate(built("clean"))
    assert files == generate(built("clean"))
    for name in ("pipeline.dpcs.yaml", "index.html", "interface.md"):
        assert all(
            each in " ".join(files[name].split()) for each in ("schema is open", "logic is code")
        )
    assert "Events <with> a user" in Page(files["index.html"]).text
    assert "| shop.users | (open) | by the run's intent | user |" in files["interface.md"]
    assert "writes shop.clean" in files["graph.mmd"]
    assert [change.breaking for change in diff(saved(built("clean")), built("tidy"))] == [True]
    with pytest.raises(DiagnosticError, match="only describes"):
        load_pipeline("out")
    monkeypatch.setitem(sys.modules, "built", SimpleNamespace(pipeline=built("clean")))
    assert "is valid" in etlantic("validate", "built:pipeline", "--sarif", "out.sarif")
    assert json.loads(Path("out.sarif").read_text())["runs"][0]["results"] == []
