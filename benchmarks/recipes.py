"""Time the copy recipes beside the bare drivers and dlt, each in a process of its own.

    python -m benchmarks.recipes [--shapes large wide ...] [--dlt-python path/to/python]

That Python needs dlt[deltalake,postgres,sql_database,parquet], connectorx, psycopg and ADBC.
Each process first copies ten rows, to load its libraries. Rows are counted afterwards.
"""

import os
import sys
import uuid

from benchmarks.harness import Cost, apart, duration, heading, parser, row, scratch, timed

TABLE = """
CREATE TABLE orders AS SELECT n::bigint AS id, (n % 99991)::int AS customer,
    n * 0.37::float8 AS amount, 'region-' || n % 17 AS region, n % 3 = 0 AS paid,
    timestamptz '2024-01-01' + n * interval '1 second' AS updated_at {more}
FROM generate_series(1, {rows}) AS n;
CREATE TABLE few AS SELECT * FROM orders LIMIT 10;
VACUUM (FREEZE, ANALYZE) orders"""
SHAPES = {
    "small": (10_000, ""),
    "large": (3_000_000, ""),
    "wide": (200_000, "".join(f", n % {at + 2} AS c{at}" for at in range(200))),
    "strings": (200_000, ", repeat(md5(n::text), 50) AS note"),
}


def ours(direction, url, table, source, target):
    from delta_plugin.pipelines import delta_to_postgres, postgres_to_delta

    if direction == "to_delta":
        return lambda: postgres_to_delta(
            url, target, table=table, watermark_column="updated_at"
        ).run()
    return lambda: delta_to_postgres(source, url, table=target).run()


def bare(direction, url, table, source, target):
    import pyarrow as pa
    from adbc_driver_postgresql import dbapi
    from deltalake import DeltaTable, write_deltalake

    def copy():
        with dbapi.connect(url) as connection, connection.cursor() as cursor:
            if direction == "to_delta":
                cursor.execute(f"SELECT * FROM {table}")
                write_deltalake(target, cursor.fetch_record_batch())
            else:
                cursor.adbc_ingest(
                    target, pa.RecordBatchReader.from_stream(DeltaTable(source).scan())
                )
                connection.commit()

    return copy


def with_dlt(direction, url, table, source, target):
    os.environ["RUNTIME__DLTHUB_TELEMETRY"] = "false"
    import dlt
    import pyarrow as pa
    from deltalake import DeltaTable
    from dlt.sources.sql_database import sql_table

    def copy():
        work = {"pipelines_dir": f"{source}-dlt", "dataset_name": "copy"}
        if direction == "to_delta":
            rows = sql_table(
                url,
                table,
                backend="connectorx",
                incremental=dlt.sources.incremental("updated_at", primary_key=()),
            )
            pipeline = dlt.pipeline(
                uuid.uuid4().hex, destination=dlt.destinations.filesystem(target), **work
            )
            pipeline.run(rows, table_format="delta")
        else:
            batches = pa.RecordBatchReader.from_stream(DeltaTable(source).scan())
            plain = batches.cast(pa.schema(DeltaTable(source).schema().to_arrow()))
            pipeline = dlt.pipeline(
                uuid.uuid4().hex, destination=dlt.destinations.postgres(url), **work
            )
            pipeline.run(iter(plain), table_name=target, loader_file_format="parquet")

    return copy


CONTENDERS = {"ours": ours, "bare": bare, "dlt": with_dlt}


def copy_once(name, direction, url, folder, target):
    """The cold figure is that of ten rows, with the imports."""
    start = CONTENDERS[name]
    cold = timed(lambda: start(direction, url, "few", f"{folder}/few", f"{target}_few")())
    return Cost.of([cold, timed(start(direction, url, "orders", f"{folder}/orders", target))])


def cost(server, python, name, direction, folder, rows):
    from deltalake import DeltaTable

    target = f"t{uuid.uuid4().hex}"
    target = target if direction == "to_postgres" else f"{folder}/{target}"
    found = apart(copy_once, name, direction, server.url, folder, target, python=python)
    if direction == "to_delta":
        copied = DeltaTable(f"{target}/copy/orders" if name == "dlt" else target).count()
    else:
        table = f"copy.{target}" if name == "dlt" else target
        copied = int(
            server.sql(f"SELECT count(*) FROM {table}; DROP TABLE {table}; CHECKPOINT")[0][0]
        )
    if copied != rows:
        raise SystemExit(f"{name} copied {copied} of {rows} rows")
    return found


def compare(server, folder, shape, pythons, repeats, given_rows):
    rows, more = SHAPES[shape]
    rows = given_rows or rows
    server.sql(TABLE.format(rows=rows, more=more))
    for table in ("few", "orders"):
        bare("to_delta", server.url, table, None, f"{folder}/{table}")()
    for direction in ("to_delta", "to_postgres"):
        turns = [
            [
                cost(server, python, name, direction, folder, rows)
                for name, python in pythons.items()
            ]
            for _ in range(repeats)
        ]
        costs = [
            sorted(runs, key=lambda each: each.warm)[repeats // 2]
            for runs in zip(*turns, strict=True)
        ]
        cold = " / ".join(duration(each.cold) for each in costs)
        row(shape, direction, *costs, costs[0].warm / costs[1].warm, cold)


def main():
    from tests.support.postgres import postgres_server

    options = parser(__doc__, repeats=3)
    options.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    options.add_argument("--rows", type=int, help="in place of each shape's own number")
    options.add_argument("--dlt-python")
    given = options.parse_args()
    pythons = {"ours": sys.executable, "bare": sys.executable}
    pythons |= {"dlt": given.dlt_python} if given.dlt_python else {}
    heading("Shape", "Direction", *pythons, "Against bare", "Cold")
    with postgres_server(durable=True) as server:
        for shape in given.shapes:
            with scratch() as folder:
                compare(server.new_database(), folder, shape, pythons, given.repeats, given.rows)


if __name__ == "__main__":
    main()
