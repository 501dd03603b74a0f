"""Run the `sparkforge` command as its users do."""

import json
import subprocess
import sys
import textwrap

from migration.scripts import load_script, run_script

PIPELINE = """
from pipeline_builder import PipelineBuilder

def load(schema, rows, mode="run_initial_load"):
    builder = PipelineBuilder(spark=spark, schema=schema, verbose=False)
    builder.with_bronze_rules(name="raw", rules={"id": ["not_null"]}, incremental_col="id")
    builder.add_silver_transform(
        name="[bold]clean",
        transform=lambda spark, raw, silvers: raw,
        rules={"id": ["positive"]},
        table_name="clean",
        watermark_col="id",
    )
    frame = spark.createDataFrame([(row,) for row in rows], "id long")
    return getattr(builder.to_pipeline(), mode)(bronze_sources={"raw": frame})
"""


def sparkforge(*arguments, cwd):
    command = [sys.executable, "-m", "migration", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def write(path, *parts):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(map(textwrap.dedent, parts)), encoding="utf-8")
    return path


def run_here(path, spark, **options):
    """The same runner without a new process, on the tests' session."""
    return run_script(load_script(path), spark, **options)


def databricks(path, *cells):
    marked = (textwrap.indent(cell, "# MAGIC ") if cell[:1] == "%" else cell for cell in cells)
    body = "\n\n# COMMAND ----------\n\n".join(marked)
    return write(path.with_name(f"{path.name}.py"), f"# Databricks notebook source\n{body}\n")


def jupyter(path, *cells):
    empty = {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": []}
    saved = [empty | {"source": cell.splitlines(keepends=True)} for cell in cells]
    notebook = {"cells": saved, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    return write(path.with_name(f"{path.name}.ipynb"), json.dumps(notebook, indent=1))
