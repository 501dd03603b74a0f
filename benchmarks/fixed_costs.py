"""The fixed costs of a typed pipeline: importing, planning, running and generating.

python -m benchmarks.fixed_costs
"""

import gc
import sys
from functools import partial

from pydantic import Field

from benchmarks.harness import apart, duration, heading, measure, row, run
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


def python_seconds(code):
    return measure(partial(run, [sys.executable, "-c", code]), 7).warm


def planning(steps, collector=True, transformation=Shift):
    pipeline, profile = chain(steps, transformation), profile_on("polars")

    def validate_and_plan():
        pipeline.validate(profile).raise_for_errors()
        pipeline.plan(profile)

    if not collector:
        gc.disable()
    return measure(validate_and_plan, 9 if steps < 9_000 else 1).warm


def running(engine, steps):
    pipeline, profile = chain(steps), profile_on(engine)
    return measure(lambda: pipeline.run(profile).raise_for_errors(), 30 // steps + 2).warm


def generating(transformation):
    return measure(partial(generate, chain(1_000, transformation)), 1).warm


def measurements():
    yield "import etlantic", python_seconds("import etlantic") - python_seconds("pass")
    for steps in (90, 900, 9_000):
        yield f"validate and plan {steps:,} steps", apart(planning, steps)
    for steps in (900, 9_000):
        yield f"{steps:,} steps, garbage collector off", apart(planning, steps, False)
    yield "validate and plan 1,000 portable steps", planning(1_000, True, PortableShift)
    for engine, steps in [("fake", 1), ("polars", 1), ("polars", 100)]:
        yield f"run {steps} step(s) over 10 rows on {engine}", running(engine, steps)
    yield "generate everything for 1,000 native steps", generating(Shift)
    yield "the same for 1,000 portable steps", generating(PortableShift)


if __name__ == "__main__":
    heading("Work", "Time")
    for label, seconds in measurements():
        row(label, duration(seconds))
