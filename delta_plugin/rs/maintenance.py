"""Maintenance through delta-rs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.exceptions import DeltaError, TableNotFoundError

from delta_plugin.maintenance import Commit, Detail, Driver, Optimized
from delta_plugin.rs import schemas
from delta_plugin.rs.target import writer_properties
from etlantic import sdk
from etlantic.sdk import Code, Engine, Frame, fault, redact

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class RsDriver(Driver):
    def __init__(self, location: str, storage_options: Mapping[str, str] | None = None) -> None:
        self._location = location
        self._options = dict(storage_options or {})

    def exists(self) -> bool:
        return DeltaTable.is_deltatable(self._location, self._options)

    def table(self, version: int | None = None) -> DeltaTable:
        try:
            table = DeltaTable(self._location, storage_options=self._options)
        except TableNotFoundError as error:
            message = f"There is no Delta table at {redact(self._location)}."
            raise fault(Code.MISSING_SOURCE, message) from error
        if version is not None and version != table.version():
            with self._refusing(Code.VERSION_GONE, f"has no version {version}"):
                table.load_as_version(version)
        return table

    def history(self, limit: int | None) -> list[Commit]:
        return [
            Commit.of(_as_on_spark(info), _EPOCH + timedelta(milliseconds=info.get("timestamp", 0)))
            for info in self.table().history(limit)
        ]

    def detail(self) -> Detail:
        table = self.table()
        facts, sizes = table.metadata(), pa.table(table.get_add_actions())["size_bytes"].to_pylist()
        partitions = tuple(facts.partition_columns)
        return Detail(
            str(facts.id),
            table.table_uri,
            len(sizes),
            sum(sizes),
            partitions,
            (),
            facts.configuration,
        )

    def optimize(self, z_order_by: Sequence[str], partition: Mapping[str, str]) -> Optimized:
        table = self.table()
        options: dict[str, Any] = {
            "partition_filters": [(name, "=", value) for name, value in partition.items()] or None,
            "writer_properties": writer_properties(schemas.floats(schemas.of(table))),
        }
        with self._refusing(Code.MAINTENANCE_REFUSED, "cannot be optimized"):
            if z_order_by:
                done = table.optimize.z_order(z_order_by, **options)
            else:
                done = table.optimize.compact(**options)
        return Optimized(done["numFilesRemoved"], done["numFilesAdded"])

    def vacuum(self, hours: int | None, dry_run: bool, unchecked: bool) -> list[str]:
        # Only a full vacuum finds the files of writes that were killed before their commit.
        return self.table().vacuum(hours, dry_run, not unchecked, full=True)

    def restore(self, version: int) -> None:
        table = self.table()
        if version != table.version():
            with self._refusing(Code.VERSION_GONE, f"cannot go back to version {version}"):
                table.restore(version)

    def changes(self, engine: Engine, first: int, last: int) -> Frame:
        with self._refusing(Code.NO_CHANGE_FEED, f"has no changes for versions {first} to {last}"):
            feed = pa.table(self.table().load_cdf(first, last))
        return engine.from_arrow(sdk.arrow.stream(feed))

    @contextmanager
    def _refusing(self, code: Code, problem: str) -> Iterator[None]:
        try:
            yield
        except (DeltaError, FileNotFoundError, pa.ArrowException) as error:
            raise fault(
                code, redact(f"The table at {self._location} {problem}: {error}")
            ) from error


def _as_on_spark(info: Mapping[str, Any]) -> dict[str, Any]:
    metrics = {
        re.sub(r"_(.)", lambda found: found[1].upper(), name): value
        for name, value in (info.get("operationMetrics") or {}).items()
    }
    if (rows := metrics.get("numAddedRows", info.get("numOutputRows"))) is not None:
        metrics["numOutputRows"] = rows
    return {**info, "operationMetrics": metrics}
