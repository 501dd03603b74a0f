"""The `prefect` extra: run a pipeline as a flow, on the server that Prefect is set up for."""

from pathlib import Path

from etlantic import Data, Extract, Job, Load, Pipeline, Profile, prefect_flow


class Sale(Data):
    shop: str
    cents: int


class Sales(Pipeline):
    raw = Extract[Sale](asset="sales.csv")
    saved = Load(input=raw.result, asset="sales.parquet")


Path("sales.csv").write_text("shop,cents\n007,250\n")
flow = prefect_flow(Job(Sales, Profile(engine="arrow", artifacts="artifacts")))
assert flow()["saved"].materialization.rows == 1
