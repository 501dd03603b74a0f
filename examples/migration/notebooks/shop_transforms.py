from pyspark.sql import functions as F


def clean_orders(spark, orders, prior_silvers):
    return orders.withColumn("country", F.upper("country")).withColumn(
        "loaded_at", F.current_timestamp()
    )


def daily_revenue(spark, silvers):
    by_day = silvers["clean_orders"].groupBy("ordered_on", "country")
    return by_day.agg(F.count("*").alias("orders"), F.sum("amount").alias("revenue"))
