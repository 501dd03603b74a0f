"""Rows in this process, with the versions, state and change feed of a real table."""

from __future__ import annotations

import threading
import uuid
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa

from etlantic.sdk import (
    CHANGE_TYPE,
    COMMIT_VERSION,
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
)
from etlantic.storage import changes
from etlantic.storage.rows import as_table, conform
from etlantic.storage.target import LocalTarget

KEPT_VERSIONS = 20


@dataclass(frozen=True)
class _Commit:
    version: int
    table: pa.Table
    changes: Mapping[str, pa.Table] = field(default_factory=dict)
    record: Record | None = None
    replaces: bool = False


class Memory(Storage):
    """`rows` are dicts, pydantic models, or a pandas, Polars or Arrow table."""

    write_modes = frozenset(WriteMode)
    keeps_state = keeps_versions = has_change_feed = True

    def __init__(
        self, rows: Any = None, *, schema: Schema | None = None, name: str | None = None
    ) -> None:
        self._name = name or uuid.uuid4().hex[:12]
        self._schema = schema
        self._lock = threading.RLock()
        self._commits: deque[_Commit] = deque(maxlen=KEPT_VERSIONS)
        if rows is not None:
            self.replace(rows)

    @property
    def binding(self) -> DatasetBinding:
        return DatasetBinding("memory", self._name)

    def rows(self) -> list[dict[str, Any]]:
        """What is stored now."""
        return list(self._at(None).table.to_pylist()) if self._commits else []

    def append(self, rows: Any) -> None:
        self._put(rows, WriteIntent.append())

    def replace(self, rows: Any) -> None:
        self._put(rows, WriteIntent.replace())

    def merge(self, rows: Any, keys: list[str]) -> None:
        self._put(rows, WriteIntent.merge(keys))

    def exists(self, engine: Engine) -> bool:
        return bool(self._commits)

    def version(self, engine: Engine) -> int | None:
        return self._commits[-1].version if self._commits else None

    def read(
        self, engine: Engine, version: Version | None = None, *, schema: Schema | None = None
    ) -> Frame:
        return engine.from_arrow(conform(self._at(version).table, schema, str(self.binding)))

    def changes(self, engine: Engine, after: int, upto: int) -> Frame:
        blank = self._at(upto).table.slice(0, 0)
        parts = [
            _labelled(rows, kind, version)
            for version in range(after + 1, upto + 1)
            for kind, rows in self._at(version).changes.items()
        ]
        feed = _labelled(blank, "", upto)
        return engine.from_arrow(changes.stack(feed, *parts).select(feed.column_names))

    def open(self, engine: Engine) -> Target:
        with self._lock:
            commits = list(reversed(self._commits))
        schema = arrow.from_schema(commits[0].table.schema) if commits else None
        records = [commit.record for commit in commits if commit.record]
        target = LocalTarget(partial(self._write, engine, records[:1]), schema or None)
        target.records = records
        target.undisturbed = bool(commits and commits[0].record)
        for commit in commits:
            target.retained += commit.record is not None
            if commit.replaces:
                break
        return target

    def _write(
        self, engine: Engine, seen: list[Record], frame: Frame, intent: WriteIntent, record: Record
    ) -> Receipt | None:
        table = engine.to_arrow(frame).read_all()
        with self._lock:
            newest = [commit.record for commit in self._commits if commit.record][-1:]
            return self._commit(table, intent, record) if newest == seen else None

    def _put(self, rows: Any, intent: WriteIntent) -> None:
        self._commit(as_table(rows, self._schema, str(self.binding)), intent, None)

    def _commit(self, table: pa.Table, intent: WriteIntent, record: Record | None) -> Receipt:
        with self._lock:
            last = self._commits[-1] if self._commits else None
            outcome = changes.apply(last.table if last else None, table, intent)
            version = last.version + 1 if last else 0
            replaces = intent.mode is WriteMode.REPLACE
            self._commits.append(_Commit(version, outcome.table, outcome.changes, record, replaces))
        return Receipt(version, outcome.rows)

    def _at(self, version: Version | None) -> _Commit:
        with self._lock:
            if not self._commits:
                raise fault(Code.MISSING_SOURCE, f"Nothing is stored in {self.binding} yet.")
            for commit in reversed(self._commits):
                if version in (None, commit.version):
                    return commit
        message = f"{self.binding} has no version {version}; it keeps the last {KEPT_VERSIONS}."
        raise fault(Code.VERSION_GONE, message)


def _labelled(rows: pa.Table, kind: str, version: int) -> pa.Table:
    typed = rows.append_column(CHANGE_TYPE, pa.repeat(kind, rows.num_rows))
    return typed.append_column(COMMIT_VERSION, pa.repeat(version, rows.num_rows))
