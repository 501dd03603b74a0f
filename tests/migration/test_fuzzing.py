"""Whatever a notebook holds, reading it gives cells or a coded error, and a scan gives a report."""

import io
import json
import zipfile
from contextlib import suppress

import pytest

from migration import scan
from migration.loading import load_script
from tests.support.fuzzing import SCRAPS, coded, fuzzed, garbled, mutated

pytestmark = [pytest.mark.only("embedded"), pytest.mark.filterwarnings("ignore")]

CELLS = [
    "%md\n# Orders",
    '%run ./pipeline_builder_v2 $day="1"',
    "x = {'a': [1, f'{2}']}\n%pip install y\ntext = '''\n%sh\n'''\n",
    "%sql\nINSERT INTO shop.a SELECT 1; -- b",
    'b = PipelineBuilder(spark=spark, schema="shop")\n'
    'b.with_bronze_rules(name="raw", rules={"id": ["not_null"]})\n'
    'b.add_silver_transform(name="s", transform=lambda *a: a[1], rules={}, table_name="s")\n'
    'b.to_pipeline().run_initial_load(bronze_sources={"raw": spark.table("in" + "put")})',
]
PIECES = [*SCRAPS, b"\n%run ", b"\n%run job", b"'''", b"(", b")", b"\n# coding: rot13\n", b"**"]


def source(random):
    cells = (f"# MAGIC {c}".replace("\n", "\n# MAGIC ") if c[0] == "%" else c for c in CELLS)
    text = "# Databricks notebook source\n" + "\n# COMMAND ----------\n".join(cells)
    return garbled(random.choice((text, CELLS[-1])).encode(), random, PIECES)


def sources(random):
    cells, at = list(CELLS), random.randrange(len(CELLS))
    cells[at] = garbled(cells[at].encode(), random, PIECES).decode(errors="surrogateescape")
    return cells


def jupyter(random):
    cells = [{"cell_type": "code", "source": cell.splitlines(True)} for cell in sources(random)]
    notebook = {"nbformat": 4, "metadata": {"language_info": {"name": "python"}}, "cells": cells}
    return json.dumps(random.choice((notebook, mutated(notebook, random)))).encode()


def archive(random):
    commands = [{"position": at, "command": cell} for at, cell in enumerate(sources(random))]
    notebook, packed = {"language": "python", "commands": commands}, io.BytesIO()
    with zipfile.ZipFile(packed, "w") as file:
        text = json.dumps(random.choice((notebook, mutated(notebook, random))))
        file.writestr(zipfile.ZipInfo("team/job.python"), text, zipfile.ZIP_DEFLATED)
    return random.choice((packed.getvalue(), garbled(packed.getvalue(), random)))


@fuzzed(250)
def test_notebooks(tmp_path_factory, random):
    suffix, make = random.choice(((".py", source), (".ipynb", jupyter), (".dbc", archive)))
    (folder := tmp_path_factory.getbasetemp() / suffix[1:]).mkdir(exist_ok=True)
    (path := folder / f"job{suffix}").write_bytes(make(random))
    found = scan(path)
    assert suffix == ".dbc" or found.files or found.pipelines
    with suppress(SyntaxError):  # Bad Python is reported in Python's own words.
        coded(load_script, path)
