"""Feather files as ETLantic assets: a whole storage plugin, on the public SDK alone."""

from pathlib import Path

import pyarrow as pa

from etlantic.sdk import (
    Code,
    DatasetBinding,
    Engine,
    Frame,
    Receipt,
    Record,
    Schema,
    Storage,
    Target,
    Version,
    WriteIntent,
    WriteMode,
    arrow,
    fault,
    write_atomically,
)


class Feather(Storage):
    write_modes = frozenset({WriteMode.REPLACE})  # The planner refuses any other write.

    def __init__(self, path: str) -> None:
        self._path = Path(path)

    @property
    def binding(self) -> DatasetBinding:
        return DatasetBinding("feather", str(self._path))

    def exists(self, engine: Engine) -> bool:
        return self._path.is_file()

    def read(
        self, engine: Engine, version: Version | None = None, *, schema: Schema | None = None
    ) -> Frame:
        if not self.exists(engine):
            raise fault(Code.MISSING_SOURCE, f"There is no file {self._path}.")
        with pa.OSFile(str(self._path)) as file:
            return engine.from_arrow(arrow.table(pa.ipc.open_file(file).read_all()))

    def open(self, engine: Engine) -> Target:
        return _Replacement(self._path, engine)


class _Replacement(Target):
    def __init__(self, path: Path, engine: Engine) -> None:
        self._path = path
        self._engine = engine
        self._receipts: dict[str, Receipt] = {}

    def write(self, frame: Frame, intent: WriteIntent, record: Record) -> None:
        rows, content = self._engine.to_arrow(frame).read_all(), pa.BufferOutputStream()
        with pa.ipc.new_file(content, rows.schema) as writer:
            writer.write_table(rows)
        write_atomically(self._path, content.getvalue().to_pybytes())
        self._receipts[record.attempt] = Receipt(version=None, rows=rows.num_rows)

    def confirm(self, record: Record) -> Receipt | None:
        return self._receipts.get(record.attempt)
