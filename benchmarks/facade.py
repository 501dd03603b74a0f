"""Time one pipeline under SparkForge, under ours and by hand, and check that the tables are equal.

    SPARKFORGE_SRC=path/to/sparkforge/src python -m benchmarks.facade --rows 10000 \
        --embedded-python path/to/python

Run it with Spark 3.5 and delta-spark. The embedded engine needs another PySpark, so it runs in a
second process, on the same input files, while the JVM is idle.
"""

import argparse
import logging
import os
import statistics
import sys

import sparkforge_compat
from benchmarks import workload
from benchmarks.harness import apart, heading, require_equal, row, scratch, timed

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
        seconds.append(timed(run, sources, len(parts) > 1))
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
    return measure(spark, contenders(), folder, options)


def jvm_session(warehouse):
    from delta import configure_spark_with_delta_pip
    from pyspark.sql import SparkSession

    settings = SETTINGS | {"spark.sql.warehouse.dir": str(warehouse)}
    builder = SparkSession.builder.master("local[*]").config(map=settings)
    return configure_spark_with_delta_pip(builder).getOrCreate()


def on_spark(folder, options):
    spark = jvm_session(folder / "spark")
    for rows in {WARM_UP_ROWS, options.rows}:
        write_inputs(spark, folder, rows)
    starts = {"sparkforge": sparkforge(spark)} | contenders()
    results = {"spark": measure(spark, starts, folder, options)}
    if options.embedded_python:
        results["embedded"] = apart(on_embedded, folder, options, python=options.embedded_python)
    last = options.warm_ups + options.repeats - 1
    expected = contents(spark, folder / "spark" / f"sparkforge_{last}.db")
    baseline = results["spark"]["sparkforge"]
    heading("Engine", "Contender", "Initial, s", "Incremental, s", "Times faster", "Times faster")
    for engine, timings in results.items():
        for name, (initial, increment) in timings.items():
            written = contents(spark, folder / engine / f"{name}_{last}.db")
            require_equal(f"The tables of SparkForge and of {name} on {engine}", expected, written)
            row(engine, name, initial, increment, baseline[0] / initial, baseline[1] / increment)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--warm-ups", type=int, default=2)
    parser.add_argument("--embedded-python", help="a Python with the local extra installed")
    with scratch() as folder:
        on_spark(folder, parser.parse_args())


if __name__ == "__main__":
    main()
