"""The `delta` extra: append to a Delta table with no Spark, and read its history."""

from pathlib import Path

from delta_plugin import DeltaTable
from etlantic import Data, Extract, Load, Pipeline, Profile, WriteIntent


class Sale(Data):
    shop: str
    cents: int


class Sales(Pipeline):
    raw = Extract[Sale](asset="raw")
    saved = Load(input=raw.result, asset="saved", write=WriteIntent.append())


table = DeltaTable("sales")
maintenance = table.maintenance("arrow")
Path("sales.csv").write_text("shop,cents\n007,250\n")
for _ in range(2):
    profile = Profile(engine="arrow", assets={"raw": "sales.csv", "saved": table})
    Sales.run(profile).raise_for_errors()

assert [commit.version for commit in maintenance.history()] == [1, 0]
