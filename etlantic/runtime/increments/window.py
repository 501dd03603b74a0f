"""Increments that are a plain range of one column: a cursor, an overlap, a backfill, a replay.

None needs to recognise rows. A cursor has no ties, and the others can be written twice.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from etlantic.diagnostics import Code, fault, warning
from etlantic.graph import StrategyKind, WriteMode
from etlantic.plan import Span
from etlantic.runtime.gate import Scope
from etlantic.runtime.increments.bounds import Axis, find_start
from etlantic.runtime.increments.tracker import Destination, Rows, Tracker
from etlantic.schema import FLOATS, INTEGERS, TEMPORAL, is_numeric
from etlantic.sdk import Bound, Frame, Record, WatermarkState
from etlantic.transform import expr
from etlantic.transform.expr import Expr


class _Range(Tracker):
    def __init__(self, destination: Destination, rows: Rows) -> None:
        super().__init__(destination, rows)
        stored = destination.target.schema if destination.resumes else None
        self._axis = Axis.between(destination.strategy, rows.schema, stored)
        self._start = find_start(destination, self._axis)
        self._wanted = expr.TRUE

    def input_measures(self) -> Mapping[str, Expr]:
        invalid = self._wanted & ~self.input.valid
        return {"rows": expr.count_if(self._wanted), "invalid": expr.count_if(invalid)}

    def scope(self, measured: Mapping[str, Any]) -> Scope | None:
        return Scope(measured["rows"], measured["invalid"], self._wanted)

    def new_rows(self) -> Frame:
        return self._project(self.engine.filter(self.input.frame, self.input.passes & self._wanted))

    def _state(self, bound: object) -> WatermarkState:
        field = str(self.destination.strategy.field)
        return WatermarkState(field=field, type=self._axis.type, bound=Bound.of(bound))


class Window(_Range):
    """From the stored bound onwards."""

    def __init__(self, destination: Destination, rows: Rows) -> None:
        super().__init__(destination, rows)
        strategy, anchor = destination.strategy, self._axis.anchor
        self._cursor = strategy.kind is StrategyKind.CURSOR
        self._descending = strategy.descending
        self._floor = self._top = self._start.floor
        if self._start.record and anchor is not None:
            # A rejected row may have raised the recorded bound past all that the target holds.
            table = destination.storage.read(self.engine)
            highest = self.engine.aggregate(table, {"highest": expr.maximum(anchor)})["highest"]
            self._floor = None if None in (highest, self._floor) else min(highest, self._floor)
        key, reach = self._axis.key, self._reach()
        if self._floor is not None and self._cursor:
            self._wanted = key > self._floor
        elif self._floor is not None:
            self._wanted = key.is_null() | (key <= reach if self._descending else key >= reach)

    def input_measures(self) -> Mapping[str, Expr]:
        key, furthest = self._axis.key, expr.minimum if self._descending else expr.maximum
        own = {"top": furthest(key.only_if(self.input.passes))}
        own["nulls"] = expr.count_if(key.is_null() & self.input.passes)
        return {**super().input_measures(), **own}

    def survey(self, measured: Mapping[str, Any]) -> None:
        if self._cursor and measured["nulls"]:
            raise fault(
                Code.WATERMARK_UNUSABLE,
                f"{measured['nulls']:,} rows have no '{self.destination.strategy.field}', "
                "so a cursor cannot place them.",
                "Use IncrementalStrategy.watermark, which loads such rows once.",
            )
        ends = [value for value in (measured["top"], self._floor) if value is not None]
        self._top = (min if self._descending else max)(ends, default=None)
        if self._cursor:  # Rows that reach a live source from now on are for the next run.
            self._wanted &= expr.FALSE if self._top is None else self._axis.key <= self._top
        if not self._descending:
            self.span = Span(Bound.of(self._floor), Bound.of(self._top), includes_high=True)

    def remember(self, record: Record, measured: Mapping[str, Any], kept: int) -> Record:
        return replace(record, watermark=self._state(self._top))

    def _reach(self) -> Any:
        overlap, type_ = self.destination.strategy.overlap, self._axis.type
        if overlap and not (
            type_ in TEMPORAL if isinstance(overlap, timedelta) else is_numeric(type_)
        ):
            raise fault(
                Code.WATERMARK_UNUSABLE,
                f"An overlap of {overlap} does not apply to a {type_} column.",
                "Give a duration for a date or timestamp, and a number for a number.",
            )
        if not overlap or self._floor is None:
            return self._floor
        step: Any = Decimal(str(overlap)) if isinstance(self._floor, Decimal) else overlap
        if type_ == "date":
            step = timedelta(days=-(-step // timedelta(days=1)))
        return self._floor + step if self._descending else self._floor - step

    @property
    def bound_before(self) -> Bound | None:
        return Bound.of(self._floor)


class Reload(_Range):
    """A given span. The state is committed again as it was."""

    moves_state = False

    def __init__(self, destination: Destination, rows: Rows, span: Span) -> None:
        super().__init__(destination, rows)
        self.span, key = span, self._axis.key
        low, high = (
            _as_type(each, self._axis.type) if each else None for each in (span.low, span.high)
        )
        if low is not None and high is not None and low > high:
            raise fault(Code.INVALID_ARGUMENT, f"The range {span} ends before it starts.")
        ends = [] if low is None else [key > low if span.includes_high else key >= low]
        ends += [] if high is None else [key <= high if span.includes_high else key < high]
        if destination.write.mode is WriteMode.APPEND:
            ends.append(self._already_passed(high))
        self._wanted = expr.all_of(ends)

    def remember(self, record: Record, measured: Mapping[str, Any], kept: int) -> Record:
        if self._start.record:
            return replace(record, watermark=self._start.record.watermark)
        return replace(record, watermark=self._state(None) if self._start.floor is None else None)

    def _already_passed(self, high: Any) -> Expr:
        """The next increment would append any later row a second time."""
        floor, name = self._start.floor, self.destination.sink
        if floor is None:
            message = f"'{name}' appends and has loaded nothing yet, so there is no gap to fill."
            raise fault(Code.UNSUPPORTED_INCREMENT, message, "Run an initial load first.")
        if high is None or high > floor:
            message = f"Rows past the watermark, {floor}, are left to the next incremental run."
            self._note(warning(Code.RANGE_CUT, message))
        passed: Expr = self._axis.key <= floor
        return passed


def _as_type(bound: Bound, type_: str) -> Any:
    """A bound as people type it, in the column's type. A time without a zone is in UTC."""
    parsers: dict[str, Callable[[str], Any]] = {
        "string": str,
        "date": date.fromisoformat,
        "timestamp": _instant,
        "timestamp_ntz": lambda text: datetime.fromisoformat(text).replace(tzinfo=None),
        **dict.fromkeys(INTEGERS, int),
        **dict.fromkeys(FLOATS, float),
    }
    try:
        return parsers.get(type_, Decimal)(bound.text)
    except (ValueError, ArithmeticError) as error:
        message = f"{bound.text!r} is not a value of the {type_} column that the range applies to."
        raise fault(Code.INVALID_ARGUMENT, message, "Write dates as 2024-01-31.") from error


def _instant(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
