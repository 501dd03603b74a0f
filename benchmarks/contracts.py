"""The job as a typed pipeline of portable steps, from Parquet to Parquet, on any engine.

Every column must be present in the input and after each step, and the last step's rows must also
meet the job's rules. By hand, each of those checks is one query that counts the invalid rows and
each rule's failures; a chain is cached after every fourth step; and the file is written aside and
renamed. `unchecked` only filters and writes.
"""

import operator
import shutil
from functools import partial, reduce

from benchmarks.harness import measure
from benchmarks.medallion import conjunction, session


def pipeline(job):
    from pydantic import create_model

    import etlantic as e
    from etlantic.sdk import expr

    fields = {name: (str if name == "note" else int, ...) for name in job.names}
    contract = create_model("Row", __base__=e.Data, **fields)
    ports = {"rows": e.Input[contract], "result": e.Output[contract]}
    shift = type("Shift", (e.Transformation,), {"__annotations__": ports})
    shift.portable(add_one)
    rules = tuple(e.Rule(f"{name} >= {low}", expr.col(name) >= low) for name, low in job.bounds)
    gate = e.QualityGate(contract=contract, rules=rules, on_failure=e.QualityAction.drop())
    members = {"raw": (last := e.Extract[contract](asset="raw"))}
    for at in range(1, job.steps + 1):
        quality = {"quality": gate} if at == job.steps else {}
        members[f"s{at}"] = last = shift.step(rows=last.result, **quality)
    return type("Chain", (e.Pipeline,), members | {"out": e.Load(input=last.result, asset="out")})


def add_one(rows):
    from etlantic.transform import functions as F

    return rows.withColumn("c1", F.col("c1") + 1)


def ours(engine, job, source, target, spark):
    from etlantic import Profile

    options = {"session": spark} if spark else {}
    assets = {"raw": str(source), "out": str(target)}
    profile = Profile(engine=engine, engine_options=options, assets=assets)
    pipeline(job).run(profile).raise_for_errors()


class Polars:
    """A rule is a column and its least value, or None if it need only be present."""

    def __init__(self, _):
        import polars

        self.pl = polars

    def read(self, path):
        return self.pl.scan_parquet(path)

    def step(self, rows):
        return rows.with_columns(self.pl.col("c1") + 1)

    def count(self, rows, rules):
        tests = self._tests(rules)
        counts = [test.sum().alias(str(at)) for at, test in enumerate(tests)]
        valid = self.pl.all_horizontal(tests).sum().alias("valid")
        return rows.select(self.pl.len(), valid, *counts).collect().row(0)

    def hold(self, rows):
        return rows.collect().lazy()

    def write(self, rows, rules, path):
        rows.filter(self._tests(rules)).sink_parquet(path)

    def _tests(self, rules):
        col = self.pl.col
        return [col(name).is_not_null() if low is None else col(name) >= low for name, low in rules]


class Pandas:
    def __init__(self, _):
        import pandas

        self.read = partial(pandas.read_parquet, dtype_backend="pyarrow")

    def step(self, rows):
        return rows.assign(c1=rows["c1"] + 1)

    def count(self, rows, rules):
        tests = self._tests(rows, rules)
        return len(rows), reduce(operator.and_, tests).sum(), *(test.sum() for test in tests)

    def hold(self, rows):
        return rows

    def write(self, rows, rules, path):
        rows[reduce(operator.and_, self._tests(rows, rules))].to_parquet(path, index=False)

    def _tests(self, rows, rules):
        return [rows[name].notna() if low is None else rows[name] >= low for name, low in rules]


def _sql_tests(rules):
    return [f"{name} IS NOT NULL" if low is None else f"{name} >= {low}" for name, low in rules]


def _sql_counts(rules):
    tests = _sql_tests(rules)
    counts = (f"count_if({test}) AS n{at}" for at, test in enumerate([conjunction(tests), *tests]))
    return ["count(*)", *counts]


class Duck:
    def __init__(self, _):
        import duckdb

        self.connection, self.held = duckdb.connect(), 0

    def read(self, path):
        return self.connection.read_parquet(str(path))

    def step(self, rows):
        return rows.project("* REPLACE (c1 + 1 AS c1)")

    def count(self, rows, rules):
        return rows.aggregate(", ".join(_sql_counts(rules))).fetchall()[0]

    def hold(self, rows):
        self.held += 1
        rows.create(f"held_{self.held}")
        return self.connection.table(f"held_{self.held}")

    def write(self, rows, rules, path):
        rows.filter(conjunction(_sql_tests(rules))).write_parquet(str(path))


class Spark:
    """It writes a folder of parts, as Spark does."""

    def __init__(self, spark):
        self.spark = spark

    def read(self, path):
        return self.spark.read.parquet(str(path))

    def step(self, rows):
        return rows.withColumn("c1", rows["c1"] + 1)

    def count(self, rows, rules):
        return rows.selectExpr(*_sql_counts(rules)).collect()[0]

    def hold(self, rows):
        return rows.localCheckpoint()

    def write(self, rows, rules, path):
        rows.where(conjunction(_sql_tests(rules))).write.parquet(str(path))


ENGINES = {"polars": Polars, "pandas": Pandas, "sql": Duck, "pyspark": Spark}


def by_hand(engine, job, source, target, spark, checks=True):
    tool, present = ENGINES[engine](spark), [(name, None) for name in job.names]
    rows = tool.read(source)
    for at in range(job.steps):
        rows = tool.hold(rows) if at and at % 4 == 0 else rows
        if checks:
            total, valid, *_ = tool.count(rows, present)
            assert total == valid
        rows = tool.step(rows)
    if checks:
        tool.count(rows, present + job.bounds)
    draft = target.with_name("draft.parquet")
    tool.write(rows, present * checks + job.bounds, draft)
    _remove(target)
    draft.rename(target)


WAYS = {"ours": ours, "by_hand": by_hand, "unchecked": partial(by_hand, checks=False)}


def costs(way, engine, job, folder, repeats):
    spark = session("embedded", folder) if engine == "pyspark" else None
    (target,) = outputs(way, folder)
    work = partial(WAYS[way], engine, job, folder / "first.parquet", target, spark)
    return [measure(work, repeats)]


def outputs(way, folder):
    return [folder / f"{way}.parquet"]


def clear(folder):
    for way in WAYS:
        _remove(*outputs(way, folder))


def _remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
