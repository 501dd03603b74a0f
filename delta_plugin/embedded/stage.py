"""Scratch folders in the warehouse, and the Delta files that Sail writes into them."""

from __future__ import annotations

import json
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.transaction import AddAction

from delta_plugin.embedded.paths import Paths
from delta_plugin.embedded.statistics import holding_nan
from delta_plugin.rs import schemas
from delta_plugin.rs.target import Incoming
from etlantic.sdk import Scratch


class SessionScratch:
    """One session's scratch folder, under `root` so that files can be moved into its tables."""

    def __init__(self, root: Path) -> None:
        self._root = root
        try:
            root.mkdir(exist_ok=True)
            self.sweep()
            self._scratch = Scratch.make(root)
        except OSError:
            # A full or read-only warehouse can still be read, and a write will name the cause.
            self._scratch = Scratch.temporary()
        self.folder = self._scratch.folder
        self.paths = Paths()

    @contextmanager
    def place(self) -> Iterator[Path]:
        path = self.folder / uuid.uuid4().hex
        try:
            yield path
        finally:
            if path.exists():
                shutil.rmtree(path)

    def sweep(self) -> None:
        """Remove what killed processes left."""
        if self._root.is_dir():
            Scratch.sweep(self._root)

    def close(self) -> None:
        self._scratch.remove()
        self.paths.close()


class StagedFiles(Incoming):
    """A Delta table of one commit. Moving its files costs nothing; copying its rows, as much as
    writing them did."""

    def __init__(self, folder: Path, columns: Sequence[str]) -> None:
        self._folder = folder
        log = (folder / "_delta_log" / f"{0:020}.json").read_bytes()
        actions = [json.loads(line) for line in log.splitlines()]
        self._adds = [action["add"] for action in actions if "add" in action]
        (metadata,) = (action["metaData"] for action in actions if "metaData" in action)
        self.schema = schemas.nullable(json.loads(metadata["schemaString"]))
        # Sail moves the partition columns to the end.
        self.schema["fields"].sort(key=lambda field: columns.index(field["name"]))
        self._partitions = metadata["partitionColumns"]

    def batches(self) -> pa.RecordBatchReader:
        names = list(schemas.columns(self.schema))
        return pa.RecordBatchReader.from_stream(DeltaTable(self._folder).scan(columns=names))

    def unordered_columns(self) -> Sequence[str]:
        if not schemas.floats(schemas.columns(self.schema)):
            return ()
        return sorted({name for add in self._adds for name in holding_nan(self._folder, add)})

    def move_into(self, location: str) -> tuple[list[AddAction], int] | None:
        table = Path(location)
        if "://" in location or _device(table) != _device(self._folder):
            return None
        # The log's folder marks these files as a Delta table's, even if we die before the commit.
        (table / "_delta_log").mkdir(parents=True, exist_ok=True)
        actions, rows = [], 0
        for add in self._adds:
            source = unquote(add["path"])
            # Partition values are in the log, so a folder name that needs escaping can be left out.
            path = (
                source
                if re.fullmatch(r"[\w=./-]+", source, re.ASCII)
                else f"{uuid.uuid4()}.parquet"
            )
            (table / path).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / source).rename(table / path)
            values, modified = add["partitionValues"], add["modificationTime"]
            actions.append(AddAction(path, add["size"], values, modified, True, add["stats"]))
            rows += json.loads(add["stats"])["numRecords"]
        return actions, rows


def _device(path: Path) -> int:
    return next(each for each in (path, *path.parents) if each.exists()).stat().st_dev
