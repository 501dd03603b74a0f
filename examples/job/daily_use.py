# Databricks notebook source
# MAGIC %md The second task: check the table that the first one wrote, and sum it by day.

# COMMAND ----------

# MAGIC %run ./settings

# COMMAND ----------


# ruff: noqa: F821 - Databricks and the %run above define the names that this notebook uses.
def daily_use(spark, silvers):
    by_day = silvers["clean_readings"].groupBy(F.to_date("read_at").alias("day"))
    return by_day.agg((F.sum("watt_hours") / 1000).alias("kwh"), F.count("*").alias("readings"))


builder = PipelineBuilder(spark=spark, schema=schema, verbose=False)
builder.with_silver_rules(
    name="clean_readings", table_name="clean_readings", rules={"watt_hours": ["non_negative"]}
)
builder.add_gold_transform(
    name="daily_use",
    transform=daily_use,
    rules={"day": ["not_null"], "kwh": ["non_negative"], "readings": ["positive"]},
    table_name="daily_use",
    source_silvers=["clean_readings"],
)
finish(builder.to_pipeline().run_incremental(bronze_sources={}))
