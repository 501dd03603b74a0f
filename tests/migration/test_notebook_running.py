import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from migration.cli import main
from sparkforge_compat import set_defaults
from tests.migration.commands import PIPELINE, databricks, jupyter, run_here, sparkforge, write

EXAMPLES = Path(__file__).parents[2] / "examples"

pytestmark = pytest.mark.only("embedded")
both_formats = pytest.mark.parametrize("make", [databricks, jupyter])


@both_formats
def test_cells_run_in_order_through_run_and_sql(spark, schema, tmp_path, make, capsys):
    jupyter(tmp_path / "shared" / "helpers_v1.2", PIPELINE, "size = int(dbutils.widgets.get('n'))")
    book = make(
        tmp_path / "book",
        "%pip install sparkforge-etlantic",
        "dbutils.library.restartPython()\ndbutils.widgets.text('schema', 'unused')",
        '%run ./shared/helpers_v1.2 $n="3"',
        "load(dbutils.widgets.get('schema'), range(1, size + 1))",
        "%sql\nSELECT 1;\nSELECT sum(id) AS total FROM ${schema}.clean WHERE id < :n;",
        "try:\n    dbutils.notebook.exit(_sqldf.first().total)\nexcept Exception:\n    pass",
        "raise AssertionError('not reached')",
    )
    outcome = run_here(book, spark, params={"schema": schema})
    assert (outcome.error, outcome.exit_value, len(outcome.reports)) == (None, "3", 1)
    assert "|total|" in capsys.readouterr().out


@both_formats
def test_an_error_names_its_cell_and_shows_its_line(spark, tmp_path, make):
    book = make(tmp_path / "book", "def divide():\n    return 1 / 0", "%md text", "divide()")
    error = run_here(book, spark).error
    assert "return 1 / 0" in error
    assert error.endswith(f"In {book}, cell 3.")


def test_a_failing_sql_cell_is_named(spark, tmp_path):
    book = databricks(tmp_path / "book", "x = 1", "%sql SELECT * FROM no_such_table")
    assert re.search("(?s)no_such_table.*cell 2", run_here(book, spark).error)


@both_formats
@pytest.mark.parametrize(
    ("cell", "status", "cause"),
    [
        ("%scala\nval x = 1", 2, "%scala"),
        ("%sh ls", 2, "%sh"),
        ("x = 1\n!ls", 2, "%sh"),
        ("%run ./absent", 2, "no notebook './absent'"),
        ("%run ./book", 2, "loop"),
        ('%run "./unclosed', 2, "cannot be understood"),
        ("def broken(:", 1, "SyntaxError"),
    ],
)
def test_a_cell_that_cannot_run_stops_all_of_them(tmp_path, make, cell, status, cause):
    book = make(tmp_path / "book", PIPELINE + "load('shop', [1])", cell)
    result = CliRunner().invoke(main, ["run", str(book), "--warehouse", str(tmp_path / "lake")])
    assert result.exit_code == status
    assert f"{book}, cell 2" in result.output
    assert cause in result.output
    assert not (tmp_path / "lake").exists()


@pytest.mark.parametrize("pasted", [None, "class PipelineLogger: ...\nraise SystemExit(1)"])
def test_a_run_of_the_pasted_library_gives_our_names(spark, tmp_path, pasted):
    if pasted:
        jupyter(tmp_path / "My Library" / "pipeline_builder_v2.9.0", pasted)
    report = "dbutils.notebook.exit(PipelineBuilder.__module__)"
    book = jupyter(tmp_path / "book", '%run "./My Library/pipeline_builder_v2.9.0"', report)
    assert run_here(book, spark).exit_value == "sparkforge_compat.builder"


def test_a_teams_copy_of_our_library_sets_builder_defaults(spark, tmp_path, request):
    request.addfinalizer(set_defaults)
    library = (EXAMPLES.parent / "notebooks" / "pipeline_builder_etlantic.py").read_text()
    edited = library.replace("# sparkforge_compat.set_defaults", "sparkforge_compat.set_defaults")
    write(tmp_path / "pipeline_builder_v2.9.0.py", edited)
    ask = "dbutils.notebook.exit(PipelineBuilder(spark=spark, schema='s').options.on_invalid)"
    book = databricks(tmp_path / "book", "%run ./pipeline_builder_v2.9.0", ask)
    assert run_here(book, spark).exit_value == "quarantine"


def test_a_child_notebook_has_its_own_names_and_widgets(spark, tmp_path):
    databricks(tmp_path / "child", "x = dbutils.widgets.get('n') * 2", "dbutils.notebook.exit(x)")
    call = "x = 'mine'\ndbutils.notebook.exit(dbutils.notebook.run('child', 60, {'n': 4}) + x)"
    assert run_here(databricks(tmp_path / "book", call), spark).exit_value == "44mine"


def test_postponed_annotations_last_from_cell_to_cell(spark, tmp_path):
    book = jupyter(tmp_path / "book", "from __future__ import annotations", "x = 1", "y: Later = 1")
    assert run_here(book, spark).error is None


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("dbutils.widgets.get('day')", "PMCMD905.*--param day="),
        ("dbutils.jobs.taskValues.get('load', 'rows')", "PMCMD905.*--param load.rows="),
        ("dbutils.fs.ls('.')", "PMCMD904.*dbutils.fs"),
    ],
)
def test_what_is_missing_off_databricks_is_named(spark, tmp_path, code, message):
    assert re.search(message, run_here(write(tmp_path / "job.py", code), spark).error)


def test_the_single_notebook_example_loads_then_appends(tmp_path):
    def written(*params):
        book = EXAMPLES / "notebook" / "library_loans.py"
        done = sparkforge("run", book, "--json", *params, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        assert "|fiction|" in done.stderr
        return json.loads(done.stdout)["runs"][0]["silver_results"]["clean_loans"]["rows_written"]

    assert written() == 490
    assert written("--param", "mode=incremental", "--param", "last_day=12") == 98


def test_the_job_example_survives_a_retried_task(spark, schema):
    job = json.loads((EXAMPLES / "job" / "job.json").read_text())
    names = [Path(task["notebook_task"]["notebook_path"]).name for task in job["tasks"]]
    written = []
    for day in ("2025-01-01", "2025-01-02", "2025-01-02"):
        for name in names:
            params = {"schema": schema, "day": day}
            outcome = run_here(EXAMPLES / "job" / f"{name}.py", spark, params=params)
            assert outcome.success, outcome.error
            written.append(int(outcome.exit_value))
    assert written == [477, 1, 477, 2, 0, 2]
    assert [row.readings for row in spark.table(f"{schema}.daily_use").collect()] == [477, 477]
    assert spark.table(f"{schema}.clean_readings_quarantine").count() == 6
