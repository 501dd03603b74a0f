"""Increments that can also delete: a source's change feed, and a diff with the target."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from etlantic.diagnostics import Code, fault
from etlantic.graph import Source, WriteIntent, WriteMode
from etlantic.runtime.increments.bounds import Axis, find_start
from etlantic.runtime.increments.tracker import Destination, Rows, Tracker
from etlantic.runtime.merging import count_rows, matching, with_deletes
from etlantic.runtime.multisets import subtract
from etlantic.sdk import CHANGE_TYPE, COMMIT_VERSION, Bound, Engine, Frame, Record, WatermarkState
from etlantic.transform import expr
from etlantic.transform.expr import col


class ChangeFeed(Tracker):
    """Steps see the rows that are new since the last version read, net of later changes. A key
    that lost its row in the source, and that the steps give no row for, is deleted."""

    commits_empty = streams = True

    def __init__(self, destination: Destination, rows: Rows) -> None:
        super().__init__(destination, rows)
        run = destination.run
        source = run.graph[destination.origin.node]
        assert isinstance(source, Source)
        self._source = run.profile.storage(source.asset)
        if source.name not in run.versions:
            raise fault(Code.UNSUPPORTED_INCREMENT, f"'{source.name}' must be read in this run.")
        self._upto = int(run.versions[source.name] or 0)
        by_version = replace(destination.strategy, field=COMMIT_VERSION)
        axis = Axis("bigint", col(COMMIT_VERSION), None)
        start = find_start(replace(destination, strategy=by_version), axis)
        self._after, self._origin = start.floor, self._source.identity(self.engine)
        if (state := start.record and start.record.watermark) and state.origin != self._origin:
            message = (
                f"{self._source.binding} is not the table, or the choice of rows, read so far."
            )
            raise fault(Code.STATE_LOST, message, "Run a refresh.")
        self._removed: Frame | None = None
        self.unchanged = self._after == self._upto
        if self._after is not None and self._after > self._upto:
            message = (
                f"{self._source.binding} is at version {self._upto}, yet {self._after} was read."
            )
            raise fault(Code.STATE_LOST, message, "It was made anew, so run a refresh.")

    def new_rows(self) -> Frame:
        engine, names = self.engine, list(self.input.schema)
        rows, version = super().new_rows(), expr.lit(self._upto)
        moved = self._after is not None and not self.unchanged
        plain = moved and not self.destination.strategy.field
        if plain and (added := self._source.appended(engine, self._after, self._upto)) is not None:
            return self._project(added)
        if moved:
            changes = self._source.changes(engine, self._after, self._upto)
            arrives = col(CHANGE_TYPE).is_in(["insert", "update_postimage"])
            added, removed = engine.filter(changes, arrives), engine.filter(changes, ~arrives)
            self._removed = self._project(subtract(engine, removed, added, names))
            rows, version = subtract(engine, added, removed, names), col(COMMIT_VERSION)
        if key := self.destination.strategy.field:
            rows = engine.with_columns(rows, {key: version})
            rows = engine.with_columns(rows, {key: col(key).try_cast("bigint")})
        return engine.select(rows, list(dict.fromkeys([*names, *filter(None, [key])])))

    def reconcile(
        self, engine: Engine, frame: Frame, intent: WriteIntent
    ) -> tuple[Frame, WriteIntent]:
        if self._removed is None or not (removed := count_rows(self.engine, self._removed)):
            return frame, intent
        if intent.mode is not WriteMode.MERGE or not set(intent.keys) <= set(self.input.schema):
            raise fault(
                Code.CHANGES_NOT_APPLICABLE,
                f"{removed:,} rows of {self._source.binding} were deleted or updated after version "
                f"{self._after}, and this write cannot apply that.",
                "Merge by key columns that the source has too, or run a refresh.",
            )
        keys = self.engine.select(self._removed, intent.keys)
        keys = keys if engine is self.engine else engine.from_arrow(self.engine.to_arrow(keys))
        stored = matching(engine, self.destination.storage.read(engine), keys, intent.keys)
        return with_deletes(engine, frame, engine.anti_join(stored, frame, intent.keys), intent)

    def remember(self, record: Record, measured: Mapping[str, Any], kept: int) -> Record:
        state = WatermarkState(
            field=COMMIT_VERSION, type="bigint", bound=Bound.of(self._upto), origin=self._origin
        )
        return replace(record, watermark=state)

    @property
    def bound_before(self) -> Bound | None:
        return Bound.of(self._after)


class SnapshotDiff(Tracker):
    """The target itself is the last snapshot, so there is no state to lose."""

    def reconcile(
        self, engine: Engine, frame: Frame, intent: WriteIntent
    ) -> tuple[Frame, WriteIntent]:
        if (schema := self.destination.target.schema) is None:
            return frame, intent
        stored, names = self.destination.storage.read(engine), list(engine.schema(frame))
        comparable = set(names) <= set(schema)
        changed = (
            engine.select(subtract(engine, frame, stored, names), names) if comparable else frame
        )
        return with_deletes(engine, changed, engine.anti_join(stored, frame, intent.keys), intent)
