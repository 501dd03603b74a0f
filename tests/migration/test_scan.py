import json
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from etlantic import DiagnosticError
from migration import scan
from migration.cli import main
from tests.migration.commands import write
from tests.migration.support import ORDERS, SPARKFORGE_SRC, live, pipeline_source

START = """\
from pipeline_builder import PipelineBuilder
builder = PipelineBuilder(spark=spark, schema="s")
builder.with_bronze_rules(name="raw", rules={"id": ["not_null"]})
"""
SILVER = "builder.add_silver_transform(name={0}, transform=f, rules=r, table_name={0}{1})\n"


def only(tmp_path, *parts):
    (pipeline,) = scan(write(tmp_path / "job.py", *parts)).pipelines
    return pipeline


def cells_of(source):
    first, second, rest = source.split("\n", 2)
    return [f"{first}\n{second}", "%md # A title", rest]


def write_ipynb(path, cells):
    cells = [{"cell_type": "code", "source": text} for text in cells]
    path.write_text(json.dumps({"nbformat": 4, "cells": cells}))


def write_dbc(path, **notebooks):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.mf", "{}")
        for name, cells in notebooks.items():
            commands = [{"command": text, "position": at + 0.5} for at, text in enumerate(cells)]
            document = {"language": "python", "commands": commands[::-1]}
            archive.writestr(f"team/{name}.python", json.dumps(document))


def test_the_example_notebook_is_read_in_full():
    (pipeline,) = scan(ORDERS.parent).pipelines
    assert (pipeline.file, pipeline.status) == ("orders.py", "ready")
    assert [(step.name, step.inputs, step.place.cell) for step in pipeline.steps] == [
        ("orders", (), 3),
        ("clean_orders", ("orders",), 3),
        ("daily_revenue", ("clean_orders",), 3),
    ]
    assert pipeline.reads == ["landing.orders"]
    assert pipeline.writes == ["shop.clean_orders", "shop.daily_revenue"]


def test_every_kind_of_file_gives_the_same_steps(tmp_path):
    source = pipeline_source("s")
    write(tmp_path / "plain.py", source)
    write_ipynb(tmp_path / "book.ipynb", cells_of(source))
    write_dbc(tmp_path / "export.dbc", job=cells_of(source))
    found = {
        p.file: [(s.name, s.place.cell, s.place.line) for s in p.steps]
        for p in scan(tmp_path).pipelines
    }
    assert found == {
        "book.ipynb": [("raw", 3, 1), ("clean", 3, 2)],
        "export.dbc/team/job.python": [("raw", 3, 1), ("clean", 3, 2)],
        "plain.py": [("raw", None, 3), ("clean", None, 4)],
    }


def test_nothing_is_executed(tmp_path):
    marker = tmp_path / "marker"
    assert only(tmp_path, f"open({str(marker)!r}, 'w')\n", START).status == "ready"
    assert not marker.exists()


def test_feeders_come_first_and_pipelines_that_share_a_table_go_together(tmp_path):
    write(tmp_path / "a.py", pipeline_source("s", "last", 'spark.sql("SELECT * FROM S.Middle m")'))
    write(tmp_path / "b.py", pipeline_source("s", "middle", 'spark.read.table("s.first").limit(1)'))
    write(tmp_path / "c.py", pipeline_source("s", "first"))
    write(tmp_path / "d.py", pipeline_source("s", "first"))
    write(tmp_path / "e.py", 'frame.write.mode("append").saveAsTable("s.last")')
    found = scan(tmp_path)
    assert found.order == [["c.py", "d.py"], ["b.py"], ["a.py"]]
    assert {(feed.writer, feed.reader) for feed in found.feeds} == {
        ("b.py", "a.py"),
        ("c.py", "b.py"),
        ("d.py", "b.py"),
    }
    assert found.shared_tables == {
        "s.first": ["c.py", "d.py"],
        "s.last": ["a.py", "e.py (by itself)"],
    }


def test_pipelines_that_feed_each_other_go_together(tmp_path):
    write(tmp_path / "a.py", pipeline_source("s", "x", 'spark.table("s.y")'))
    write(tmp_path / "b.py", pipeline_source("s", "y", 'spark.table("s.x")'))
    assert scan(tmp_path).order == [["a.py", "b.py"]]


def test_constants_are_followed_through_functions_and_classes(tmp_path):
    pipeline = only(
        tmp_path,
        """\
        import pipeline_builder as pb
        CONFIG = {"env": "prod"}
        class Job:
            def make(self, layer, prefix="t"):
                self.builder = pb.PipelineBuilder.for_production(spark, f"{CONFIG['env']}_{layer}")
                self.builder.with_bronze_rules(name="raw", rules=r).add_silver_transform(
                    name="x", transform=lambda s, d, p: s.table("ref.rates"), rules=r,
                    table_name=prefix + "_{}".format("x"),
                )
            def main(self):
                self.make("silver")
        """,
    )
    assert (pipeline.status, pipeline.writes) == ("ready", ["prod_silver.t_x"])
    assert pipeline.reads == ["ref.rates"]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("for n in names:\n    " + SILVER.format("n", ""), "in a loop"),
        ("[" + SILVER.format("n", "").strip() + " for n in 'ab']", "in a loop"),
        ("def add():\n    " + SILVER.format("'x'", "") + "while more(): add()", "in a loop"),
        (SILVER.format("name_of(1)", ""), "only known when the code runs"),
        (SILVER.format("'x'", ", **options"), "only known when the code runs"),
        ("n = 'a'\nif flag: n = 'b'\n" + SILVER.format("n", ""), "only known when the code runs"),
        ("from lib import add_steps\nadd_steps(builder)", "may add steps"),
        ("add = builder.add_silver_transform\nfor n in names: add(name=n)", "called later"),
        ("getattr(builder, method)(name='x')", "may add steps"),
        ("exec(open('steps.py').read())", "through exec()"),
        ("c = {'n': 'a'}\nc.update(load())\n" + SILVER.format("c['n']", ""), "only known when"),
        ("import lib\nlib.extend(pipeline=builder)", "may add steps"),
    ],
)
def test_what_cannot_be_read_is_never_ready(tmp_path, code, words):
    pipeline = only(tmp_path, START, code)
    assert pipeline.status == "unreadable"
    assert words in pipeline.findings[0].message


@pytest.mark.parametrize(
    ("code", "expected", "line"),
    [
        ("from pipeline_builder.models import ParallelConfig", "PMMIG002", 4),
        ("\nimport pipeline_builder.security", "PMMIG002", 5),
        (SILVER.format("'x'", ", watermark='t'"), "PMMIG002", 4),
        ("builder.enable_caching()", "PMMIG002", 4),
        ("builder.with_bronze_rules(name='b', rules={'v': [lambda v: v]})", "L12", 4),
        (
            SILVER.format("'x'", ", depends_on=['y']") + SILVER.format("'y'", ", depends_on=['x']"),
            "L14",
            2,
        ),
    ],
)
def test_a_blocker_has_its_line(tmp_path, code, expected, line):
    pipeline = only(tmp_path, START, code)
    assert pipeline.status == "blocked"
    assert [(found.code, found.place.line) for found in pipeline.findings] == [(expected, line)]


def test_run_is_followed_and_a_missing_target_is_not_ready(tmp_path):
    build, run = pipeline_source("s", source='spark.table("in.rows")').split("report = ")
    write_dbc(
        tmp_path / "all.dbc",
        build=["%run /Shared/pipeline_builder_v2.9.0", build],
        run=["%run ./build", run],
        lost=["%run ./nowhere", build],
    )
    found = scan(tmp_path)
    assert [(Path(f.file).stem, f.status) for f in found.files] == [
        ("build", "ready"),
        ("lost", "unreadable"),
        ("run", "runs a pipeline"),
    ]
    assert found.pipelines[0].reads == ["in.rows"]


def test_bad_files_are_reported_and_the_rest_is_read(tmp_path):
    write(tmp_path / "good.py", pipeline_source("s"))
    write(tmp_path / "syntax.py", "x = 1\ndef broken(:\n")
    write(tmp_path / "deep.py", "x = a" + ".b()" * 20_000)
    write(tmp_path / "cut.ipynb", '{"cells": [')
    write(tmp_path / "text.dbc", "not a zip file")
    write(tmp_path / "helper.py", "def double(x): return 2 * x")
    write(tmp_path / ".venv" / "other.py", pipeline_source("s"))
    result = CliRunner().invoke(main, ["scan", str(tmp_path), "--json"])
    data = json.loads(result.stdout)
    assert result.exit_code == 1
    assert [(p["file"], len(p["steps"])) for p in data["pipelines"]] == [("good.py", 2)]
    assert {file["file"]: file["status"] for file in data["files"]} == {
        "cut.ipynb": "unreadable",
        "deep.py": "unreadable",
        "good.py": "ready",
        "helper.py": "no pipeline",
        "syntax.py": "blocked",
        "text.dbc": "unreadable",
    }
    assert "syntax.py, line 2: blocker" in repr(scan(tmp_path))


def test_a_pasted_library_is_told_from_a_pipeline(tmp_path):
    library = "class PipelineBuilder:\n    def go(self): self.spark.sql('DROP TABLE t')"
    write_ipynb(
        tmp_path / "library.ipynb", [library, "b = PipelineBuilder(spark=spark, schema='s')"]
    )
    write_ipynb(tmp_path / "mixed.ipynb", [library, START.split("\n", 1)[1]])
    assert [file.status for file in scan(tmp_path).files] == ["library copy", "blocked"]


def test_a_missing_folder_is_refused(tmp_path):
    with pytest.raises(DiagnosticError, match="no file or folder"):
        scan(tmp_path / "absent")


@live
@pytest.mark.parametrize("name", ["examples", "notebooks"])
def test_every_file_of_sparkforges_own_is_accounted_for(name):
    folder = Path(SPARKFORGE_SRC).parent / name
    found = scan(folder)
    files = {
        p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.suffix in (".py", ".ipynb")
    }
    assert {file.file for file in found.files} == files
    for file in found.files:
        if file.status == "no pipeline":
            assert "PipelineBuilder(" not in (folder / file.file).read_text()
    assert all(pipeline.status != "unreadable" for pipeline in found.pipelines)
