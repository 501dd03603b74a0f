"""Features of the typed API on Polars, each beside Polars or delta-rs doing the same by hand.

    python -m benchmarks.features [--rows 3000000] [--only csv merge ...]

Nine rows in ten of the input have one key, and three in ten break the rule `c0 >= 0`. By hand, a
gate is a query that counts the rows and the failures, then a filter.
"""

from functools import partial

import polars as pl

from benchmarks.harness import apart, heading, measure, parser, require_equal, row
from benchmarks.job import Job, digest, inputs

SCHEMA = {name: "string" if name == "note" else "bigint" for name in Job().names}
VALID = pl.col("c0") >= 0


def run(source, target, step=None, write=None, **gate):
    import etlantic as e
    from etlantic.sdk import expr

    gate.setdefault("rules", (e.Rule("c0 >= 0", expr.col("c0") >= 0),))
    nodes = [e.Source(name="read", asset="in", schema=SCHEMA)]
    if step:
        nodes.append(e.Step(name="step", inputs={"rows": nodes[-1].result}, **step))
    drop = e.QualityAction.drop()
    nodes.append(e.QualityGate(name="gate", input=nodes[-1].result, on_failure=drop, **gate))
    nodes.append(e.Sink(name="write", input=nodes[-1].result, asset="out", write=write))
    profile = e.Profile(engine="polars", assets={"in": str(source), "out": str(target)})
    e.Pipeline.from_graph(e.Graph("feature", nodes)).run(profile).raise_for_errors()


def gated(rows, valid=VALID):
    rows.select(pl.len(), valid.sum()).collect()
    return rows.filter(valid)


def portable(function):
    from etlantic.transform.definition import Portable

    return {"portable": Portable(function, function.__name__, {"rows": None})}


def reading(suffix, scan, folder, target, ours):
    source = folder / f"first.{suffix}"
    return run(source, target) if ours else gated(scan(source)).sink_parquet(target)


def from_delta(folder, target, ours):
    if ours:
        return run(f"delta://{folder}/first", target)
    return gated(pl.scan_delta(folder / "first")).sink_parquet(target)


def to_csv(folder, target, ours):
    source, target = folder / "first.parquet", target.with_suffix(".csv")
    return run(source, target) if ours else gated(pl.scan_parquet(source)).sink_csv(target)


def to_delta(folder, target, ours):
    from deltalake import write_deltalake

    if ours:
        return run(folder / "first.parquet", f"delta://{target.with_suffix('')}")
    rows = gated(pl.scan_parquet(folder / "first.parquet")).collect_batches()
    return write_deltalake(target.with_suffix(""), rows, mode="overwrite")


def merge(folder, target, ours):
    """The cold call makes the table, and the others update every row. No key may repeat."""
    from deltalake import DeltaTable

    table = target.with_suffix("")
    if ours:
        from etlantic import WriteIntent

        return run(
            folder / "first.parquet", f"delta://{table}", write=WriteIntent.merge(keys=["id"])
        )
    rows = gated(pl.scan_parquet(folder / "first.parquet")).collect()
    assert rows["id"].is_unique().all()
    if not table.exists():
        return rows.write_delta(table)
    merger = DeltaTable(table).merge(rows, "s.id = t.id", source_alias="s", target_alias="t")
    return merger.when_matched_update_all().when_not_matched_insert_all().execute()


def quarantine(folder, target, ours):
    source, rejected = folder / "first.parquet", target.with_name("rejected.parquet")
    rejected.unlink(missing_ok=True)
    if ours:
        return run(source, target, invalid_output=str(rejected))
    rows = pl.scan_parquet(source)
    gated(rows).sink_parquet(target)
    return rows.filter(~VALID).with_columns(_failed_rules=pl.lit("c0 >= 0")).sink_parquet(rejected)


def unique(folder, target, ours):
    if ours:
        from etlantic import Rule
        from etlantic.sdk import expr

        return run(
            folder / "first.parquet", target, rules=(Rule("id", expr.group_size(["id"]).equals(1)),)
        )
    rows = pl.scan_parquet(folder / "first.parquet")
    return gated(rows, pl.col("id").is_unique()).sink_parquet(target)


def with_totals(rows):
    from etlantic.transform import functions as F

    return rows.join(rows.groupBy("key").agg(F.sum("c1").alias("total")), "key")


def join(folder, target, ours):
    if ours:
        return run(folder / "first.parquet", target, portable(with_totals))
    rows = pl.scan_parquet(folder / "first.parquet")
    joined = rows.join(rows.group_by("key").agg(total=pl.sum("c1")), on="key")
    return gated(joined.select("key", pl.exclude("key")).collect().lazy()).sink_parquet(target)


def numbered(rows):
    from etlantic.transform import Window
    from etlantic.transform import functions as F

    return rows.withColumn("place", F.row_number().over(Window.partitionBy("key").orderBy("id")))


def window(folder, target, ours):
    if ours:
        return run(folder / "first.parquet", target, portable(numbered))
    place = pl.int_range(1, pl.len() + 1).over("key", order_by="id")
    rows = pl.scan_parquet(folder / "first.parquet").with_columns(place=place)
    return gated(rows.collect().lazy()).sink_parquet(target)


def shifted(rows):
    return rows.assign(c1=rows["c1"] + 1)


def hand_over(folder, target, ours):
    if ours:
        step = {"implementations": {"pandas": shifted}, "engine": "pandas"}
        return run(folder / "first.parquet", target, step)
    rows = pl.read_parquet(folder / "first.parquet").to_pandas(use_pyarrow_extension_array=True)
    valid = (rows := shifted(rows))["c0"] >= 0
    valid.sum()
    return rows[valid].to_parquet(target, index=False)


FEATURES = {
    "from_csv": partial(reading, "csv", pl.scan_csv),
    "from_jsonl": partial(reading, "jsonl", pl.scan_ndjson),
    **{
        each.__name__: each
        for each in (
            from_delta,
            to_csv,
            to_delta,
            merge,
            quarantine,
            unique,
            join,
            window,
            hand_over,
        )
    },
}


def cost(name, folder, ours, repeats):
    target = folder / f"{name}_{ours}.parquet"
    return measure(partial(FEATURES[name], folder, target, ours), repeats)


def main():
    options = parser(__doc__, repeats=2)
    options.add_argument("--rows", type=int, default=3_000_000)
    options.add_argument("--only", nargs="+", choices=FEATURES, default=list(FEATURES))
    given = options.parse_args()
    heading("Feature", "Ours", "By hand", "Ratio", "Cold ratio")
    with inputs(Job(rows=given.rows, skew=0.9, rejects=0.3)) as folder:
        rows = pl.scan_parquet(folder / "first.parquet")
        rows.sink_csv(folder / "first.csv")
        rows.sink_ndjson(folder / "first.jsonl")
        rows.collect().write_delta(folder / "first")
        for name in given.only:
            ours, hand = (apart(cost, name, folder, side, given.repeats) for side in (True, False))
            require_equal(f"The rows of {name}", *map(digest, folder.glob(f"{name}_[TF]*")))
            row(name, ours, hand, ours.warm / hand.warm, ours.cold / hand.cold)


if __name__ == "__main__":
    main()
