"""The rows that commits added, read from the files that they list. It needs no change feed."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.dataset as ds
from deltalake import DeltaTable
from deltalake.fs import DeltaStorageHandler
from pyarrow.fs import FileType, PyFileSystem

from delta_plugin.rs import schemas
from etlantic.sdk import Code, Schema, arrow, fault

Add = Mapping[str, Any]


class AppendedFiles:
    """Made only if the versions in (after, the table's] did nothing but add rows."""

    def __init__(self, table: DeltaTable, files: PyFileSystem, adds: list[Add]) -> None:
        self._files = files
        self._adds = adds
        self._types = schemas.of(table)
        self._physical = {
            field["name"]: field["metadata"].get("delta.columnMapping.physicalName", field["name"])
            for field in schemas.stored(table)["fields"]
        }

    @classmethod
    def since(
        cls, table: DeltaTable, after: int, options: Mapping[str, str]
    ) -> AppendedFiles | None:
        files = PyFileSystem(DeltaStorageHandler(table.table_uri, dict(options) or None))
        adds: list[Add] = []
        for version in range(after + 1, table.version() + 1):
            for action in _actions(files, f"_delta_log/{version:020}.json"):
                removes = action.get("remove", {}).get("dataChange")
                # A restore may hold only adds, which bring back rows that were deleted.
                if removes or action.get("commitInfo", {}).get("operation") == "RESTORE":
                    return None
                if (add := action.get("add")) and add["dataChange"]:
                    if add.get("deletionVector") or "://" in add["path"]:
                        return None
                    adds.append(add)
        for add in adds:
            _require(files, unquote(add["path"]))
        return cls(table, files, adds)

    def read(self, columns: Schema, condition: Any = None) -> Iterator[pa.RecordBatch]:
        """`condition` takes a function from a column's name to its field, and gives a filter."""
        physical = self._physical
        schema = arrow.to_schema({physical[name]: type_ for name, type_ in self._types.items()})
        dataset = ds.FileSystemDataset.from_paths(
            [unquote(add["path"]) for add in self._adds],
            schema,
            ds.ParquetFileFormat(read_options={"coerce_int96_timestamp_unit": "us"}),
            self._files,
            partitions=[_partition(add["partitionValues"], schema) for add in self._adds],
        )
        wanted = {name: ds.field(physical[name]) for name in columns}
        keep = condition(lambda name: ds.field(physical[name])) if condition else None
        yield from dataset.to_batches(
            wanted, keep, batch_readahead=2, fragment_readahead=1, use_threads=False
        )


def _actions(files: PyFileSystem, path: str) -> list[dict[str, Any]]:
    _require(files, path)
    with files.open_input_file(path) as file:
        return [json.loads(line) for line in file.read().splitlines() if line.strip()]


def _require(files: PyFileSystem, path: str) -> None:
    if files.get_file_info([path])[0].type is not FileType.File:
        message = f"{path} has been cleaned up, so what changed since the last run cannot be read."
        raise fault(Code.STATE_LOST, message, "Run a refresh.")


def _partition(values: Mapping[str, str | None], schema: pa.Schema) -> ds.Expression:
    def holds(name: str, text: str | None) -> ds.Expression:
        type_ = schema.field(name).type
        if not text:
            return ds.field(name).is_null()
        value = pa.scalar(text)
        if pa.types.is_timestamp(type_) and not text.endswith("Z"):
            value = value.cast(pa.timestamp("us"))
        return ds.field(name) == value.cast(type_)

    return reduce(lambda both, pair: both & holds(*pair), values.items(), ds.scalar(True))
