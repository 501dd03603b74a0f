"""Units that overlap may read one Polars frame."""

import subprocess
import sys

SCRIPT = """
import sys
from threading import Thread

import polars as pl
import pyarrow as pa

from etlantic.backends.polars import PolarsEngine

sys.setswitchinterval(1e-5)
engine, rows = PolarsEngine(), pa.table({"id": [1]})


def inspect(frame):
    for _ in range(3):
        engine.schema(frame)
        engine.lend(frame).collect_schema()


def build_on(frame):
    for _ in range(10):
        frame.filter(pl.col("id") > 0)


for _ in range(300):
    shared = engine.scan(lambda columns: rows.to_reader(), {"id": "bigint"})
    threads = [Thread(target=use, args=[shared]) for use in (inspect, build_on)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
"""


def test_sharing_a_python_scan_does_not_deadlock():
    """In a process of its own, since a deadlock would hold the GIL for good."""
    done = subprocess.run([sys.executable, "-c", SCRIPT], timeout=300, capture_output=True)
    assert (done.returncode, b"Traceback" in done.stderr) == (0, False), done.stderr
