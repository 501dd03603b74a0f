"""A project that the orchestration tests copy, compile and run.

Each step logs its calls in calls.txt, and misbehaves once if there is a file named for it.
"""

import os
from pathlib import Path

import polars as pl

from etlantic import (
    Data,
    Extract,
    IncrementalStrategy,
    Input,
    Load,
    Output,
    Parameter,
    Pipeline,
    QualityGate,
    RetryPolicy,
    Rule,
    Transformation,
    WriteIntent,
)
from etlantic.sdk import expr

HERE = Path(__file__).parent


def called(step):
    with (HERE / "calls.txt").open("a") as calls:
        calls.write(f"{step}\n")
    if (order := HERE / f"{step}.trouble").exists():
        trouble = order.read_text()
        order.unlink()
        if trouble == "killed":
            os._exit(9)
        raise (ConnectionError if trouble == "transient" else ValueError)(trouble)


class Order(Data):
    id: int
    cents: int


class Copy(Transformation):
    orders: Input[Order]
    step_name: Parameter[str]
    api_token: Parameter[str] = "planted-secret"
    result: Output[Order]


@Copy.implementation("polars")
def copy(orders, step_name, api_token):
    called(step_name)
    return orders.filter(pl.col("id") > 0)


TWICE = RetryPolicy(attempts=2, delay=0)


class Shop(Pipeline):
    '''Orders {{ 7 * 7 }} ${var.x} "quoted" """ \\ and
    a second line.'''

    new_orders = Extract[Order](asset="orders", incremental=IncrementalStrategy.cursor("id"))
    ledger = Load(input=new_orders.result, asset="ledger")
    priced = Copy.step(orders=ledger.result, step_name="priced", retry=TWICE)
    checked = QualityGate(input=priced.result, rules=(Rule("paid", expr.col("cents") > 0),))
    reported = Copy.step(orders=checked.result, step_name="reported", retry=TWICE)
    report = Load(input=reported.result, asset="report")
    snapshots = Load(input=checked.result, asset="snapshots", write=WriteIntent.append())
    audit = Load(input=ledger.result, asset="audit")
