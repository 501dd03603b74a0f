"""Sail's Delta writer leaves NaN out of a file's bounds. A reader that trusts them skips its rows
or, if the bounds are equal, reads it as that value."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable
from deltalake.transaction import AddAction

from delta_plugin.names import local_path

_BOUNDS = ("minValues", "maxValues")


def holding_nan(folder: Path, add: Mapping[str, Any]) -> set[str]:
    """The columns of an added file that hold NaN."""
    found: set[str] = set()
    with pq.ParquetFile(folder / unquote(add["path"])) as file:
        floats = [field.name for field in file.schema_arrow if pa.types.is_floating(field.type)]
        for batch in file.iter_batches(columns=floats) if floats else ():
            found.update(name for name in floats if pc.any(pc.is_nan(batch[name])).as_py())
    return found


def correct_last_commit(location: str) -> None:
    """If a local table's newest files have such bounds, withdraw them in a commit of no data."""
    local = local_path(location)
    newest = max(Path(local, "_delta_log").glob("[0-9]*.json"), default=None) if local else None
    if newest is None:
        return
    folder = newest.parents[1]
    adds = (json.loads(line).get("add") for line in newest.read_bytes().splitlines())
    corrected = [
        action
        for add in adds
        if add and not add.get("deletionVector") and (action := _corrected(folder, add))
    ]
    if corrected:
        table = DeltaTable(folder, version=int(newest.stem))
        partitions = table.metadata().partition_columns
        table.create_write_transaction([*corrected], "append", table.schema(), partitions)


def _corrected(folder: Path, add: Mapping[str, Any]) -> AddAction | None:
    stats, unordered = json.loads(add.get("stats") or "{}"), holding_nan(folder, add)
    if not any(unordered & stats.get(side, {}).keys() for side in _BOUNDS):
        return None
    for side in _BOUNDS:
        stats[side] = {name: v for name, v in stats.get(side, {}).items() if name not in unordered}
    path, values, modified = unquote(add["path"]), add["partitionValues"], add["modificationTime"]
    return AddAction(path, add["size"], values, modified, False, json.dumps(stats))
