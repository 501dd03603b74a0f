"""Gives the same tables under both libraries. Its parameters are the mutations."""

from pipeline_builder import PipelineBuilder
from pyspark.sql import functions as F

mutation = dbutils.widgets.getArgument("mutation", "")
rows = [(1, "a", 1.5, {"k": 1}), (2, None, float("nan"), None), (2, None, float("nan"), None)]
events = spark.createDataFrame(rows, "id int, kind string, x double, tags map<string,int>")


def clean(spark, events, silvers):
    events = events.withColumn("token", F.expr("uuid()"))
    if mutation == "value":
        return events.withColumn("x", F.when(F.col("id") == 1, 1.6).otherwise(F.col("x")))
    if mutation == "repeat":
        return events.union(events.where("id = 1"))
    return events.withColumn("id", F.col("id").cast("bigint")) if mutation == "type" else events


columns = ["kind", "id", "x", "tags"] if mutation == "columns" else ["id", "kind", "x", "tags"]
steps = {
    "clean": (clean, {name: [] for name in [*columns, "token"]}),
    "by_name": (lambda spark, events, silvers: spark.sql("SELECT 7 AS n"), {"n": ["positive"]}),
}
builder = PipelineBuilder(
    spark=spark, schema="alike", min_gold_rate=50 if mutation == "rate" else 99
)
builder.with_bronze_rules(name="events", rules={"id": ["not_null"]})
for name in reversed(steps) if mutation == "order" else steps:
    transform, rules = steps[name]
    builder.add_silver_transform(name=name, transform=transform, rules=rules, table_name=name)
builder.add_gold_transform(
    name="total",
    transform=lambda spark, silvers: spark.sql("SELECT max(n) AS n FROM alike.by_name"),
    rules={"n": ["non_zero" if mutation == "rule" else "positive"]},
    table_name="total",
    source_silvers=["by_name"],
)
builder.to_pipeline().run_initial_load(bronze_sources={"events": events})
spark.sql("DROP SCHEMA alike CASCADE")
