"""A pipeline that uses every kind of declaration."""

from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, Field, NaiveDatetime

from etlantic import (
    Data,
    Extract,
    Input,
    Load,
    Output,
    Parameter,
    PersistencePolicy,
    Pipeline,
    PrimaryKey,
    QualityAction,
    QualityGate,
    RetryPolicy,
    Rule,
    Transformation,
    Unique,
    WriteIntent,
    generate,
)
from etlantic.sdk import expr
from etlantic.transform import functions as F

ORDERS = (
    "id,shop,price,quantity,day\n1,a,2.5,2,2024-01-01\n2,a,1,1,2024-01-02\n3,it's,4,3,2024-01-02\n"
)


class Order(Data):
    """One line of a receipt."""

    id: PrimaryKey[int]
    shop: str = Field(min_length=1, description="Where it was sold")
    price: float = Field(ge=0.0)
    quantity: int = Field(gt=0)
    day: date = Field(ge=date(2020, 1, 1))


class Takings(Data):
    shop: Unique[str]
    total: float


class Inner(Data):
    x: int | None


class Everything(Data, extra="forbid"):
    money: Decimal = Field(
        max_digits=30, decimal_places=2, gt=Decimal("0.10"), lt=Decimal(f"{10**20}.01")
    )
    tier: Literal["no", "1", None]
    code: str | None = Field(pattern=r"^\d+: #$", max_length=9)
    loose: datetime
    instant: AwareDatetime
    clock: NaiveDatetime = Field(lt=datetime(2030, 1, 1))
    ratio: float = Field(allow_inf_nan=False)
    items: list[Inner | None] = Field(max_length=3)
    times: list[datetime | None]
    tally: dict[str, int | None]
    blob: bytes
    flag: bool


class Total(Transformation):
    orders: Input[Order]
    least: Parameter[int] = 1
    but: Parameter[str] = "x' OR :y = '%s"
    result: Output[Takings]


@Total.portable
def total(orders, least, but):
    kept = orders.filter((F.col("quantity") >= least) & (F.col("shop") != but))
    return kept.groupBy("shop").agg(F.sum(F.col("price") * F.col("quantity")).alias("total"))


class Summary(Pipeline):
    orders = Extract[Order](asset="orders")
    takings = Total.step(orders=orders.result, least=2, tags={"daily"}, retry=RetryPolicy(2))


class Store(Pipeline):
    """Takings by shop."""

    orders = Extract[Order](asset="orders.csv", quality=QualityGate(policy="production"))
    summary = Summary.subpipeline(orders=orders.result)
    summary.takings.result.persist(PersistencePolicy.cache())
    published = Load(input=summary.takings.result, asset="takings.csv", write=WriteIntent.replace())
    recent = QualityGate(
        input=orders.result,
        rules=(Rule("is recent", expr.col("day") > date(2024, 1, 1)),),
        on_failure=QualityAction.drop(),
    )
    old = Load(input=recent.invalid, asset="old.csv")
    again = Load[Takings](input=published.result, asset="again.csv")


def saved(pipeline, folder="out"):
    for name, text in generate(pipeline).items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return Path(folder)


def edit(path, old, new):
    """Returns the line of the change."""
    text = Path(path).read_text()
    Path(path).write_text(text.replace(old, new, 1))
    return text[: text.index(old)].count("\n") + 1
