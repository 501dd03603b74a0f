# Databricks notebook source
# MAGIC %md The first task: check the meters' readings, and append the new ones.

# COMMAND ----------

# MAGIC %run ./settings

# COMMAND ----------

# ruff: noqa: F821 - Databricks and the %run above define the names that this notebook uses.
dbutils.widgets.text("day", "2025-01-01")

# This stands in for the day's files: 20 meters, read hourly. A few readings are negative.
readings = spark.range(20 * 24).select(
    (F.col("id") % 20).alias("meter_id"),
    (
        F.to_timestamp(F.lit(dbutils.widgets.get("day"))).cast("long")
        + F.floor(F.col("id") / 20) * 3600
    )
    .cast("timestamp")
    .alias("read_at"),
    F.when(F.col("id") % 160 == 9, -1).otherwise(F.col("id") % 7 * 150).alias("watt_hours"),
)

# COMMAND ----------

builder = PipelineBuilder(spark=spark, schema=schema, verbose=False)
builder.with_bronze_rules(
    name="readings", rules={"meter_id": ["not_null"]}, incremental_col="read_at"
)
builder.add_silver_transform(
    name="clean_readings",
    source_bronze="readings",
    transform=lambda spark, readings, silvers: readings,
    rules={"meter_id": ["not_null"], "read_at": ["not_null"], "watt_hours": ["non_negative"]},
    table_name="clean_readings",
    watermark_col="read_at",
    on_invalid="quarantine",
)

# The first incremental run creates the table, and a retry of this task adds nothing twice.
finish(builder.to_pipeline().run_incremental(bronze_sources={"readings": readings}))
