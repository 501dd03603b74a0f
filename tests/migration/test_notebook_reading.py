import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from etlantic import DiagnosticError
from migration.dbutils import Widgets
from migration.notebooks import read_cells
from migration.sql_cells import statements
from tests.migration.commands import databricks, jupyter

CELLS = [
    "%md\n# Title",
    '%run "/Shared/My Folder/library" $day="1"',
    "",
    "x = 1\n%pip install y\ntext = '''\n%sh not a magic\n'''\n!ls",
    "%SQL\nSELECT 1",
    "%run\n./other",
]
EXPECTED = [
    (1, "markdown", "# Title"),
    (2, "run", '"/Shared/My Folder/library" $day="1"'),
    (4, "python", "x = 1"),
    (4, "pip", "install y"),
    (4, "python", "text = '''\n%sh not a magic\n'''"),
    (4, "sh", "ls"),
    (5, "sql", "SELECT 1"),
    (6, "run", "./other"),
]


def summary(path):
    return [(cell.number, cell.kind, cell.source.strip()) for cell in read_cells(path)]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\n\n" + text.rstrip(),
    ],
    ids=["clean", "bom", "crlf", "blank lines"],
)
@pytest.mark.parametrize("make", [databricks, jupyter])
def test_both_formats_give_the_same_cells(tmp_path, make, saved):
    path = make(tmp_path / "book", *CELLS)
    path.write_bytes(saved(path.read_bytes()))
    assert summary(path) == EXPECTED


def test_each_cell_knows_its_line_in_a_source_notebook(tmp_path):
    path = databricks(tmp_path / "book", "# DBTITLE 1,A title\nfirst = 1", *CELLS)
    lines = path.read_text().split("\n")
    for cell in read_cells(path):
        assert lines[cell.line - 1].endswith(cell.source.split("\n")[0])


def test_a_magic_that_databricks_saved_as_a_comment_in_a_python_cell_is_found(tmp_path):
    path = databricks(tmp_path / "book", "# Load the library\n# MAGIC %run ./library")
    assert summary(path)[-1] == (1, "run", "./library")


def test_a_plain_script_is_one_cell_and_is_not_run(tmp_path):
    (path := tmp_path / "job.py").write_text("raise SystemExit\n# COMMAND ----------\n")
    assert summary(path) == [(None, "python", "raise SystemExit\n# COMMAND ----------")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ipynb", b'{"cells": [', "not valid JSON"),
        ("a.IPYNB", json.dumps({"nbformat": 3, "worksheets": []}).encode(), "format 4"),
        ("a.py", "x = 'é'".encode("cp1252"), "not UTF-8"),
        ("a.py", "x = 1".encode("utf-16"), "not UTF-8"),
        ("a.py", "x = 1".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_an_unreadable_file_is_named_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DiagnosticError, match=f"PMCMD901.*{name}.*{cause}"):
        read_cells(tmp_path / name)


def test_sql_splits_only_at_real_semicolons():
    source = "SELECT ';', `a;b` -- it's; fine\nFROM t; /* ; */ ; SELECT /*+ hint */ raw:day, :day"
    first, second = statements(source, Widgets({"day": "1"}))
    assert first.split() == ["SELECT", "';',", "`a;b`", "FROM", "t"]
    assert second == "SELECT /*+ hint */ raw:day, '1'"


def test_sql_makes_reads_and_removes_widgets():
    widgets = Widgets({"day": "it's given"})
    source = """
        CREATE WIDGET TEXT day DEFAULT '1';
        create widget dropdown `state` default "o'; k" choices SELECT * FROM (VALUES ('a'));
        SELECT getArgument("day"), :state, 'getArgument("day")';
        REMOVE WIDGET state"""
    [statement] = statements(source, widgets)
    assert statement == r"""SELECT 'it\'s given', 'o\'; k', 'getArgument("day")'"""
    assert list(widgets.values) == ["day"]


def test_an_unquoted_widget_cannot_add_sql():
    with pytest.raises(DiagnosticError, match="'table' stands unquoted"):
        list(statements("SELECT * FROM ${table}", Widgets({"table": "a; DROP TABLE b"})))


@settings(derandomize=True, max_examples=12, deadline=None)
@given(value=st.lists(st.sampled_from([*"'\"\\;%é \n", "--", "${x}", ":v", "$v"])).map("".join))
def test_a_widgets_value_reaches_sql_as_text(spark, value):
    [statement] = statements("""SELECT '${v}' a, "$v" b, :v c""", Widgets({"v": value}))
    assert tuple(spark.sql(statement).first()) == (value,) * 3


def test_a_notebook_as_windows_saves_it_gives_the_same_cells(tmp_path):
    text = "# Databricks notebook source (orders)\nx = 'é'\n# COMMAND ----------\n# MAGIC %sql 1\n"
    (path := tmp_path / "a.py").write_text(text, "utf-8-sig", newline="\r\n")
    found = [(cell.line, cell.kind, cell.source.strip()) for cell in read_cells(path)]
    assert found == [(2, "python", "x = 'é'"), (4, "sql", "1")]


def test_python_that_begins_a_line_like_a_magic_stays_python(tmp_path):
    code = "a = (1\n!= 2)  # it's (\nb = 5 \\\n%a\nc = '\\''"
    (path := tmp_path / "a.ipynb").write_text(
        json.dumps({"cells": [{"cell_type": "code", "source": f"{code}\n%pip x\nd = 1"}]})
    )
    found = [(cell.line, cell.kind, cell.source) for cell in read_cells(path)]
    assert found == [(1, "python", code), (6, "pip", "x"), (7, "python", "d = 1")]
