"""An incremental run of the job on a table with a long history."""

import json
import time

from benchmarks import medallion
from benchmarks.harness import Cost, timed


def lengthen(table, commits, repeat_record=False, operation="WRITE"):
    """Add commits that hold no rows, so that the table itself does not grow, and a checkpoint.

    They are another writer's appends or, with `repeat_record`, carry the newest commit's record.
    """
    from deltalake import DeltaTable

    (newest,) = DeltaTable(table).history(1)
    info = {"operation": operation, "operationParameters": {"mode": "Append"}}
    for version in range(newest["version"] + 1, newest["version"] + 1 + commits):
        if repeat_record:
            record = json.loads(newest["userMetadata"])
            record["position"]["read_version"] = version - 1
            info["userMetadata"] = json.dumps(record, separators=(",", ":"))
        line = json.dumps({"commitInfo": info | {"timestamp": time.time_ns() // 1_000_000}})
        (table / "_delta_log" / f"{version:020}.json").write_text(line + "\n")
    DeltaTable(table).create_checkpoint()


def facade(way, engine, job, folder, repeats, commits, own):
    spark, seconds = medallion.session(engine, folder), []
    for turn in range(1 + repeats):
        schema = f"{way}_{commits}_{own}_{turn}".lower()
        load = medallion.WAYS[way](spark, job, schema, gold=False)
        load(medallion.read(spark, folder, "first"), False)
        lengthen(folder / "warehouse" / f"{schema}.db" / "s0", commits, own and way == "ours")
        seconds.append(timed(load, medallion.read(spark, folder, "first", "new"), True))
    return [Cost.of(seconds)]


def typed(way, engine, job, folder, repeats, commits, own):
    """Parquet to Delta past a watermark, on Polars."""
    from etlantic import Extract, IncrementalStrategy, Load, Pipeline, Profile, RunRequest

    class Copy(Pipeline):
        raw = Extract(
            asset="raw", incremental=IncrementalStrategy.watermark("id", target_field="id")
        )
        out = Load(input=raw.result, asset="out")

    def load(part, table):
        assets = {"raw": str(folder / f"{part}.parquet"), "out": f"delta://{table}"}
        request = RunRequest(intent="incremental")
        Copy.run(Profile(engine=engine, assets=assets), request).raise_for_errors()

    seconds = []
    for turn in range(1 + repeats):
        load("first", table := folder / f"typed_{commits}_{own}_{turn}")
        lengthen(table, commits, own)
        seconds.append(timed(load, "new", table))
    return [Cost.of(seconds)]
