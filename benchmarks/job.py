"""One job that can take any shape, and its input."""

from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.harness import scratch

BAD = -1_000_000
NEW_SHARE = 0.05


@dataclass(frozen=True)
class Job:
    """Each step adds one to `c1`. Rows that break a rule are counted and dropped."""

    rows: int = 1_000
    columns: int = 8
    rules: int = 5
    steps: int = 1
    text: int = 16
    """Characters in the column `note`."""
    skew: float = 0.0
    """The share of rows that have the same `key`."""
    rejects: float = 0.0

    @property
    def numbers(self):
        return [f"c{at}" for at in range(self.columns - 3)]

    @property
    def names(self):
        return ["id", "key", "note", *self.numbers]

    @property
    def bounds(self):
        """Each rule, as a column and the least value that it may have."""
        numbers = self.numbers
        return [(numbers[at % len(numbers)], -(at // len(numbers))) for at in range(self.rules)]


def write_input(job, folder):
    """`first.parquet` has the job's rows, and `new.parquet` those that arrive later."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    random = np.random.default_rng(0)

    def part(start, stop):
        size = stop - start
        letters = random.integers(97, 123, size * job.text, dtype=np.uint8)
        ends = np.arange(size + 1, dtype=np.int32) * job.text
        values = {
            "id": np.arange(start, stop),
            "key": np.where(random.random(size) < job.skew, 0, random.integers(0, 10_000, size)),
            "note": pa.StringArray.from_buffers(size, pa.py_buffer(ends), pa.py_buffer(letters)),
            **{name: random.integers(0, 1_000, size) for name in job.numbers},
        }
        values["c0"][random.random(size) < job.rejects] = BAD
        return pa.table(values)

    group = min(250_000, 2**26 // (job.text + 8 * job.columns))
    spans = {"first": (0, job.rows), "new": (job.rows, job.rows + 1 + int(job.rows * NEW_SHARE))}
    for name, (start, stop) in spans.items():
        with pq.ParquetWriter(folder / f"{name}.parquet", part(0, 1).schema) as writer:
            for at in range(start, stop, group):
                writer.write_table(part(at, min(at + group, stop)))


def digest(path):
    """The columns of a file, a folder of Parquet files or a Delta table, and each number's sum."""
    import pyarrow.compute as pc
    import pyarrow.dataset as ds
    from deltalake import DeltaTable

    files = DeltaTable(path).file_uris() if (path / "_delta_log").exists() else path
    data = ds.dataset(files, format="csv" if path.suffix == ".csv" else "parquet")
    sums = dict.fromkeys((name for name in data.schema.names if name != "note"), 0)
    for batch in data.to_batches(list(sums)):
        for name in sums:
            sums[name] += pc.sum(batch[name], min_count=0).as_py()
    return data.schema.names, data.count_rows(), sums


@contextmanager
def inputs(job):
    """A scratch folder that holds the job's input."""
    with scratch() as folder:
        write_input(job, folder)
        yield folder
