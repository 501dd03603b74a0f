"""The fixed costs of a typed pipeline: importing, planning, running and generating.

python benchmarks/typed.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from pydantic import Field

from etlantic import (
    Data,
    Extract,
    Input,
    Load,
    Output,
    Parameter,
    Pipeline,
    Profile,
    Transformation,
    generate,
)
from etlantic.storage import Memory
from etlantic.transform import functions as F


class Reading(Data):
    sensor: str = Field(min_length=1)
    value: int = Field(ge=0)


class Shift(Transformation):
    readings: Input[Reading]
    by: Parameter[int] = 1
    result: Output[Reading]


@Shift.implementation("fake")
def shift_rows(readings, by):
    return [{**row, "value": row["value"] + by} for row in readings]


@Shift.implementation("polars")
def shift_frame(readings, by):
    import polars as pl

    return readings.with_columns(pl.col("value") + by)


class PortableShift(Shift):
    pass


@PortableShift.portable
def shift(readings, by):
    return readings.withColumn("value", F.col("value") + by)


def chain(steps, transformation=Shift):
    members = {"raw": (last := Extract[Reading](asset="raw"))}
    for at in range(steps):
        members[f"step_{at}"] = last = transformation.step(readings=last.result, by=at)
    members["out"] = Load(input=last.result, asset="out")
    return type("Chain", (Pipeline,), members)


def profile_on(engine):
    rows = [{"sensor": "a", "value": at} for at in range(10)]
    return Profile.development(engine=engine, assets={"raw": Memory(rows), "out": Memory()})


def median_ms(work, repeats):
    work()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def python_ms(*arguments):
    """With bytecode cached, as it is for an installed package."""
    with tempfile.TemporaryDirectory() as cache:
        env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        command = [sys.executable, *arguments]
        return median_ms(lambda: subprocess.check_output(command, env=env), 7)


def planning_ms(steps, transformation=Shift):
    pipeline, profile = chain(steps, transformation), profile_on("polars")

    def validate_and_plan():
        pipeline.validate(profile).raise_for_errors()
        pipeline.plan(profile)

    return median_ms(validate_and_plan, 9 if steps < 10_000 else 1)


def run_ms(engine, steps):
    pipeline, profile = chain(steps), profile_on(engine)
    return median_ms(lambda: pipeline.run(profile).raise_for_errors(), 30 // steps + 2)


def generating_ms(transformation):
    pipeline = chain(1_000, transformation)
    return median_ms(lambda: generate(pipeline), 1)


def measurements():
    yield "import etlantic", python_ms("-c", "import etlantic") - python_ms("-c", "pass")
    yield "etlantic --help", python_ms("-m", "etlantic.cli", "--help")
    for steps in (100, 1_000, 10_000):
        yield f"validate and plan {steps:,} steps", planning_ms(steps)
    yield "the same for 1,000 portable steps", planning_ms(1_000, PortableShift)
    for engine, steps in [("fake", 1), ("polars", 1), ("polars", 100)]:
        yield f"run {steps} step(s) over 10 rows on {engine}", run_ms(engine, steps)
    yield "generate everything for 1,000 native steps", generating_ms(Shift)
    yield "the same for 1,000 portable steps", generating_ms(PortableShift)


if __name__ == "__main__":
    for label, milliseconds in measurements():
        print(f"{label:<45}{milliseconds:>10,.1f} ms", flush=True)
