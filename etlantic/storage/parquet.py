"""Parquet. An engine with its own scan or sink uses that."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from etlantic.sdk import Engine, Frame, Schema, Target, arrow
from etlantic.storage.files import File
from etlantic.storage.rows import require_columns


class Parquet(File):
    """One file. A folder of files, as Spark writes, can be read but not written."""

    kind = "parquet"

    def open(self, engine: Engine) -> Target:
        target = super().open(engine)
        with suppress(FileNotFoundError, pa.ArrowInvalid):  # A damaged file can still be replaced.
            target.schema, target.typed = arrow.from_schema(pq.read_schema(self.path)), True
        return target

    def _frame(self, engine: Engine, schema: Schema | None) -> Frame:
        scan = None
        if self.path.is_file():
            pq.read_metadata(self.path)  # A damaged file fails here, and not in a later step.
            scan = engine.scan_parquet(self.path)
        frame = super()._frame(engine, schema) if scan is None else scan
        require_columns(engine.schema(frame), schema, str(self.path))
        return frame

    def _load(self, schema: Schema | None) -> pa.Table:
        if self.path.is_dir():
            return arrow.table(pq.read_table(self.path))
        with pq.ParquetFile(self.path) as file:
            return arrow.table(file.read())

    def _replace(self, engine: Engine, frame: Frame, draft: Path) -> int:
        if engine.sink_parquet(frame, draft):
            return int(pq.read_metadata(draft).num_rows)
        return super()._replace(engine, frame, draft)

    def _dump(self, rows: pa.RecordBatchReader, draft: Path, extends: bool) -> int:
        with pq.ParquetWriter(draft, rows.schema) as writer:
            for batch in rows:
                writer.write_batch(batch)
        return int(pq.read_metadata(draft).num_rows)
