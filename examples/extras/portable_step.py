"""The `polars`, `pandas` and `sql` extras: one portable step, on the engine that you name.

python portable_step.py polars
"""

import sys
from pathlib import Path

from etlantic import Data, Extract, Input, Load, Output, Pipeline, Profile, Transformation
from etlantic.transform import functions as F


class Sale(Data):
    shop: str
    cents: int


class Totals(Transformation):
    sales: Input[Sale]
    result: Output[Sale]


@Totals.portable
def totals(sales):
    return sales.groupBy("shop").agg(F.sum("cents").alias("cents")).orderBy("shop")


class Takings(Pipeline):
    raw = Extract[Sale](asset="sales.csv")
    summed = Totals.step(sales=raw.result)
    saved = Load(input=summed.result, asset="takings.jsonl")


Path("sales.csv").write_text("shop,cents\n007,250\n007,50\n012,5\n")
result = Takings.run(Profile(engine=sys.argv[1])).raise_for_errors()
assert result["saved"].materialization.rows == 2
print(Path("takings.jsonl").read_text())
