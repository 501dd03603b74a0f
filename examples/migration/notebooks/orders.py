# Databricks notebook source
# MAGIC %md
# MAGIC # Orders
# MAGIC Cleans the landed orders and totals them by day.

# COMMAND ----------

from pipeline_builder import PipelineBuilder
from pyspark.sql import functions as F
from shop_transforms import clean_orders, daily_revenue

dbutils.widgets.text("schema", "shop")
schema = dbutils.widgets.get("schema")
spark.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")

# COMMAND ----------

builder = PipelineBuilder(spark=spark, schema=schema)
builder.with_bronze_rules(
    name="orders",
    rules={"order_id": ["not_null"], "customer_id": ["not_null"]},
    incremental_col="ordered_on",
)
builder.add_silver_transform(
    name="clean_orders",
    transform=clean_orders,
    rules={
        "order_id": ["not_null"],
        "country": [F.col("country").isin("DE", "US")],
        "amount": [F.col("amount") > 0],
        "ordered_on": ["not_null"],
        "loaded_at": [],
    },
    table_name="clean_orders",
    watermark_col="ordered_on",
)
builder.add_gold_transform(
    name="daily_revenue",
    transform=daily_revenue,
    rules={"ordered_on": ["not_null"], "country": [], "orders": ["positive"], "revenue": []},
    table_name="daily_revenue",
)
pipeline = builder.to_pipeline()

# COMMAND ----------

orders = spark.table("landing.orders")
if not spark.catalog.tableExists(f"{schema}.clean_orders"):
    pipeline.run_initial_load(bronze_sources={"orders": orders.where("ordered_on < '2026-03-04'")})
report = pipeline.run_incremental(bronze_sources={"orders": orders})
print(report.status)
