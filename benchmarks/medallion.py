"""The job as a SparkForge pipeline: one bronze, a silver for each step, and a gold by key.

By hand, each step counts its rows, its invalid rows and each rule's failures in one query, checks
the threshold, and writes the valid rows to Delta. It keeps no state: an incremental load takes its
bound from the table. `unchecked` leaves the counting queries out.
"""

import shutil
from functools import cache, partial

from benchmarks.harness import Cost, timed

LEAST_VALID = 50
"""Percent."""


def step(spark, rows, silvers):
    return rows.withColumn("c1", rows["c1"] + 1)


def by_key(spark, silvers):
    from pyspark.sql import functions as F

    return silvers["s0"].groupBy("key").agg(F.sum("c1").alias("total"))


def silver_rules(job):
    rules = {name: [] for name in job.names}
    for name, least in job.bounds:
        rules[name].append(f"{name} >= {least}")
    return rules


BRONZE_RULES = {"id": ["id IS NOT NULL"]}
GOLD_RULES = {"key": ["key IS NOT NULL"], "total": ["total >= 0"]}


def ours(spark, job, schema, gold=True):
    from sparkforge_compat import PipelineBuilder

    builder = PipelineBuilder(
        spark=spark, schema=schema, min_silver_rate=LEAST_VALID, verbose=False
    )
    builder.with_bronze_rules(name="raw", rules=BRONZE_RULES, incremental_col="id")
    for name in (f"s{at}" for at in range(job.steps)):
        builder.add_silver_transform(
            name=name,
            source_bronze="raw",
            transform=step,
            rules=silver_rules(job),
            table_name=name,
            watermark_col="id",
        )
    if gold:
        builder.add_gold_transform(
            name="sums",
            transform=by_key,
            rules=GOLD_RULES,
            table_name="sums",
            source_silvers=["s0"],
        )
    pipeline = builder.to_pipeline()

    def load(rows, incremental):
        run = pipeline.run_incremental if incremental else pipeline.run_initial_load
        run(bronze_sources={"raw": rows}).raise_for_errors()

    return load


def by_hand(spark, job, schema, gold=True, checks=True):
    from pyspark.sql import functions as F

    def valid(rows, rules):
        listed = [rule for column in rules.values() for rule in column]
        keep = conjunction(listed)
        if checks:
            counts = (f"count_if(({rule}) IS NOT TRUE)" for rule in (keep, *listed))
            named = (F.expr(count).alias(f"n{at}") for at, count in enumerate(counts))
            total, invalid, *_ = rows.agg(F.count("*"), *named).collect()[0]
            assert (total - invalid) * 100 >= total * LEAST_VALID
        return rows.where(keep)

    def write(rows, name, mode):
        rows.write.format("delta").mode(mode).saveAsTable(f"{schema}.{name}")

    def load(rows, incremental):
        spark.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        rows = valid(rows, BRONZE_RULES)
        for name in (f"s{at}" for at in range(job.steps)):
            new = rows
            if incremental:
                bound = spark.table(f"{schema}.{name}").agg(F.max("id")).collect()[0][0]
                new = rows.where(F.col("id") > bound)
            mode = "append" if incremental else "overwrite"
            write(valid(step(spark, new, {}), silver_rules(job)), name, mode)
        if gold:
            sums = by_key(spark, {"s0": spark.table(f"{schema}.s0")})
            write(valid(sums, GOLD_RULES), "sums", "overwrite")

    return load


def conjunction(rules):
    """Balanced, since hundreds of terms in a chain overflow a parser."""
    middle = len(rules) // 2
    return (
        f"({conjunction(rules[:middle])} AND {conjunction(rules[middle:])})" if middle else rules[0]
    )


WAYS = {"ours": ours, "by_hand": by_hand, "unchecked": partial(by_hand, checks=False)}


@cache
def session(engine, folder):
    from migration.sessions import start_session

    return start_session(engine, folder / "warehouse")


def read(spark, folder, *parts):
    return spark.read.parquet(*(str(folder / f"{part}.parquet") for part in parts))


def costs(way, engine, job, folder, repeats):
    """Of the initial load and of the incremental one, which is given every row again."""
    spark, turns = session(engine, folder), []
    for turn in range(1 + repeats):
        load = WAYS[way](spark, job, f"{way}_{turn}")
        first, both = read(spark, folder, "first"), read(spark, folder, "first", "new")
        turns.append((timed(load, first, False), timed(load, both, True)))
    return [Cost.of(seconds) for seconds in zip(*turns, strict=True)]


def outputs(way, folder):
    return [folder / "warehouse" / f"{way}_0.db" / table for table in ("s0", "sums")]


def clear(folder):
    shutil.rmtree(folder / "warehouse")
