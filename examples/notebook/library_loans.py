# Databricks notebook source
# MAGIC %md
# MAGIC # Library loans, in one notebook
# MAGIC
# MAGIC Run it with `mode` as `initial` once, then as `incremental` with a later `last_day`.
# MAGIC Off Databricks: `sparkforge run library_loans.py --param mode=initial`.

# COMMAND ----------

# MAGIC %run ../../notebooks/pipeline_builder_etlantic

# COMMAND ----------

# ruff: noqa: F821 - Databricks and the %run above define the names that this notebook uses.
dbutils.widgets.text("schema", "library")
dbutils.widgets.text("last_day", "10")
dbutils.widgets.dropdown("mode", "initial", ["initial", "incremental"])
schema = dbutils.widgets.get("schema")

# COMMAND ----------

# DBTITLE 1,Fifty loans a day, of which one has no reader
loans = spark.range(50 * int(dbutils.widgets.get("last_day"))).selectExpr(
    "id AS loan_id",
    "IF(id % 50 = 7, NULL, id % 83) AS reader_id",
    "element_at(array('Fiction', 'fiction ', 'History', 'Travel'), int(id % 4) + 1) AS shelf",
    "date_add(DATE '2025-03-01', int(id / 50)) AS lent_on",
)

# COMMAND ----------

builder = PipelineBuilder(spark=spark, schema=schema, verbose=False)
builder.with_bronze_rules(
    name="loans", rules={"reader_id": ["not_null"]}, incremental_col="lent_on"
)
builder.add_silver_transform(
    name="clean_loans",
    source_bronze="loans",
    transform=lambda spark, loans, silvers: loans.withColumn("shelf", F.lower(F.trim("shelf"))),
    rules={name: ["not_null"] for name in ("loan_id", "reader_id", "shelf", "lent_on")},
    table_name="clean_loans",
    watermark_col="lent_on",
)
builder.add_gold_transform(
    name="loans_by_shelf",
    transform=lambda spark, silvers: silvers["clean_loans"].groupBy("shelf").count(),
    rules={"shelf": ["not_null"], "count": ["positive"]},
    table_name="loans_by_shelf",
    source_silvers=["clean_loans"],
)
pipeline = builder.to_pipeline()

# COMMAND ----------

first = dbutils.widgets.get("mode") == "initial"
run = pipeline.run_initial_load if first else pipeline.run_incremental
report = run(bronze_sources={"loans": loans})
LogWriter(spark, schema=schema, table_name="pipeline_logs").append(report)
report.raise_for_errors()  # As a cell's last value, the report shows as a table.

# COMMAND ----------

# MAGIC %sql
# MAGIC SELECT * FROM ${schema}.loans_by_shelf ORDER BY shelf
