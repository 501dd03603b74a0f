"""A user's pipelines, which wrote every generation. Add to them, but change none.

Paths are relative to the generation's folder. On each day the source has three more rows.
"""

import etlantic as et
from delta_plugin import DeltaHistory, DeltaTable
from etlantic.storage import Memory
from etlantic.transform import functions as F

DAYS = 2
"""How many days a generation has been loaded for."""


def ids(days):
    return list(range(3 * days))


def shop(spark, schema, day):
    """Rows tie with the watermark across days, one has none, and one is quarantined."""
    from pipeline_builder import LogWriter, PipelineBuilder

    builder = PipelineBuilder(spark=spark, schema=schema, min_silver_rate=0, verbose=False)
    builder.with_bronze_rules(name="raw", rules={"id": []}, incremental_col="at")
    for name, options in {
        "orders": {"on_invalid": "quarantine"},
        "latest": {"merge_keys": "id"},
    }.items():
        builder.add_silver_transform(
            name=name,
            transform=lambda spark, raw, prior: raw,
            rules={"id": ["positive"], "at": []},
            table_name=name,
            watermark_col="at",
            **options,
        )
    builder.add_gold_transform(
        name="totals",
        transform=lambda spark, silvers: silvers["orders"].selectExpr("count(*) AS orders"),
        rules={"orders": []},
        table_name="totals",
    )
    pipeline = builder.to_pipeline()
    raw = spark.range(len(ids(day))).selectExpr("id", "IF(id = 1, NULL, (id + 1) div 3) AS at")
    report = (pipeline.run_initial_load if day == 1 else pipeline.run_incremental)({"raw": raw})
    LogWriter(spark, schema=schema, table_name="logs").append(report, run_id=f"day {day}")
    return report


class Reading(et.Data):
    id: int
    at: int


class Known(et.Transformation):
    readings: et.Input[Reading]
    result: et.Output[Reading]


@Known.portable
def known(readings):
    return readings.filter(F.col("id") >= 0)


class Readings(et.Pipeline):
    raw = et.Extract[Reading](asset="raw", incremental=et.IncrementalStrategy.watermark("at"))
    checked = Known.step(readings=raw.result)
    saved = et.Load(input=checked.result, asset="saved")


class Plain(et.Pipeline):
    raw = et.Extract[Reading](asset="raw", incremental=et.IncrementalStrategy.watermark("at"))
    saved = et.Load(input=raw.result, asset="saved")


class Snapshot(et.Pipeline):
    raw = et.Extract[Reading](asset="raw")
    checked = Known.step(readings=raw.result)
    saved = et.Load(input=checked.result.persist(et.PersistencePolicy.durable()), asset="saved")


def readings(day):
    return Memory([{"id": n, "at": (n + 1) // 3} for n in ids(day)])


def on_delta(day):
    return et.Profile(
        engine="polars",
        assets={"raw": readings(day), "saved": DeltaTable("readings")},
        history=et.JsonLinesHistory("history.jsonl"),
        consumers=[DeltaHistory("runs")],
    )


def on_sqlite(day):
    from etlantic.backends.sql import SqlTable

    return et.Profile(
        engine="sql",
        engine_options={"connection": "sqlite:///readings.db"},
        assets={"raw": readings(day), "saved": SqlTable("readings")},
    )


def with_artifacts():
    assets = {"raw": "delta://readings", "saved": "snapshot.csv"}
    return et.Profile(name="nightly", engine="polars", assets=assets, artifacts="artifacts")


def add_orders(db, day):
    db.sql(f"""
        CREATE TABLE IF NOT EXISTS orders (id bigint PRIMARY KEY);
        INSERT INTO orders SELECT generate_series(0, {ids(day)[-1]}) ON CONFLICT DO NOTHING""")


def copies(url):
    from delta_plugin.pipelines import delta_to_postgres, postgres_to_delta

    return (
        postgres_to_delta(url, "copied", table="orders", watermark_column="id", lag=0),
        delta_to_postgres("copied", url, table="copied_back"),
    )
