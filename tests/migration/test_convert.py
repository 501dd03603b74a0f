import runpy
from datetime import date

import pytest

from etlantic import DiagnosticError, RunIntent, RunRequest
from migration import compare_rows, convert
from migration.converting.expressions import Unwritable, column_source
from tests.migration.commands import run_here, write
from tests.migration.support import ORDERS, pipeline_source, seed

embedded = pytest.mark.only("embedded")

JOB = """\
from pipeline_builder import PipelineBuilder
from pyspark.sql import SparkSession, functions as F

def joined(spark, rows, silvers):
    return rows.join(silvers["2 names"], "id").withColumn("class", F.array("id"))

def same(spark, rows, silvers):
    return rows

def total(spark, silvers, prior_golds):
    return silvers["run"].selectExpr("count(*) AS n")

def sources(spark):
    names = spark.createDataFrame([(1, "a"), (2, "b"), (3, None)], "id long, name string")
    return {"raw": spark.range(5), "2 names": names}

if __name__ == "__main__":
    spark = SparkSession.builder.getOrCreate()
    builder = PipelineBuilder(spark=spark, schema=dbutils.widgets.get("schema"), min_silver_rate=10)
    builder.with_bronze_rules(name="raw", rules={"id": ["not_null"]}, incremental_col="id")
    builder.with_bronze_rules(name="2 names", rules={"id": [["between", 0, 9]]})
    builder.add_silver_transform(
        name="run", source_bronze="raw", transform=joined, table_name="a", watermark_col="id",
        rules={"name": [F.length("name") > 0], "id": [], "class": [], "absent": ["positive"]},
    )
    builder.add_silver_transform(
        name="same", source_bronze="raw", transform=same, table_name="b", rules={"id": ["id != 1"]},
        schema_override="key string",
    )
    builder.add_gold_transform(name="total", transform=total, rules={"n": []}, table_name="c")
    builder.to_pipeline().run_initial_load(bronze_sources=sources(spark))
"""


def loaded(conversion, script, tmp_path, monkeypatch):
    assert conversion.problems == []
    assert "sparkforge_compat" not in conversion.source
    monkeypatch.syspath_prepend(script.parent)
    names = runpy.run_path(str(write(tmp_path / "converted.py", conversion.source)))
    (pipeline,) = (v for name, v in names.items() if name.endswith("Pipeline") and name[8:])
    return pipeline, names["profile"]


def assert_equal_tables(spark, schema, tables, **options):
    for table in tables:
        old, new = (spark.table(f"{schema}_{side}.{table}") for side in ("old", "new"))
        found = compare_rows(old, new, **options)
        assert found.equal and found.old_rows, (table, found)


@embedded
def test_the_converted_example_gives_equal_tables(spark, schema, tmp_path, monkeypatch):
    seed(spark)
    assert run_here(ORDERS, spark, params={"schema": f"{schema}_old"}).success
    conversion = convert(ORDERS, spark, params={"schema": f"{schema}_new"})
    assert "    revenue: float | None\n" in conversion.source
    pipeline, profile = loaded(conversion, ORDERS, tmp_path, monkeypatch)
    orders = spark.table("landing.orders")
    early = orders.where("ordered_on < '2026-03-04'")
    for rows, intent in ((early, RunIntent.INITIALIZE), (orders, RunIntent.INCREMENTAL)):
        pipeline.run(profile(spark, {"orders": rows}), RunRequest(intent=intent)).raise_for_errors()
    assert_equal_tables(spark, schema, ["clean_orders", "daily_revenue"], ignore=["loaded_at"])


@embedded
def test_side_inputs_overrides_and_awkward_names(spark, schema, tmp_path, monkeypatch):
    script = write(tmp_path / "awkward_job.py", JOB)
    assert run_here(script, spark, params={"schema": f"{schema}_old"}).success
    conversion = convert(script, spark, params={"schema": f"{schema}_new"})
    pipeline, profile = loaded(conversion, script, tmp_path, monkeypatch)
    sources = runpy.run_path(str(script))["sources"](spark)
    pipeline.run(
        profile(spark, sources), RunRequest(intent=RunIntent.INITIALIZE)
    ).raise_for_errors()
    assert_equal_tables(spark, schema, "abc")


def test_a_rule_written_out_means_the_same(spark, setup):
    import datetime

    from pyspark.sql import functions as F

    n, s = F.col("n"), F.col("s")
    rules = [
        ~(n > 0.5) | s.isNull(),
        n.between(-1, 1) & s.isin('a"', "b\\"),
        s.rlike(r"^\w") & (F.length(s) != 1),
        F.when(n == 0, False).otherwise(n.cast("int") % 2 == 1),
        F.col("d") >= F.lit(date(2024, 1, 2)),
    ]
    rows = [(0.0, 'a"', date(2024, 1, 1)), (1.0, "b\\", date(2024, 1, 2)), (3.0, None, None)]
    frame = spark.createDataFrame(rows, "n double, s string, d date")
    if setup == "classic" and not spark.version.startswith("3."):
        with pytest.raises(Unwritable):
            column_source(rules[0])
        return
    written = [eval(column_source(rule), {"F": F, "datetime": datetime}) for rule in rules]
    first, second = (
        [
            tuple(row)
            for row in frame.select([c.alias(f"c{i}") for i, c in enumerate(each)]).collect()
        ]
        for each in (rules, written)
    )
    assert first == second


@embedded
def test_a_transform_that_cannot_be_imported_is_named(spark, schema, tmp_path):
    conversion = convert(write(tmp_path / "job.py", pipeline_source(schema)), spark)
    (problem,) = conversion.problems
    assert "The transform <lambda> of step 'clean' cannot be imported" in problem
    assert "raise NotImplementedError" in conversion.source
    with pytest.raises(DiagnosticError, match="builds no pipeline"):
        convert(write(tmp_path / "empty.py", "x = 1"), spark)
