import builtins
import datetime
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from migration.notebooks import read_cells
from sparkforge_compat import PipelineBuilder
from sparkforge_compat.notebook import define
from tests.support.requirements import require

LIBRARY = Path(__file__).parents[2] / "notebooks" / "pipeline_builder_etlantic"
MARKUP = "<img src=x onerror=\"document.title='ran'\">"

pytestmark = pytest.mark.only("embedded")


def test_both_forms_of_the_library_notebook_have_the_same_cells():
    source, jupyter = (
        [(cell.kind, cell.source.strip()) for cell in read_cells(LIBRARY.with_suffix(suffix))]
        for suffix in (".py", ".ipynb")
    )
    assert source == jupyter


def test_the_library_defines_what_the_pasted_one_did(spark):
    define(names := {})
    wanted = """PipelineBuilder LogWriter PipelineRunner PipelineDebugSession ExecutionEngine
        configure_engine get_default_functions ValidationError JdbcSource table_exists fqn
        apply_column_rules performance_monitor PipelineLogger WriterConfig F col types Window
        SparkSession DataFrame Column AnalysisException StructType TimestampType timedelta time
        os sys json uuid logging Path dataclass field defaultdict Optional Dict"""
    assert set(wanted.split()) - names.keys() == set()
    assert names["datetime"] is datetime.datetime
    assert len(names["WriteMode"]) == 4
    assert not names.keys() & {"spark", "builder", "log_writer", *dir(builtins)}
    names["configure_engine_pyspark"](spark)


def test_the_library_rebinds_nothing_and_says_so_if_that_matters():
    names = {"F": "mine", "datetime": datetime, "PipelineBuilder": "the old one"}
    before = dict(names)
    with pytest.warns(UserWarning, match="another PipelineBuilder"):
        define(names)
    assert before.items() <= names.items()


def test_a_jupyter_kernel_runs_the_library_and_renders_a_report(tmp_path):
    from nbclient import NotebookClient
    from nbformat.v4 import new_code_cell, new_notebook

    cells = [
        "from sparkforge_compat import embedded_session\nspark = embedded_session('lake')\ncol = 1",
        f"%run '{LIBRARY}.ipynb'",
        "builder = PipelineBuilder(spark=spark, schema='shop')\n"
        "builder.with_bronze_rules(name='raw', rules={'id': [F.col('id') >= 0]})\n"
        "builder.add_silver_transform(name='clean', transform=lambda spark, raw, silvers: raw,\n"
        "    rules={'id': ['not_null']}, table_name='clean')\n"
        "builder.to_pipeline().run_initial_load(bronze_sources={'raw': spark.range(1234)})",
        "col, spark.table('shop.clean').count()",
    ]
    notebook = new_notebook(cells=list(map(new_code_cell, cells)))
    NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
    *logged, shown = notebook.cells[2].outputs
    assert "Completed SILVER step: clean" in "".join(output.text for output in logged)
    assert re.search(">clean<.*>1,234<.*>shop.clean ", shown.data["text/html"])
    assert notebook.cells[3].outputs[0].data["text/plain"] == "(1, 1234)"


def test_a_browser_shows_names_and_errors_as_text(spark, schema, tmp_path):
    require(browser := shutil.which("chromium"), "This needs Chromium")

    def broken(spark, raw, silvers):
        raise ValueError(f"</div>{MARKUP}")

    builder = PipelineBuilder(spark=spark, schema=schema, verbose=False)
    builder.with_bronze_rules(name=MARKUP, rules={"id": ["positive"]})
    builder.add_silver_transform(name="s", transform=broken, rules={"id": []}, table_name="s")
    report = builder.to_pipeline().run_initial_load(bronze_sources={MARKUP: spark.range(50)})
    page = tmp_path / "report.html"
    page.write_text(f"<title>safe</title>{report._repr_html_()}", encoding="utf-8")
    flags = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom
        --disable-background-networking --disable-component-update""".split()  # noqa: SIM905
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "<title>safe</title>" in shown
    assert "<img" not in shown
    assert shown.count("&lt;img") == 3  # The step's name, its warning, and the error.
    assert re.search(">completed<.*>49<.*>98.0%<.*>failed<", shown)
