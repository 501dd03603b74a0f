"""A portable step with contract checks on, file to file, beside the same work written by hand.

    python benchmarks/portable.py --engine polars --rows 2000000

Each side runs in a process of its own, so that its peak memory is its own. The hand-written side
checks nothing. `pyspark` is the embedded session.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from etlantic import (
    Data,
    Extract,
    Input,
    Load,
    Output,
    Parameter,
    Pipeline,
    Profile,
    Transformation,
)
from etlantic.transform import functions as F


class RawCustomer(Data):
    customer_id: int
    first_name: str
    last_name: str
    age: int
    spend: float


class Customer(Data):
    customer_id: int
    full_name: str
    gross: float


class Normalize(Transformation):
    customers: Input[RawCustomer]
    minimum_age: Parameter[int] = 18
    result: Output[Customer]


@Normalize.portable
def normalize(customers, minimum_age):
    return customers.filter(F.col("age") >= minimum_age).select(
        "customer_id",
        F.concat_ws(" ", "first_name", "last_name").alias("full_name"),
        (F.col("spend") * 1.2).alias("gross"),
    )


class Customers(Pipeline):
    raw: Extract[RawCustomer] = Extract(asset="raw")
    normalized = Normalize.step(customers=raw.result)
    published = Load(input=normalized.result, asset="out")


def polars_by_hand(source, target, _):
    import polars as pl

    pl.scan_parquet(source).filter(pl.col("age") >= 18).select(
        "customer_id",
        full_name=pl.concat_str("first_name", "last_name", separator=" "),
        gross=pl.col("spend") * 1.2,
    ).sink_parquet(target)


def pandas_by_hand(source, target, _):
    import pandas as pd

    rows = pd.read_parquet(source, dtype_backend="pyarrow")
    rows = rows[rows["age"] >= 18]
    rows = rows.assign(full_name=rows.first_name + " " + rows.last_name, gross=rows.spend * 1.2)
    rows[["customer_id", "full_name", "gross"]].to_parquet(target, index=False)


def sql_by_hand(source, target, _):
    import duckdb

    query = """SELECT customer_id, concat_ws(' ', first_name, last_name) AS full_name,
        spend * 1.2 AS gross FROM read_parquet($1) WHERE age >= 18"""
    with duckdb.connect() as connection:
        connection.execute(f"COPY ({query}) TO $2 (FORMAT parquet)", [source, target])


def pyspark_by_hand(source, target, spark):
    from pyspark.sql import functions as S

    spark.read.parquet(source).filter(S.col("age") >= 18).select(
        "customer_id",
        S.concat_ws(" ", "first_name", "last_name").alias("full_name"),
        (S.col("spend") * 1.2).alias("gross"),
    ).write.mode("overwrite").parquet(target)


def measure(side, engine, source, folder, repeats):
    spark = None
    if engine == "pyspark":
        import sparkforge_compat

        spark = sparkforge_compat.embedded_session(f"{folder}/warehouse")
    target = f"{folder}/{side}.parquet"
    options = {"session": spark} if spark else {}
    profile = Profile(engine=engine, engine_options=options, assets={"raw": source, "out": target})
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        if side == "portable":
            Customers.run(profile=profile).raise_for_errors()
        else:
            globals()[f"{engine}_by_hand"](source, target, spark)
        seconds.append(time.perf_counter() - started)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"ms": min(seconds) * 1000, "mb": megabytes}))


def generate(path, rows):
    import duckdb

    query = """SELECT i AS customer_id, 'first' || hash(i) % 5000 AS first_name,
        'last' || hash(i + 1) % 20000 AS last_name, (hash(i + 2) % 90)::BIGINT AS age,
        hash(i + 3) % 100000 / 100 AS spend FROM range($1) t(i)"""
    duckdb.execute(f"COPY ({query}) TO $2 (FORMAT parquet)", [rows, path])


def digest(path):
    import duckdb

    files = f"{path}/*.parquet" if Path(path).is_dir() else path
    query = "SELECT count(*), sum(hash(customer_id, full_name, gross)) FROM read_parquet($1)"
    return duckdb.execute(query, [files]).fetchone()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", choices=["polars", "pandas", "sql", "pyspark"], required=True)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the best one counts")
    parser.add_argument("--side", nargs=2, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.side:
        side, folder = given.side
        if side == "generate":
            return generate(f"{folder}/in.parquet", given.rows)
        return measure(side, given.engine, f"{folder}/in.parquet", folder, given.repeats)
    with tempfile.TemporaryDirectory() as folder:
        outputs = [
            subprocess.check_output([sys.executable, *sys.argv, "--side", side, folder], text=True)
            for side in ("generate", "hand", "portable")
        ]
        hand, ours = (json.loads(output.splitlines()[-1]) for output in outputs[1:])
        if digest(f"{folder}/hand.parquet") != digest(f"{folder}/portable.parquet"):
            raise SystemExit("The two sides wrote different rows.")
    return print(
        f"{given.engine}, {given.rows:,} rows: "
        f"{ours['ms']:.1f} ms against {hand['ms']:.1f} by hand ({ours['ms'] / hand['ms']:.2f}x); "
        f"{ours['mb']:.0f} MB against {hand['mb']:.0f} ({ours['mb'] / hand['mb']:.2f}x)"
    )


if __name__ == "__main__":
    main()
