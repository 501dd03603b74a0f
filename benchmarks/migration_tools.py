"""Time `scan` on 1,000 notebooks, and the row comparison beside `exceptAll`.

python -m benchmarks.migration_tools scan
python -m benchmarks.migration_tools rows [--engine spark] [--rows 5000000]
"""

import argparse
import shutil
import tracemalloc
from pathlib import Path

from benchmarks.harness import scratch, timed
from migration import compare_rows, scan
from migration.sessions import ENGINES, start_session

NOTEBOOK = Path(__file__).parents[1] / "examples" / "migration" / "notebooks" / "orders.py"
COLUMNS = (
    "id",
    "concat('customer-', id % 100000) AS customer",
    "IF(id % 50 = 0, NULL, id % 997 / 7D) AS amount",
    "timestamp_seconds(1700000000 + id) AS at",
    "id % 3 = 0 AS paid",
)


def scan_notebooks(folder, count=1000):
    """Each notebook reads the table of the one before."""
    source = NOTEBOOK.read_text(encoding="utf-8")
    for number in range(count):
        text = source.replace('"shop"', f'"s{number}"')
        text = text.replace("landing.orders", f"s{number - 1}.clean_orders")
        (folder / f"notebook_{number}.py").write_text(text, encoding="utf-8")
    found, seconds = scan(folder), timed(scan, folder)
    assert (len(found.order), len(found.feeds), found.passed) == (count, count - 1, True)
    print(f"scan of {count:,} notebooks: {seconds:.2f} s")


def equal_tables(spark, folder, rows):
    spark.range(rows).selectExpr(*COLUMNS).write.format("delta").save(str(folder / f"a{rows}"))
    shutil.copytree(folder / f"a{rows}", folder / f"b{rows}")
    return [spark.read.format("delta").load(str(folder / f"{side}{rows}")) for side in "ab"]


def except_both_ways(old, new):
    assert old.exceptAll(new).count() + new.exceptAll(old).count() == 0


def compare(spark, folder, rows):
    for size in (rows // 50, rows):  # The small pair also warms both methods up.
        old, new = equal_tables(spark, folder, size)
        ours, theirs = timed(compare_rows, old, new), timed(except_both_ways, old, new)
        tracemalloc.start()
        found = compare_rows(old, new)
        assert (found.equal, found.old_rows) == (True, size)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"{size:>9,} rows: compare_rows {ours:.2f} s, exceptAll both ways {theirs:.2f} s, "
            f"ratio {ours / theirs:.2f}, peak Python memory {peak / 1024:.0f} KB"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["scan", "rows"])
    parser.add_argument("--engine", choices=list(ENGINES), default="embedded")
    parser.add_argument("--rows", type=int, default=5_000_000)
    options = parser.parse_args()
    with scratch() as folder:
        if options.what == "scan":
            scan_notebooks(folder)
        else:
            session = start_session(options.engine, folder / "warehouse")
            compare(session, folder, options.rows)
            session.stop()
