"""The contracts and transformations that the requirements' samples speak of."""

from pydantic import Field

from etlantic import Data, Input, Output, Parameter, Profile, Transformation, Unique
from etlantic.storage import Memory


class RawCustomer(Data):
    customer_id: int
    name: str | None
    age: int | None


class Customer(Data):
    customer_id: Unique[int]
    name: str = Field(min_length=1)
    age: int = Field(ge=0, le=130)


class NormalizeCustomers(Transformation):
    customers: Input[RawCustomer]
    minimum_age: Parameter[int] = 18
    result: Output[Customer]


@NormalizeCustomers.implementation("fake")
def normalize(customers, minimum_age):
    return [row for row in customers if (row["age"] or 0) >= minimum_age]


class ScoreCustomers(Transformation):
    customers: Input[Customer]
    result: Output[Customer]


@ScoreCustomers.implementation("fake")
def score(customers):
    return customers


ROWS = [
    {"customer_id": 1, "name": "Ann", "age": 34},
    {"customer_id": 2, "name": "Bo", "age": 19},
    {"customer_id": 3, "name": None, "age": 7},
]


def profile_for(rows=ROWS, outputs=("customers",), engine="fake", **settings):
    assets = {"raw": Memory(rows), **{name: Memory() for name in outputs}}
    return Profile.development(engine=engine, assets=assets, **settings)


def ids(profile, asset="customers"):
    return sorted(row["customer_id"] for row in profile.assets[asset].rows())
