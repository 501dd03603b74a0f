"""The `arrow` extra: check a CSV file against a contract, with no dataframe library."""

from pathlib import Path

from etlantic import Data, Extract, Load, Pipeline, Profile
from etlantic.storage import Memory


class Sale(Data):
    shop: str
    cents: int


class Sales(Pipeline):
    raw = Extract[Sale](asset="raw")
    saved = Load(input=raw.result, asset="saved")


Path("sales.csv").write_text("shop,cents\n007,250\n")
saved = Memory()
Sales.run(Profile(engine="arrow", assets={"raw": "sales.csv", "saved": saved})).raise_for_errors()
assert saved.rows() == [{"shop": "007", "cents": 250}]
