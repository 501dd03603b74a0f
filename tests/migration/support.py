"""Our example scripts, what they read, and the real SparkForge's recorded side of each."""

import hashlib
import os
from pathlib import Path

import pytest

from migration.scripts import load_script, run_script

HERE = Path(__file__).parent
EXAMPLE = HERE.parents[1] / "examples" / "migration"
ORDERS = EXAMPLE / "notebooks" / "orders.py"
SAME, FAULTS = HERE / "scripts" / "same.py", HERE / "scripts" / "faults.py"
RECORDINGS = HERE / "recordings"
SPARKFORGE_SRC = os.environ.get("SPARKFORGE_SRC")

live = pytest.mark.skipif(not SPARKFORGE_SRC, reason="SPARKFORGE_SRC is not set")


def seed(spark):
    if not spark.catalog.tableExists("landing.orders"):
        assert run_script(load_script(EXAMPLE / "seed.py"), spark).error is None
        spark.sql("CREATE SCHEMA IF NOT EXISTS faults")
        rows = spark.createDataFrame([(1, 1), (9, 2)], "id int, v int")
        rows.write.format("delta").saveAsTable("faults.existing")


def pipeline_source(schema, table="clean", source="spark.range(3)", run="run_initial_load"):
    return f"""\
from pipeline_builder import PipelineBuilder
builder = PipelineBuilder(spark=spark, schema="{schema}")
builder.with_bronze_rules(name="raw", rules={{"id": ["not_null"]}})
builder.add_silver_transform(
    name="clean", transform=lambda spark, raw, _: raw, rules={{"id": []}}, table_name="{table}"
)
report = builder.to_pipeline().{run}(bronze_sources={{"raw": {source}}})
"""


def contents(*folders):
    """Every file and folder, less Spark's scratch space."""
    return {
        path: path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest()
        for folder in folders
        for path in folder.rglob("*")
        if "_staging" not in path.parts
    }
