# Databricks notebook source
# MAGIC %md What the job's tasks share. Each of them `%run`s this notebook.

# COMMAND ----------

# MAGIC %run ../../notebooks/pipeline_builder_etlantic

# COMMAND ----------

# ruff: noqa: F821 - Databricks and the %run above define the names that this notebook uses.
dbutils.widgets.text("schema", "metering")
schema = dbutils.widgets.get("schema")


def finish(report):
    """Log the run, then fail the task if the run failed, so that later tasks do not start."""
    LogWriter(spark, schema=schema, table_name="pipeline_logs").append(report)
    report.raise_for_errors()
    dbutils.notebook.exit(report.metrics.total_rows_written)
