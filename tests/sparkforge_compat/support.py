"""A small pipeline, and ways to look at its tables, that the facade's tests share."""

from datetime import datetime

from pipeline_builder import PipelineBuilder

EVENTS = "id int, ts timestamp"
NO_THRESHOLDS = {"min_bronze_rate": 0, "min_silver_rate": 0, "min_gold_rate": 0}


def at(hour, day=1, year=2024):
    return None if hour is None else datetime(year, 1, day, hour)


def frame(spark, rows, columns="id int"):
    """Rows of one column may be given as bare values. Needs no Python worker on the JVM."""
    from pyspark.sql import functions as F

    fields = [column.strip().split(" ", 1) for column in columns.split(", ")]
    structs = [
        F.struct(*(F.lit(v).cast(t).alias(n) for v, (n, t) in zip(row, fields, strict=True)))
        for row in (row if isinstance(row, tuple) else (row,) for row in rows)
    ]
    if not structs:
        return spark.range(0).select(*(F.lit(None).cast(t).alias(n) for n, t in fields))
    return spark.range(0, 1, 1, 1).select(F.explode(F.array(*structs)).alias("r")).select("r.*")


def events(spark, *rows):
    """From (id, hour) pairs."""
    return {"raw": frame(spark, [(id_, at(hour)) for id_, hour in rows], EVENTS)}


def same(spark, bronze, prior_silvers):
    return bronze


def total(spark, silvers):
    return next(iter(silvers.values())).selectExpr("count(*) AS n")


def builder_for(spark, schema, **settings):
    return PipelineBuilder(spark=spark, schema=schema, **{"verbose": False} | settings)


def silver_only(spark, schema, *, bronze=None, builder=None, incremental_col="ts", **silver):
    """Bronze `raw` and silver `clean`, with a watermark on `ts`. Gives the builder."""
    silver = {
        "name": "clean",
        "transform": same,
        "rules": {"id": ["not_null"], "ts": []},
        "table_name": "clean",
        "watermark_col": "ts",
    } | silver
    return (
        builder_for(spark, schema, **builder or {})
        .with_bronze_rules(name="raw", rules=bronze or {"id": []}, incremental_col=incremental_col)
        .add_silver_transform(**silver)
    )


def with_gold(builder, **gold):
    """Adds gold `totals`, and gives the pipeline."""
    gold = {"name": "totals", "transform": total, "rules": {"n": []}, "table_name": "totals"} | gold
    return builder.add_gold_transform(**gold).to_pipeline()


def ok(report):
    assert report.success, report.errors
    return report


def rows(spark, table, *columns):
    """Sorted, with nulls last."""
    found = spark.table(table).select(*columns or "*").collect()
    return sorted(map(tuple, found), key=lambda row: [(value is None, value) for value in row])


def ids(spark, table):
    return [id_ for (id_,) in rows(spark, table, "id")]


def codes(messages):
    return sorted({message.partition("[")[2].partition("]")[0] for message in messages})


class Table:
    """A Delta table as another tool sees it: through delta-rs, or through Spark on the JVM."""

    def __init__(self, spark, warehouse, name):
        schema, table = name.split(".")
        self.spark, self.name = spark, name
        self.folder = warehouse / f"{schema}.db" / table
        self.embedded = "delta_catalog" in vars(spark)

    @property
    def delta(self):
        from deltalake import DeltaTable

        return DeltaTable(self.folder)

    @property
    def version(self):
        return self.delta.version()

    def create(self, data, partition_by=(), properties=None, comment=None, column_comments=None):
        self.spark.sql(f"CREATE SCHEMA IF NOT EXISTS {self.name.split('.')[0]}")
        notes = column_comments or {}
        if self.embedded:
            from deltalake import write_deltalake

            options = {"configuration": properties, "description": comment}
            write_deltalake(self.folder, _arrow(data), partition_by=list(partition_by), **options)
            for column, note in notes.items():
                self.delta.alter.set_column_metadata(column, {"comment": note})
            return
        for column, note in notes.items():
            data = data.withMetadata(column, {"comment": note})
        writer = data.writeTo(self.name).using("delta")
        for key, value in ((properties or {}) | ({"comment": comment} if comment else {})).items():
            writer = writer.tableProperty(key, value)
        (writer.partitionedBy(*partition_by) if partition_by else writer).create()

    def append(self, data):
        if self.embedded:
            from deltalake import write_deltalake

            write_deltalake(self.folder, _arrow(data), mode="append")
        else:
            data.write.format("delta").mode("append").saveAsTable(self.name)

    def delete(self, condition):
        if self.embedded:
            self.delta.delete(condition)
        else:
            self.spark.sql(f"DELETE FROM {self.name} WHERE {condition}")

    def restore(self, version):
        if self.embedded:
            self.delta.restore(version)
        else:
            self.spark.sql(f"RESTORE TABLE {self.name} TO VERSION AS OF {version}")

    def compact(self):
        if self.embedded:
            self.delta.optimize.compact()
        else:
            self.spark.sql(f"OPTIMIZE {self.name}")

    def constrain(self, name, condition):
        if self.embedded:
            self.delta.alter.add_constraint({name: condition})
        else:
            self.spark.sql(f"ALTER TABLE {self.name} ADD CONSTRAINT {name} CHECK ({condition})")


def _arrow(data):
    import pyarrow as pa

    table = data.toArrow()
    return table.cast(pa.schema([field.with_nullable(True) for field in table.schema]))
