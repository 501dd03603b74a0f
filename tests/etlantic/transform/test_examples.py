"""Definitions as users spell them, run as pipelines on every engine."""

from datetime import UTC, datetime
from typing import Any

import pytest

from etlantic import (
    Code,
    Data,
    Extract,
    Input,
    Load,
    Output,
    Parameter,
    Pipeline,
    Profile,
    Status,
    Transformation,
)
from etlantic.storage import Memory
from etlantic.transform import Window
from etlantic.transform import functions as F


class RawCustomer(Data):
    customer_id: int
    first_name: str
    last_name: str | None
    age: int
    lifetime_value: float


class Customer(Data):
    customer_id: int
    full_name: str


class Order(Data):
    order_id: int | None
    customer_id: int
    total: float
    created_at: datetime


class Segmented(RawCustomer):
    segment: str


class CustomerOrder(Customer):
    order_id: int | None
    total: float | None


class Summary(Data):
    customer_id: int
    order_count: int
    lifetime_value: float
    latest_order_at: datetime


class Numbered(Order):
    row_number: int


class NormalizeCustomers(Transformation):
    customers: Input[RawCustomer]
    minimum_age: Parameter[int] = 18
    result: Output[Customer]


@NormalizeCustomers.portable
def normalize(customers, minimum_age):
    return customers.filter(F.col("age") >= minimum_age).select(
        F.col("customer_id"),
        F.concat_ws(" ", F.col("first_name"), F.col("last_name")).alias("full_name"),
    )


class ClassifyCustomers(Transformation):
    customers: Input[RawCustomer]
    result: Output[Segmented]


@ClassifyCustomers.portable
def classify(customers):
    return customers.withColumn(
        "segment",
        F.when(F.col("lifetime_value") >= 10_000, F.lit("platinum"))
        .when(F.col("lifetime_value") >= 1_000, F.lit("gold"))
        .otherwise(F.lit("standard")),
    )


class BuildCustomerOrders(Transformation):
    customers: Input[Customer]
    orders: Input[Order]
    result: Output[CustomerOrder]


@BuildCustomerOrders.portable
def build(customers, orders):
    customers = customers.alias("c")
    orders = orders.alias("o")
    return customers.join(orders, F.col("c.customer_id") == F.col("o.customer_id"), "left").select(
        F.col("c.customer_id").alias("customer_id"),
        F.col("c.full_name"),
        F.col("o.order_id"),
        F.col("o.total"),
    )


class SummarizeOrders(Transformation):
    orders: Input[Order]
    result: Output[Summary]


@SummarizeOrders.portable
def summarize(orders):
    return orders.groupBy("customer_id").agg(
        F.count("*").alias("order_count"),
        F.sum("total").alias("lifetime_value"),
        F.max("created_at").alias("latest_order_at"),
    )


class NumberOrders(Transformation):
    orders: Input[Order]
    result: Output[Numbered]


@NumberOrders.portable
def number(orders):
    w = (
        Window.partitionBy("customer_id")
        .orderBy(F.col("created_at").desc_nulls_last())
        .rowsBetween(Window.unboundedPreceding, Window.currentRow)
    )
    return orders.withColumn("row_number", F.row_number().over(w))


class ValidateOrders(Transformation):
    orders: Input[Order]
    valid: Output[Order]
    invalid: Output[Order]


@ValidateOrders.portable
def validate(orders):
    accepted = F.col("order_id").isNotNull() & (F.col("total") >= 0)
    return {"valid": orders.filter(accepted), "invalid": orders.filter(~accepted)}


class Shop(Pipeline):
    raw: Extract[RawCustomer] = Extract(asset="raw")
    orders: Extract[Order] = Extract(asset="orders")
    normalized = NormalizeCustomers.step(customers=raw.result, minimum_age=21)
    classified = ClassifyCustomers.step(customers=raw.result)
    checked = ValidateOrders.step(orders=orders.result)
    built = BuildCustomerOrders.step(customers=normalized.result, orders=checked.valid)
    summed = SummarizeOrders.step(orders=checked.valid)
    numbered = NumberOrders.step(orders=checked.valid)
    a = Load(input=classified.result, asset="segments")
    b = Load(input=built.result, asset="built")
    c = Load(input=summed.result, asset="summary")
    d = Load(input=numbered.result, asset="numbered")
    e = Load(input=checked.invalid, asset="invalid")


def day(number):
    return datetime(2024, 1, number, tzinfo=UTC)


def stored(contract, *rows):
    return Memory([dict(zip(contract.model_fields, row, strict=True)) for row in rows])


def inputs():
    people = (1, "Ada", "L", 36, 20_000.0), (2, "Bo", None, 21, 1_000.0), (3, "Cy", "D", 20, 5.0)
    orders = (
        (10, 1, 5.0, day(1)),
        (11, 1, 7.5, day(3)),
        (None, 1, 1.0, day(4)),
        (12, 2, -1.0, day(2)),
    )
    return {"raw": stored(RawCustomer, *people), "orders": stored(Order, *orders)}


def values(memory, *names):
    return sorted((tuple(row[name] for name in names) for row in memory.rows()), key=repr)


def test_each_example_gives_the_same_rows_on_every_engine(target):
    out = {name: Memory() for name in ("segments", "built", "summary", "numbered", "invalid")}
    profile = Profile(**target, assets=inputs() | out, portable_transform_policy="require")
    result = Shop.run(profile=profile).raise_for_errors()

    assert values(out["segments"], "customer_id", "segment") == [
        (1, "platinum"),
        (2, "gold"),
        (3, "standard"),
    ]
    assert values(out["built"], "full_name", "order_id") == [
        ("Ada L", 10),
        ("Ada L", 11),
        ("Bo", None),
    ]
    assert values(out["summary"], *Summary.model_fields) == [(1, 2, 12.5, day(3))]
    assert values(out["numbered"], "order_id", "row_number") == [(10, 2), (11, 1)]
    assert values(out["invalid"], "total") == [(-1.0,), (1.0,)]
    assert result["normalized:result"].validation.evaluated_records == 2
    assert result["built"].compiler.startswith(target["engine"])


class Scale(Transformation):
    rows: Input[Any]
    by: Parameter[int]
    result: Output[Any]


@Scale.portable
def scale(rows, by):
    return rows.withColumn("n", F.col("n") * by).withColumn("share", 1 / F.col("n"))


@pytest.mark.parametrize(("by", "reason"), [(0, "Division by zero"), (2**62, "64 bits")])
def test_a_late_failure_names_its_step_among_those_fused(target, by, reason):
    class Scaled(Pipeline):
        rows = Extract(asset="rows")
        first = Scale.step(rows=rows.result, by=2)
        second = Scale.step(rows=first.result, by=by)
        third = Scale.step(rows=second.result, by=1)
        out = Load(input=third.result, asset="out")

    out = Memory([{"n": 7, "share": 1.0}])
    result = Scaled.run(profile=Profile(**target, assets={"rows": Memory([{"n": 3}]), "out": out}))

    error = result.errors[0]
    # Only the last step's share is ever needed, unless the engine computes each step in turn.
    assert error.node in ({"second"} if by else {"second", "third"})
    assert (error.code, result[error.node].status) == (Code.BAD_VALUE, Status.FAILED)
    assert reason in error.message and error.location.file == __file__
    assert out.rows() == [{"n": 7, "share": 1.0}]
