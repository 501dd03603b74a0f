"""A city's bike hire: load a week of trips, then one more day. A few trips in each are bad.

This is an ordinary SparkForge script. Copy it, change it, and run it with `sparkforge run`.
"""

import random
from datetime import datetime, timedelta
from typing import Any

from pipeline_builder import PipelineBuilder  # type: ignore[import-not-found]
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

SCHEMA = "sparkforge_demo"
TRIP = "trip_id long, station_id int, rider string, started_at timestamp, ended_at timestamp"
STATIONS = [
    (1, "Central Station", "centre"),
    (2, "Market Square", "centre"),
    (3, "University", "north"),
    (4, "Botanic Garden", "north"),
    (5, "Ferry Pier", "harbour"),
    (6, "Old Docks", "harbour"),
]


def trips_on(day: int) -> list[tuple[Any, ...]]:
    """What the docks report. Some forget to say who they are, and some have a wrong clock."""
    dice = random.Random(day)
    rows = []
    for number in range(dice.randint(900, 1500)):
        started = datetime(2025, 6, 1 + day, 6) + timedelta(seconds=number * 40)
        minutes = -60 if dice.random() < 0.008 else dice.randint(4, 55)
        station = None if dice.random() < 0.01 else min(dice.randint(1, 6), dice.randint(1, 8))
        rider = dice.choice(["member", "Member ", "MEMBER", "casual"])
        ended = started + timedelta(minutes=minutes)
        rows.append((day * 10_000 + number, station, rider, started, ended))
    return rows


def price_trips(spark: SparkSession, trips: DataFrame, silvers: dict[str, DataFrame]) -> DataFrame:
    minutes = ((F.unix_timestamp("ended_at") - F.unix_timestamp("started_at")) / 60).cast("int")
    rider = F.lower(F.trim("rider"))
    cents = F.when(rider == "member", minutes * 5).otherwise(100 + minutes * 15)
    return trips.withColumns({"minutes": minutes, "rider": rider, "cents": cents})


def daily_usage(spark: SparkSession, silvers: dict[str, DataFrame]) -> DataFrame:
    return (
        silvers["priced_trips"]
        .groupBy(F.to_date("started_at").alias("day"))
        .agg(
            F.count("*").alias("trips"),
            F.round(F.avg("minutes"), 1).alias("mean_minutes"),
            (F.sum("cents") / 100).alias("revenue"),
        )
    )


def station_ranking(spark: SparkSession, silvers: dict[str, DataFrame]) -> DataFrame:
    return (
        silvers["priced_trips"]
        .join(silvers["known_stations"], "station_id")
        .groupBy("station", "district")
        .agg(F.count("*").alias("trips"), (F.sum("cents") / 100).alias("revenue"))
    )


spark = SparkSession.builder.getOrCreate()

builder = PipelineBuilder(spark=spark, schema=SCHEMA, verbose=False)
builder.with_bronze_rules(
    name="trips",
    rules={"trip_id": ["not_null"], "station_id": ["not_null"]},
    incremental_col="started_at",
)
builder.with_bronze_rules(
    name="stations", rules={"station_id": ["not_null"]}, incremental_col="station_id"
)
builder.add_silver_transform(
    name="priced_trips",
    source_bronze="trips",
    transform=price_trips,
    rules={
        "trip_id": ["not_null"],
        "station_id": ["not_null"],
        "rider": [F.col("rider").isin("member", "casual")],
        "started_at": ["not_null"],
        "ended_at": ["not_null"],
        "minutes": ["positive"],
        "cents": ["positive"],
    },
    table_name="priced_trips",
    watermark_col="started_at",
)
builder.add_silver_transform(
    name="known_stations",
    source_bronze="stations",
    transform=lambda spark, stations, silvers: stations,
    rules={"station_id": ["not_null"], "station": ["not_null"], "district": ["not_null"]},
    table_name="known_stations",
    watermark_col="station_id",
)
builder.add_gold_transform(
    name="daily_usage",
    transform=daily_usage,
    rules={
        "day": ["not_null"],
        "trips": ["positive"],
        "mean_minutes": ["positive"],
        "revenue": ["positive"],
    },
    table_name="daily_usage",
    source_silvers=["priced_trips"],
)
builder.add_gold_transform(
    name="station_ranking",
    transform=station_ranking,
    rules={
        "station": ["not_null"],
        "district": ["not_null"],
        "trips": ["positive"],
        "revenue": ["positive"],
    },
    table_name="station_ranking",
    source_silvers=["priced_trips", "known_stations"],
)
pipeline = builder.to_pipeline()


def sources(days: int) -> dict[str, DataFrame]:
    trips = [trip for day in range(1, days + 1) for trip in trips_on(day)]
    return {
        "trips": spark.createDataFrame(trips, TRIP),
        "stations": spark.createDataFrame(
            STATIONS, "station_id int, station string, district string"
        ),
    }


pipeline.run_initial_load(bronze_sources=sources(days=7)).raise_for_errors()
# The source now holds eight days, and only the last is appended.
pipeline.run_incremental(bronze_sources=sources(days=8)).raise_for_errors()

for table, order in [("daily_usage", F.asc("day")), ("station_ranking", F.desc("trips"))]:
    print(f"\n{SCHEMA}.{table}")
    spark.table(f"{SCHEMA}.{table}").orderBy(order).show()
