"""The `contracts` extra: write a pipeline as ODCS and DPCS documents, and load it back."""

from pathlib import Path

from etlantic import Data, Extract, Load, Pipeline, diff, generate, load_pipeline


class Sale(Data):
    shop: str
    cents: int


class Sales(Pipeline):
    raw = Extract[Sale](asset="sales.csv")
    saved = Load(input=raw.result, asset="sales.parquet")


for name, text in generate(Sales).items():
    (path := Path("documents", name)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")

assert diff(Sales, load_pipeline("documents")) == []
