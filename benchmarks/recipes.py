"""Time the copy recipes beside the bare drivers and dlt, each in a process of its own.

    python -m benchmarks.recipes --rows 1000000 [--dlt-python path/to/python]

That Python needs dlt[deltalake,postgres,sql_database,parquet], connectorx, psycopg and ADBC.
Each process first copies ten rows, untimed, to load its libraries. Rows are counted afterwards.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

TABLE = """
CREATE TABLE orders AS SELECT n::bigint AS id, (n % 99991)::int AS customer,
    n * 0.37::float8 AS amount, 'region-' || n % 17 AS region, n % 3 = 0 AS paid,
    timestamptz '2024-01-01' + n * interval '1 second' AS updated_at
FROM generate_series(1, {rows}) AS n;
CREATE TABLE few AS SELECT * FROM orders LIMIT 10;
VACUUM (FREEZE, ANALYZE) orders"""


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


def peak_megabytes():
    """getrusage() would count the parent's memory too."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def child(name, direction, url, folder, target):
    CONTENDERS[name](direction, url, "few", f"{folder}/few", f"{target}_warm_up")()
    copy = CONTENDERS[name](direction, url, "orders", f"{folder}/orders", target)
    started = time.perf_counter()
    copy()
    seconds = time.perf_counter() - started
    print(json.dumps([seconds, peak_megabytes()]))


def timed(server, python, name, direction, folder, rows):
    from deltalake import DeltaTable

    target = (
        f"t{uuid.uuid4().hex}" if direction == "to_postgres" else f"{folder}/{uuid.uuid4().hex}"
    )
    command = [python, __file__, "--child", name, direction, server.url, folder, target]
    figures = json.loads(subprocess.check_output(command).splitlines()[-1])
    if direction == "to_delta":
        copied = DeltaTable(f"{target}/copy/orders" if name == "dlt" else target).count()
    else:
        table = f"copy.{target}" if name == "dlt" else target
        copied = int(
            server.sql(f"SELECT count(*) FROM {table}; DROP TABLE {table}; CHECKPOINT")[0][0]
        )
    if copied != rows:
        raise SystemExit(f"{name} copied {copied} of {rows} rows")
    return figures


def main():
    from tests.support.postgres import postgres_server

    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--dlt-python")
    options = parser.parse_args()
    pythons = {"ours": sys.executable, "bare": sys.executable}
    pythons |= {"dlt": options.dlt_python} if options.dlt_python else {}
    with postgres_server(durable=True) as server, tempfile.TemporaryDirectory() as folder:
        server.sql(TABLE.format(rows=options.rows))
        for table in ("few", "orders"):
            bare("to_delta", server.url, table, None, f"{folder}/{table}")()
        for direction in ("to_delta", "to_postgres"):
            runs = {name: [] for name in pythons}
            for _ in range(options.repeats):
                for name, python in pythons.items():
                    runs[name].append(timed(server, python, name, direction, folder, options.rows))
            for name, figures in runs.items():
                seconds, megabytes = map(statistics.median, zip(*figures, strict=True))
                print(f"{direction:12}{name:5}{seconds:7.2f} s {megabytes:6.0f} MB", flush=True)


if __name__ == "__main__":
    child(*sys.argv[2:]) if sys.argv[1:2] == ["--child"] else main()
