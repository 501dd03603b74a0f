"""One Parquet file from Sail, which would rather write a folder of them."""

from __future__ import annotations

import re
import shutil
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from pyspark.sql.connect import functions as F
from pyspark.sql.connect import plan

from delta_plugin.embedded.stage import SessionScratch
from etlantic.sdk import arrow

_PARTITION = "_etlantic_file"


def write_one_file(scratch: SessionScratch, frame: Any, path: Path) -> bool:
    """False, with nothing computed, if a column's type or the order of rows would be lost."""
    types = dict(frame.dtypes)
    if any(re.search(r"void|interval|time\b|<", each) for each in types.values()):
        return False
    if _is_sorted(frame):
        return False
    standard = arrow.to_schema(types)
    with scratch.place() as folder:
        # A partition gets a single file, whose columns are encoded on all cores.
        writer = frame.withColumn(_PARTITION, F.lit("0")).write.partitionBy(_PARTITION)
        writer.parquet(scratch.paths.for_sail(folder))
        files = list(folder.glob("*/*.parquet"))
        if len(files) == 1 and pq.read_schema(files[0]).types == standard.types:
            shutil.move(files[0], path)
            return True
        with pq.ParquetWriter(path, standard) as copy:
            for file in files:
                with pq.ParquetFile(file) as part:
                    for batch in part.iter_batches():
                        copy.write_batch(batch.cast(standard))
    return True


def _is_sorted(frame: Any) -> bool:
    """Asking Sail costs as much as planning the query, so row-wise work on files does not ask."""
    step = frame._plan
    while isinstance(step, plan.Project | plan.Filter | plan.WithColumns | plan.Drop):
        step = step._child
    return not isinstance(step, plan.DataSource) and "Sort" in frame._explain_string()
