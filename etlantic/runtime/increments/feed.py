"""A watermark that the source itself bounds, as a database with open transactions must."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from etlantic.diagnostics import Code, fault
from etlantic.graph import IncrementalStrategy, StrategyKind
from etlantic.plan import Bound, Span
from etlantic.runtime.increments.bounds import Axis, find_start
from etlantic.runtime.increments.tracker import Destination, Rows, Tracker
from etlantic.sdk import Frame, Record, Settling
from etlantic.transform.expr import col


def is_fed(strategy: IncrementalStrategy, span: Span | None) -> bool:
    """Whether a settling source cuts this increment itself."""
    ranged = strategy.kind in (StrategyKind.WATERMARK, StrategyKind.CURSOR)
    return ranged and not (span or strategy.descending)


class Feed(Tracker):
    commits_empty = streams = True

    def __init__(self, destination: Destination, rows: Rows, source: Settling) -> None:
        super().__init__(destination, rows)
        strategy = replace(destination.strategy, target_field=None)
        field = str(strategy.field)
        axis = Axis(source.type_of(field), col(field), None)
        start = find_start(replace(destination, strategy=strategy), axis)
        self._before = start.record.watermark if start.record else None
        if self._before and self._before.origin not in (None, source.origin):
            raise fault(
                Code.STATE_LOST,
                f"{destination.storage.binding} came from another table, or other filters.",
                "Give each copy a target of its own, or run a refresh.",
            )
        self._slice = source.settled(
            self.engine, strategy, self._before, bool(destination.write.keys)
        )
        self.unchanged = (
            destination.resumes and destination.target.schema is not None and not self._slice.rows
        )
        self.span = Span(self.bound_before, self._slice.state.bound, includes_high=False)
        for note in self._slice.notes:
            self._note(note)

    def new_rows(self) -> Frame:
        return self._project(self._slice.frame)

    def remember(self, record: Record, measured: Mapping[str, Any], kept: int) -> Record:
        return replace(record, watermark=self._slice.state)

    @property
    def bound_before(self) -> Bound | None:
        return self._before.bound if self._before else None
