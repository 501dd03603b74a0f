"""Look after a Delta table, the same way on both drivers."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from delta_plugin.layout import names
from etlantic import Graph, Pipeline, Profile, Sink, Source
from etlantic.sdk import (
    CHANGE_TYPE,
    COMMIT_VERSION,
    Code,
    Engine,
    Frame,
    Given,
    Storage,
    WriteIntent,
    did_you_mean,
    fault,
)

_HOURS = {"second": 1 / 3600, "minute": 1 / 60, "hour": 1, "day": 24, "week": 168}


@dataclass(frozen=True, slots=True)
class Commit:
    version: int
    timestamp: datetime
    operation: str
    parameters: Mapping[str, str]
    metrics: Mapping[str, str]
    """Under Spark's names, such as `numOutputRows`."""
    user_metadata: str | None

    @classmethod
    def of(cls, info: Mapping[str, Any], timestamp: datetime) -> Commit:
        parameters, metrics = info.get("operationParameters"), info.get("operationMetrics")
        return cls(
            info["version"],
            timestamp.astimezone(UTC),
            info.get("operation") or "",
            {key: str(value) for key, value in (parameters or {}).items() if value is not None},
            {key: str(value) for key, value in (metrics or {}).items()},
            info.get("userMetadata"),
        )


@dataclass(frozen=True, slots=True)
class Detail:
    id: str
    location: str
    files: int
    bytes: int
    partition_by: tuple[str, ...]
    cluster_by: tuple[str, ...]
    properties: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Optimized:
    files_removed: int
    files_added: int


class Driver(ABC):
    """One existing table. `Maintenance` has checked every argument."""

    @abstractmethod
    def history(self, limit: int | None) -> list[Commit]: ...

    @abstractmethod
    def detail(self) -> Detail: ...

    @abstractmethod
    def optimize(self, z_order_by: Sequence[str], partition: Mapping[str, str]) -> Optimized: ...

    @abstractmethod
    def vacuum(self, hours: int | None, dry_run: bool, unchecked: bool) -> list[str]: ...

    @abstractmethod
    def restore(self, version: int) -> None: ...

    @abstractmethod
    def changes(self, engine: Engine, first: int, last: int) -> Frame: ...


class Maintenance:
    def __init__(self, storage: Storage, driver: Driver, profile: Profile) -> None:
        self._storage = storage
        self._driver = driver
        self._profile = profile

    def history(self, limit: int | None = None) -> list[Commit]:
        """Newest first."""
        if limit is not None and limit < 1:
            raise fault(Code.INVALID_ARGUMENT, f"limit is {limit}; the least is 1.")
        return self._driver.history(limit)

    def detail(self) -> Detail:
        return self._driver.detail()

    def read(self, version: int | None = None, *, timestamp: datetime | str | None = None) -> Frame:
        """The rows now, at a version, or as they were at a moment."""
        travels = version is not None or timestamp is not None
        wanted = self._version(version, timestamp) if travels else None
        return self._storage.read(self._profile.start_engine(), wanted)

    def restore(
        self, version: int | None = None, *, timestamp: datetime | str | None = None
    ) -> int:
        """Bring back the rows of that time, as a new version whose number is returned."""
        self._driver.restore(self._version(version, timestamp))
        return self.history(1)[0].version

    def merge(
        self,
        frame: Frame,
        keys: Sequence[str],
        *,
        order_by: str | None = None,
        delete_when: str | None = None,
        evolve: bool = False,
    ) -> int:
        """As `WriteIntent.merge` in a pipeline. Gives the rows inserted, updated or deleted."""
        intent = WriteIntent.merge(keys, order_by=order_by, delete_when=delete_when, evolve=evolve)
        rows = Source(name="rows", asset="rows")
        sink = Sink(name="merge", input=rows.result, asset="table", write=intent)
        profile = Profile(
            engine=self._profile.engine,
            engine_options=self._profile.engine_options,
            staging=self._profile.staging,
            assets={"rows": Given("rows", frame), "table": self._storage},
        )
        result = Pipeline.from_graph(Graph("merge", (rows, sink))).run(profile)
        result.raise_for_errors()
        written = result["merge"].materialization
        return written.rows if written else 0

    def optimize(
        self, z_order_by: Sequence[str] = (), *, partition: Mapping[str, object] | None = None
    ) -> Optimized:
        """Rewrite small files as large ones, in the whole table or in one partition."""
        known = self.detail().partition_by if partition else ()
        for name in partition or ():
            if name not in known:
                message = f"{self._storage.binding} is not partitioned by '{name}'."
                raise fault(Code.MAINTENANCE_REFUSED, message, did_you_mean(name, known))
        values = {name: str(value) for name, value in (partition or {}).items()}
        return self._driver.optimize(names(z_order_by), values)

    def vacuum(
        self, retain_hours: int | None = None, *, dry_run: bool = False, force: bool = False
    ) -> list[str]:
        """Delete, and list, the files that no version of the last `retain_hours` needs."""
        if retain_hours is not None and retain_hours < 0:
            raise fault(Code.INVALID_ARGUMENT, f"retain_hours is {retain_hours}; the least is 0.")
        least = _retention(self.detail().properties) / timedelta(hours=1)
        short = retain_hours is not None and retain_hours < least
        if short and not force:
            raise fault(
                Code.MAINTENANCE_REFUSED,
                f"{self._storage.binding} keeps old files for {least:g} hours. Keeping "
                f"{retain_hours} could delete files that a running reader or writer needs.",
                "If nothing else is using the table, pass force=True, or in SQL set "
                "spark.databricks.delta.retentionDurationCheck.enabled to false.",
            )
        return self._driver.vacuum(retain_hours, dry_run, short)

    def _version(self, version: int | None, timestamp: datetime | str | None) -> int:
        """A restore by number also tells later runs exactly which state came back."""
        if (version is None) == (timestamp is None):
            raise fault(Code.INVALID_ARGUMENT, "Give either a version or a timestamp.")
        moment = None if timestamp is None else _instant(timestamp)
        commits = self.history()
        for commit in commits:
            if commit.timestamp <= moment if moment else commit.version == version:
                return commit.version
        asked = f"at {timestamp}" if timestamp else version
        raise fault(
            Code.VERSION_GONE,
            f"{self._storage.binding} has no version {asked}.",
            f"It has {commits[-1].version} ({commits[-1].timestamp}) to {commits[0].version}.",
        )


def changes(storage: Storage, driver: Driver, engine: Engine, after: int, upto: int) -> Frame:
    if driver.detail().properties.get("delta.enableChangeDataFeed", "").lower() != "true":
        hint = "Set its property delta.enableChangeDataFeed to true, then run a refresh."
        raise fault(
            Code.NO_CHANGE_FEED,
            f"The change feed of {storage.binding} is off, so a delete, update, overwrite or "
            f"restore after version {after} cannot be applied.",
            hint,
        )
    if after < upto:
        feed = driver.changes(engine, after + 1, upto)
        return engine.select(
            feed, [name for name in engine.schema(feed) if name != "_commit_timestamp"]
        )
    columns = engine.schema(storage.read(engine, upto))
    return engine.empty({**columns, CHANGE_TYPE: "string", COMMIT_VERSION: "bigint"})


def _instant(timestamp: datetime | str) -> datetime:
    try:
        return datetime.fromisoformat(str(timestamp)).astimezone(UTC)
    except ValueError as error:
        hint = "Give a datetime, or text such as '2024-01-31 12:00'."
        raise fault(Code.INVALID_ARGUMENT, f"{timestamp!r} is not a timestamp.", hint) from error


def _retention(properties: Mapping[str, str]) -> timedelta:
    text = properties.get("delta.deletedFileRetentionDuration", "").lower()
    parts = re.findall(rf"(\d+)\s+({'|'.join(_HOURS)})", text) or [("1", "week")]
    return timedelta(hours=sum(int(count) * _HOURS[unit] for count, unit in parts))
