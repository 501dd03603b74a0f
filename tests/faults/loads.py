"""The pipelines that faults are aimed at. Each lives in a folder, and goes through `STEPS`.

`feed` and `tables` are called by the test, and use none of our code. `session` and `run` are called
in a worker.
"""

import os
import sys
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from deltalake.exceptions import TableNotFoundError

import delta_plugin
import etlantic as et
from etlantic.sdk import arrow, expr
from tests.support import sessions
from tests.support.postgres import Postgres
from tests.support.serverless import serverless

STEPS = ("initial", "incremental", "refresh", "incremental", "incremental")
ROWS = 3000
"""Added to the source before each step."""


@dataclass(frozen=True)
class Load:
    folder: Path
    standstill = 1
    """The seconds for which a run stands still while its rival works."""

    def __post_init__(self):
        self.temporary.mkdir(parents=True, exist_ok=True)
        self.output.mkdir(parents=True, exist_ok=True)

    @property
    def temporary(self):
        return self.folder / "tmp"

    @property
    def output(self):
        """Holds every table and file that the pipeline writes."""
        return self.folder / "warehouse"

    def session(self):
        return nullcontext()

    def feed(self, step):
        pass

    def leftovers(self):
        """Once no worker is left. The draft of a manifest has no lock, and goes only with age."""
        patterns = (
            "tmp/etlantic*/",
            "**/_staging/*/",
            "**/_etlantic_stage*",
            "**/.*.parquet.etlantic-draft",
        )
        return [path for pattern in patterns for path in self.folder.glob(pattern)]


@dataclass(frozen=True)
class Facade(Load):
    """An appended silver whose rows are staged, its quarantine, a merged silver and a gold."""

    schema: str = "shop"
    names = ("clean", "totals", "clean_quarantine", "latest")

    def session(self):
        return sessions.embedded(self.output)

    def run(self, spark, step):
        pipeline = self.pipeline(spark)
        runs = {"initial": pipeline.run_initial_load, "refresh": pipeline.run_full_refresh}
        raw = spark.range(0, ROWS * (step + 1), 1, 2).selectExpr(
            "id", "id % 100 AS kind", "timestamp_seconds(id div 7) AS ts"
        )
        report = runs.get(STEPS[step], pipeline.run_incremental)({"raw": raw})
        return [str(each) for each in report.result.errors] if report.result else report.errors

    def pipeline(self, spark):
        from pipeline_builder import PipelineBuilder

        builder = PipelineBuilder(spark=spark, schema=self.schema, verbose=False)
        builder.with_bronze_rules(name="raw", rules={"id": []}, incremental_col="ts")
        if "clean" in self.names:
            builder.add_silver_transform(
                name="clean",
                transform=lambda spark, raw, prior: raw.limit(10**6),
                rules={"id": [], "kind": ["kind > 0"], "ts": []},
                table_name="clean",
                watermark_col="ts",
                **({"on_invalid": "quarantine"} if "clean_quarantine" in self.names else {}),
            )
            builder.add_gold_transform(
                name="totals",
                transform=lambda spark, silvers: silvers["clean"].groupBy("kind").count(),
                rules={"kind": ["not_null"], "count": []},
                table_name="totals",
            )
        if "latest" in self.names:
            builder.add_silver_transform(
                name="latest",
                transform=lambda spark, raw, prior: raw.selectExpr("id % 4000 AS id", "ts"),
                rules={"id": [], "ts": []},
                table_name="latest",
                watermark_col="ts",
                merge_keys=["id"],
            )
        return builder.to_pipeline()

    def tables(self):
        return {name: delta_rows(self.output / f"{self.schema}.db" / name) for name in self.names}


@dataclass(frozen=True)
class FacadeOnConnect(Facade):
    """The server outlives its clients, and goes on with the work of one that was killed."""

    address: str = ""
    warehouse: Path = Path()
    names = ("clean", "totals")  # Each write takes the JVM a while.
    standstill = 60

    @property
    def output(self):
        return self.warehouse

    def session(self):
        return serverless(self.address)

    def leftovers(self):
        return list(self.output.glob(f"{self.schema}.db/_etlantic_stage*"))


class MergeOnConnect(FacadeOnConnect):
    """On Spark a merge and its record are two commits."""

    names = ("latest",)


class FacadeOnClassic(Facade):
    """Each worker is a whole driver."""

    names = FacadeOnConnect.names

    @contextmanager
    def session(self):
        from delta_plugin.warehouse import Warehouse

        os.environ["PYSPARK_PYTHON"] = sys.executable
        with sessions.classic(self.output) as spark:
            Warehouse(self.output).attach(spark)
            yield spark


class Typed(Load):
    """On Polars: an append and a merge through delta-rs, a durable result, and a file."""

    def feed(self, step):
        pq.write_table(batch(0, step + 1), self.folder / "raw.parquet")

    def run(self, _, step):
        return [str(each) for each in Readings.run(self.profile(), request_for(step)).errors]

    def profile(self):
        assets = {name: delta_plugin.DeltaTable(self.output / name) for name in ("log", "mirror")}
        assets |= {"raw": self.folder / "raw.parquet", "copy": self.output / "copy.parquet"}
        return et.Profile(engine="polars", assets=assets, artifacts=str(self.output / "artifacts"))

    def tables(self):
        file = self.output / "copy.parquet"
        found = {name: delta_rows(self.output / name) for name in ("log", "mirror")}
        whole = pa.BufferReader(file.read_bytes()) if file.exists() else None
        return found | {"copy": whole and ordered(pq.read_table(whole))}


class Reading(et.Data):
    id: int
    key: int
    note: str


class Keep(et.Transformation):
    rows: et.Input[Reading]
    result: et.Output[Reading]


@Keep.implementation("polars")
def keep(rows):
    return rows


class Readings(et.Pipeline):
    new = et.Extract[Reading](asset="raw", incremental=et.IncrementalStrategy.watermark("id"))
    log = et.Load(input=new.result, asset="log")
    mirror = et.Load(input=new.result, asset="mirror", write=et.WriteIntent.merge(keys=["key"]))
    whole = et.Extract[Reading](asset="raw")
    kept = Keep.step(rows=whole.result)
    copy = et.Load(input=kept.result.persist(et.PersistencePolicy.durable()), asset="copy")


@dataclass(frozen=True)
class Recipe(Load):
    db: Postgres
    url: str | None = None
    """How the pipeline reaches the database, if not directly."""

    def run(self, _, step):
        copy = self.copy(self.url or self.db.url)
        try:
            copy.refresh() if STEPS[step] == "refresh" else copy.run()
        except et.DiagnosticError as error:
            return [str(each) for each in error.diagnostics]
        return []

    def sql(self, statement):
        import psycopg

        with psycopg.connect(self.db.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.description and cursor.fetchall()


class PostgresToDelta(Recipe):
    """Its gate makes it spool the rows."""

    def feed(self, step):
        self.sql(f"""
            CREATE TABLE IF NOT EXISTS readings (id bigserial, note text);
            INSERT INTO readings (note) SELECT md5(n::text) FROM generate_series(1, {ROWS}) n""")

    def copy(self, url, **options):
        from delta_plugin.pipelines import postgres_to_delta

        rule = et.Rule("late", expr.col("id") > 1)
        gate = et.QualityGate(rules=(rule,), on_failure=et.QualityAction.drop())
        options = {"table": "readings", "watermark_column": "id", "quality": gate} | options
        return postgres_to_delta(url, self.output / "lake", **options)

    def tables(self):
        return {"lake": delta_rows(self.output / "lake")}


class DeltaToPostgres(Recipe):
    """One copy appends, so a repeat would show. The other merges, through a staging table."""

    def feed(self, step):
        write_deltalake(self.folder / "lake", batch(step, step + 1), mode="append")

    def run(self, _, step):
        errors = super().run(_, step)
        return errors or Recipe.run(_Mirror(self.folder, self.db, self.url), _, step)

    def copy(self, url, **options):
        from delta_plugin.pipelines import delta_to_postgres

        return delta_to_postgres(self.folder / "lake", url, **{"table": "log"} | options)

    def tables(self):
        return {name: self._digest(name) for name in ("log", "mirror")}

    def leftovers(self):
        known = "'raw', 'log', 'mirror', '_etlantic_commits', '_etlantic_state'"
        tables = f"pg_tables WHERE schemaname = 'public' AND tablename NOT IN ({known})"
        return super().leftovers() + self.sql(f"SELECT tablename FROM {tables}")

    def _digest(self, table):
        if self.sql(f"SELECT to_regclass('{table}')") == [(None,)]:
            return None
        return self.sql(
            f"SELECT count(*), md5(string_agg(t::text, ',' ORDER BY id)) FROM {table} t"
        )


class _Mirror(DeltaToPostgres):
    def copy(self, url):
        return super().copy(url, table="mirror", keys=["key"], order_by="id")


class OnSql(DeltaToPostgres):
    """The SQL engine, within one database. A random step makes it stage its rows in a table."""

    def feed(self, step):
        self.sql(f"""
            CREATE TABLE IF NOT EXISTS raw (id bigint, key bigint, note text);
            INSERT INTO raw SELECT n, n % 4000, 'n' || n
            FROM generate_series({step * ROWS}, {(step + 1) * ROWS - 1}) n""")

    def run(self, _, step):
        from etlantic.backends.sql import SqlStaging, SqlTable

        profile = et.Profile(
            engine="sql",
            engine_options={"connection": self.url or self.db.url},
            assets={name: SqlTable(name) for name in ("raw", "log", "mirror")},
            staging=SqlStaging(),
        )
        return [str(each) for each in Sampled.run(profile, request_for(step)).errors]


@Keep.implementation("sql")
def keep_at_random(rows):
    return rows.sql("SELECT id, key, note FROM self WHERE random() < 2")


class Sampled(et.Pipeline):
    new = et.Extract[Reading](asset="raw", incremental=et.IncrementalStrategy.watermark("id"))
    kept = Keep.step(rows=new.result)
    log = et.Load(input=kept.result, asset="log")
    mirror = et.Load(input=new.result, asset="mirror", write=et.WriteIntent.merge(keys=["key"]))


def request_for(step):
    intents = {"initial": "initialize", "refresh": "refresh"}
    return et.RunRequest(intent=intents.get(STEPS[step], "standard"))


def batch(first, end):
    ids = range(first * ROWS, end * ROWS)
    return pa.table({"id": ids, "key": [n % 4000 for n in ids], "note": [f"n{n}" for n in ids]})


def delta_rows(folder):
    try:
        table = DeltaTable(folder)
    except TableNotFoundError:
        return None
    return ordered(arrow.table(table.scan()))


def ordered(table):
    table = table.select([name for name in table.column_names if name != "_run_id"])
    return table.sort_by(table.column_names[0])
