"""Time one pipeline under SparkForge, under ours and by hand, and check that the tables are equal.

    SPARKFORGE_SRC=path/to/sparkforge/src python benchmarks/facade.py --rows 10000 \
        --embedded-python path/to/python

Run it with Spark 3.5 and delta-spark. The embedded engine needs another PySpark, so it runs in a
second process, on the same input files, while the JVM is idle.
"""

import argparse
import json
import logging
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import workload

import sparkforge_compat

SETTINGS = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "6g",
    "spark.sql.shuffle.partitions": "2",
    "spark.databricks.delta.snapshotPartitions": "2",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
WARM_UP_ROWS = 10_000


def builder_runs(builder_class, **options):
    def start(spark, schema):
        pipeline = workload.build(
            builder_class(spark=spark, schema=schema, verbose=False, **options)
        )

        def run(sources, incremental):
            method = pipeline.run_incremental if incremental else pipeline.run_initial_load
            report = method(bronze_sources=sources)
            if not report.success:
                raise SystemExit(f"{schema} failed: {report.errors}")

        return run

    return start


def contenders():
    return {
        "ours": builder_runs(sparkforge_compat.PipelineBuilder),
        "parallel": builder_runs(sparkforge_compat.PipelineBuilder, parallel=True),
        "by_hand": lambda spark, schema: lambda *given: workload.by_hand(spark, schema, *given),
    }


def sparkforge(spark):
    sys.path.insert(0, os.environ["SPARKFORGE_SRC"])
    from pipeline_builder.engine_config import configure_engine

    configure_engine(spark=spark)
    from pipeline_builder import PipelineBuilder

    assert PipelineBuilder is not sparkforge_compat.PipelineBuilder
    logging.disable(logging.WARNING)
    return builder_runs(PipelineBuilder)


def write_inputs(spark, folder, rows):
    for source in workload.SHARE:
        for part, span in {"first": (0, 1), "new": (1, 1.05)}.items():
            frame = workload.generate(spark, source, rows, *span)
            frame.write.mode("ignore").parquet(str(folder / str(rows) / source / part))


def time_both_loads(spark, run, inputs):
    seconds = []
    for parts in (["first"], ["first", "new"]):
        sources = {
            source: spark.read.parquet(*(str(inputs / source / part) for part in parts))
            for source in workload.SHARE
        }
        started = time.perf_counter()
        run(sources, len(parts) > 1)
        seconds.append(time.perf_counter() - started)
        if "_jsc" in vars(spark):
            spark.catalog.clearCache()
    return seconds


def measure(spark, starts, folder, options):
    """Contenders take turns, so that each meets an equally warm engine. Gives the medians."""
    timings = {name: [] for name in starts}
    for turn in range(-options.warm_ups, options.repeats):
        inputs = folder / str(options.rows if turn >= 0 else WARM_UP_ROWS)
        for name, start in starts.items():
            run = start(spark, f"{name}_{turn + options.warm_ups}")
            seconds = time_both_loads(spark, run, inputs)
            print(f"  turn {turn} {name}: {seconds[0]:.2f} {seconds[1]:.2f}", file=sys.stderr)
            timings[name] += [seconds] if turn >= 0 else []
    return {
        name: [*map(statistics.median, zip(*runs, strict=True))] for name, runs in timings.items()
    }


def contents(spark, folder):
    """The column types, row count and hash sum of each table."""
    found = {}
    for table in workload.TABLES:
        frame = spark.read.format("delta").load(str(folder / table))
        totals = frame.selectExpr("count(*)", "sum(cast(xxhash64(*) AS decimal(38, 0)))").first()
        found[table] = (frame.dtypes, tuple(totals))
    return found


def on_embedded(folder, options):
    spark = sparkforge_compat.embedded_session(folder / "embedded")
    print(json.dumps(measure(spark, contenders(), folder, options)))


def on_spark(folder, options):
    from delta import configure_spark_with_delta_pip
    from pyspark.sql import SparkSession

    settings = SETTINGS | {"spark.sql.warehouse.dir": str(folder / "spark")}
    builder = SparkSession.builder.master("local[*]").config(map=settings)
    spark = configure_spark_with_delta_pip(builder).getOrCreate()
    for rows in {WARM_UP_ROWS, options.rows}:
        write_inputs(spark, folder, rows)
    starts = {"sparkforge": sparkforge(spark)} | contenders()
    results = {"spark": measure(spark, starts, folder, options)}
    if options.embedded_python:
        command = [options.embedded_python, *sys.argv, "--embedded-in", str(folder)]
        results["embedded"] = json.loads(subprocess.check_output(command))
    last = options.warm_ups + options.repeats - 1
    expected = contents(spark, folder / "spark" / f"sparkforge_{last}.db")
    baseline = results["spark"]["sparkforge"]
    print(
        f"{options.rows:,} rows: seconds, then times faster than SparkForge; initial / incremental"
    )
    for engine, timings in results.items():
        for name, (initial, increment) in timings.items():
            if contents(spark, folder / engine / f"{name}_{last}.db") != expected:
                raise SystemExit(f"{name} on {engine} wrote other tables than SparkForge")
            ratios = f"{baseline[0] / initial:5.1f} / {baseline[1] / increment:5.1f}"
            print(f"{engine:9}{name:11}{initial:6.2f} / {increment:6.2f}    {ratios}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--warm-ups", type=int, default=2)
    parser.add_argument("--embedded-python", help="a Python with the local extra installed")
    parser.add_argument("--embedded-in", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.embedded_in:
        return on_embedded(options.embedded_in, options)
    with tempfile.TemporaryDirectory() as folder:
        return on_spark(Path(folder), options)


if __name__ == "__main__":
    main()
