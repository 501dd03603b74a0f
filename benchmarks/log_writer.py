"""Time `LogWriter.append` under SparkForge and under ours, and compare the rows that they log.

    SPARKFORGE_SRC=path/to/sparkforge/src python -m benchmarks.log_writer

Run it with Spark 3.5 and delta-spark. Both log the same nine-step report, each to a table that
SparkForge made.
"""

import argparse
import statistics

import sparkforge_compat
from benchmarks import facade, workload
from benchmarks.harness import scratch, timed

DIFFERENT = ("valid_rows", "invalid_rows", "created_at")


def report_of_workload(spark):
    builder = sparkforge_compat.PipelineBuilder(spark=spark, schema="shop", verbose=False)
    sources = {name: workload.generate(spark, name, 10_000, 0, 1) for name in workload.SHARE}
    return workload.build(builder).run_initial_load(bronze_sources=sources).raise_for_errors()


def measure(spark, options):
    report = report_of_workload(spark)
    facade.sparkforge(spark)
    from pipeline_builder import LogWriter

    classes = {"sparkforge": LogWriter, "ours": sparkforge_compat.LogWriter}
    assert len(set(classes.values())) == 2

    def append(writer_class, name, run_id):
        writer_class(spark, schema="logs", table_name=name).append(report, run_id)

    for name in classes:
        append(LogWriter, name, "first")
    timings = {name: [] for name in classes}
    for turn in range(-options.warm_ups, options.repeats):
        for name, writer_class in classes.items():
            seconds = timed(append, writer_class, name, f"run {turn}")
            timings[name] += [seconds] if turn >= 0 else []
    theirs, ours = (spark.table(f"logs.{name}").drop(*DIFFERENT) for name in classes)
    order = ("run_id", "step_name")
    if theirs.dtypes != ours.dtypes or theirs.sort(*order).collect() != ours.sort(*order).collect():
        raise SystemExit("The two log tables differ")
    slow, fast = (statistics.median(seconds) for seconds in timings.values())
    print(f"SparkForge {slow:.2f} s, ours {fast:.2f} s: {slow / fast:.1f} times faster; equal rows")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--warm-ups", type=int, default=2)
    options = parser.parse_args()
    with scratch() as folder:
        measure(facade.jvm_session(folder), options)


if __name__ == "__main__":
    main()
