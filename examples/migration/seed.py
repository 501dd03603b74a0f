"""Make the raw table that the notebooks read: 200 orders, two of them with no customer."""

from pyspark.sql import SparkSession

spark = SparkSession.builder.getOrCreate()
spark.sql("CREATE SCHEMA IF NOT EXISTS landing")
orders = spark.range(1, 201).selectExpr(
    "id AS order_id",
    "IF(id IN (17, 171), NULL, concat('c', id % 12)) AS customer_id",
    "IF(id % 3 = 0, 'de', 'us') AS country",
    "CAST(id * 7 % 90 + 10 AS double) / 4 AS amount",
    "date_add(DATE '2026-03-01', CAST(id DIV 50 AS int)) AS ordered_on",
)
orders.write.format("delta").mode("overwrite").saveAsTable("landing.orders")
