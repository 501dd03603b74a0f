"""An incremental run of the job on a table with a long history."""

import json
import time
from functools import partial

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


def costs(way, engine, job, folder, repeats, usual):
    """By whether the history is ours, and by its length. The cases take turns."""
    start = facade if engine in ("embedded", "spark") else typed
    seconds = {(own, commits): [] for own in (True, False) for commits in (usual, 10 * usual)}
    for turn in range(1 + repeats):
        for (own, commits), found in seconds.items():
            table, load = start(way, engine, job, folder, f"t{turn}_{commits}_{int(own)}")
            lengthen(table, commits, repeat_record=own and way == "ours")
            found.append(timed(load))
    return {case: Cost.of(found) for case, found in seconds.items()}


def facade(way, engine, job, folder, name):
    """Make the first load. Gives the table, and the next load."""
    spark = medallion.session(engine, folder)
    load = medallion.WAYS[way](spark, job, name, gold=False)
    load(medallion.read(spark, folder, "first"), False)
    both = medallion.read(spark, folder, "first", "new")
    return folder / "warehouse" / f"{name}.db" / "s0", partial(load, both, True)


def typed(way, engine, job, folder, name):
    """The same, for a copy from Parquet to Delta past a watermark."""
    from etlantic import Extract, IncrementalStrategy, Load, Pipeline, Profile

    if way != "ours":
        raise SystemExit("Only the facade's history has a hand-written side.")

    class Copy(Pipeline):
        raw = Extract(
            asset="raw", incremental=IncrementalStrategy.watermark("id", target_field="id")
        )
        out = Load(input=raw.result, asset="out")

    def load(part):
        assets = {"raw": str(folder / f"{part}.parquet"), "out": f"delta://{folder / name}"}
        Copy.run(Profile(engine=engine, assets=assets)).raise_for_errors()

    load("first")
    return folder / name, partial(load, "new")
