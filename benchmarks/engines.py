"""A gated Polars pipeline against the same work written by hand, each in a fresh process.

python benchmarks/engines.py [ROWS]
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import deltalake
import polars as pl

from etlantic import Graph, Pipeline, Profile, QualityGate, Rule, Sink, Source, Step
from etlantic.sdk import expr

SCHEMA = {"id": "bigint", "shop": "string", "amount": "double"}
ROUTES = [
    ("in.parquet", "out.parquet"),
    ("in.parquet", "delta://out"),
    ("in.csv", "out.parquet"),
    ("in.jsonl", "out.parquet"),
]
SCANS = {".parquet": pl.scan_parquet, ".csv": pl.scan_csv, ".jsonl": pl.scan_ndjson}
REPEATS = 3


def transform(rows):
    return rows.filter(pl.col("id") % 10 > 0).with_columns(gross=pl.col("amount") * 1.2)


def by_hand(source, target):
    rows = transform(SCANS[Path(source).suffix](source))
    if target.endswith(".parquet"):
        rows.sink_parquet(target)
    else:
        deltalake.write_deltalake("by_hand", rows.collect_batches(), mode="overwrite")


def gated(source, target):
    read = Source(name="read", asset="in", schema=SCHEMA)
    step = Step(name="step", implementations={"polars": transform}, inputs={"rows": read.result})
    rules = (Rule("gross >= 0", expr.col("gross") >= 0),)
    gate = QualityGate(name="gate", input=step.result, rules=rules)
    graph = Graph("gated", (read, step, gate, Sink(name="write", input=gate.result, asset="out")))
    profile = Profile(engine="polars", assets={"in": source, "out": target})
    Pipeline.from_graph(graph).run(profile).raise_for_errors()


def measure(way, source, target):
    """The best time and the peak memory of this process."""
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        {"by_hand": by_hand, "gated": gated}[way](source, target)
        times.append(time.perf_counter() - start)
    print(json.dumps([min(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]))


def make(count):
    number = pl.int_range(int(count))
    shop = pl.format("shop {}", number % 997)
    rows = pl.select(id=number, shop=shop, amount=number.hash() % 100_000 / 100)
    rows.write_parquet("in.parquet")
    rows.write_csv("in.csv")
    rows.write_ndjson("in.jsonl")


def main(count="5000000"):
    with tempfile.TemporaryDirectory() as folder:

        def apart(*arguments):
            command = [sys.executable, str(Path(__file__).resolve()), *arguments]
            return subprocess.check_output(command, cwd=folder)

        apart("make", count)
        for route in ROUTES:
            hand, ours = (json.loads(apart("measure", w, *route)) for w in ("by_hand", "gated"))
            print(
                f"{' to '.join(route)}: by hand {hand[0]:.2f} s, {hand[1]:.0f} MB; "
                f"gated {ours[0]:.2f} s, {ours[1]:.0f} MB; {ours[0] / hand[0]:.2f} times"
            )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["make", count]:
            make(count)
        case ["measure", *arguments]:
            measure(*arguments)
        case arguments:
            main(*arguments)
