"""Watermark increments: rows past the bound, and unseen rows that tie with it or are null."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from etlantic.diagnostics import Code, fault, warning
from etlantic.plan import Span
from etlantic.runtime.gate import Scope
from etlantic.runtime.increments.bounds import Axis, Start, find_start, is_recent, reader_of
from etlantic.runtime.increments.seen import HASH, Comparison, compare, observe
from etlantic.runtime.increments.tracker import Destination, Rows, Tracker
from etlantic.runtime.measures import measure
from etlantic.schema import Schema
from etlantic.sdk import Bound, Frame, Record, Seen, WatermarkState
from etlantic.transform import expr
from etlantic.transform.expr import Expr, col

_COPY, _DAY = "_etlantic_copy", "_etlantic_day"
_GROUPS = {"ties": "tie with the watermark", "nulls": "have no watermark value"}


class Watermark(Tracker):
    def __init__(self, destination: Destination, rows: Rows) -> None:
        super().__init__(destination, rows)
        stored = destination.target.schema if destination.resumes else None
        self._axis = Axis.between(destination.strategy, rows.schema, stored)
        self._start = find_start(destination, self._axis)
        self._top: Any = None
        self._rows = 0
        self._held = False
        self._edge: dict[str, Seen] = {}
        self._compared: dict[str, Comparison] = {}

    @property
    def _before(self) -> WatermarkState | None:
        return self._start.record.watermark if self._start.record else None

    @property
    def _needs_proof(self) -> bool:
        """The target lacks the column, so only a fingerprint can show which rows it has."""
        return self.destination.strategy.target_field is not None and self._axis.anchor is None

    def input_measures(self) -> Mapping[str, Expr]:
        axis, floor = self._axis, self._start.floor
        measures = {
            "rows": expr.count(),
            "newest": expr.maximum(axis.key.only_if(self.input.passes)),
        }
        if self._before or floor is not None:
            measures["earlier"] = expr.count_if(axis.below(floor))
            measures["tied"] = expr.count_if(axis.at(floor))
            measures["past"] = expr.count_if(axis.past(floor))
            measures["invalid"] = expr.count_if(self._candidates() & ~self.input.valid)
        return measures

    def scope(self, measured: Mapping[str, Any]) -> Scope | None:
        before = self._before
        if before is None and self._start.floor is None:
            return None
        rows = measured["rows"] - measured["earlier"] if before else measured["past"]
        invalid = measured["invalid"]
        if before and not self._only_new(measured):
            judged = (before.ties, before.nulls, before.ahead)
            rows = max(0, rows - sum(seen.count for seen in judged))
            invalid = max(0, invalid - sum(seen.rejected for seen in judged))
        return Scope(rows, min(rows, invalid), self._candidates())

    def survey(self, measured: Mapping[str, Any]) -> None:
        axis, floor, before = self._axis, self._start.floor, self._before
        self._rows = measured["rows"]
        self._top = _highest(measured["newest"], floor)
        self.span = Span(Bound.of(floor), Bound.of(self._top), includes_high=True)
        listed, counted = self._edge_groups(self._top)
        if before:
            listed["old ties"] = axis.at(floor)
            if before.ahead.count and before.ahead.count == measured["past"]:
                counted["old ahead"] = axis.past(floor)
            if self._needs_proof:
                counted["earlier"] = axis.below(floor)
        self._edge = observe(self.engine, self.input, listed, counted)
        if self._may_grow():
            self._hold([member for name, member in listed.items() if self._is_listed(name)])
            self._edge = observe(self.engine, self.input, listed, counted)
        if self._top != floor and not self._edge["ties"].count and not self._held:
            # The newest row has vanished between two passes: the column is a clock.
            self._held = True
            self.input = replace(self.input, frame=self.destination.run.hold(self.input.frame))
            self._survey_again()
        elif before:
            self._compare_with(before, measured)

    def new_rows(self) -> Frame:
        if self.unchanged:
            return super().new_rows()
        axis, engine = self._axis, self.engine
        # The upper bound keeps out rows that reach a live source after it was surveyed.
        wanted = (
            expr.FALSE
            if self._top is None
            else axis.past(self._start.floor) & (axis.key <= self._top)
        )
        if self._before is None and self._start.floor is None and self._edge["nulls"].count:
            wanted |= axis.key.is_null()
        frame = engine.filter(self.input.frame, self.input.passes)
        row_hash = expr.row_hash(self.input.schema)
        copies = []
        for name, group in self._compared.items():
            member = self._member(name)
            if group.unseen:
                wanted |= member & ~row_hash.is_in(group.known)
            if group.extra_copies:
                copies.append(self._extra_copies(engine.filter(frame, member), group))
        rows = self._project(engine.filter(frame, wanted))
        for extra in copies:
            rows = engine.union(rows, extra)
        return rows

    def output_measures(self, schema: Schema, kept: Expr) -> Mapping[str, Expr]:
        axis = Axis.between(self.destination.strategy, self.input.schema, schema)
        retyped, self._axis = axis.type != self._axis.type, axis
        if retyped:  # Only now is it known what a first load's target will compare in.
            self._survey_again()
        return {} if axis.anchor is None else {"highest": expr.maximum(axis.anchor.only_if(kept))}

    def remember(self, record: Record, measured: Mapping[str, Any], kept: int) -> Record:
        stored = _highest(self._start.stored, measured.get("highest"))
        bound = self._top
        if stored is not None and bound is not None:
            bound = min(bound, self._reach(stored))
        elif self._axis.anchor is not None and not kept:
            bound = self._start.floor
        edge = self._edge
        if bound != self._top or self._needs_proof:
            listed, counted = self._edge_groups(bound)
            counted |= {"earlier": self._axis.below(bound)} if self._needs_proof else {}
            edge = observe(self.engine, self.input, listed, counted)
        at_edge = sum(edge[name].count for name in ("ties", "nulls", "ahead"))
        remembered = {name: group.remembered for name, group in self._compared.items()}
        if bound != self._start.floor:
            remembered.pop("ties", None)
        state = WatermarkState(
            field=str(self.destination.strategy.field),
            type=self._axis.type,
            bound=Bound.of(bound),
            stored=Bound.of(stored),
            ties=remembered.get("ties", edge["ties"]),
            nulls=remembered.get("nulls", edge["nulls"]),
            ahead=edge["ahead"],
            earlier=edge["earlier"] if self._needs_proof else None,
            had_earlier=self._rows > at_edge or bool(self._before and self._before.had_earlier),
            reader=reader_of(self.destination),
        )
        return replace(record, watermark=state)

    @property
    def bound_before(self) -> Bound | None:
        return Bound.of(self._start.floor)

    def _reach(self, stored: Any) -> Any:
        """The highest key that the target's maximum vouches for. A date covers its whole day."""
        axis, engine = self._axis, self.engine
        if not axis.by_day:
            return stored
        day = col(str(self.destination.strategy.field)).try_cast("date")
        dated = engine.with_columns(self.input.frame, {_DAY: day})
        covered = self.input.passes & (col(_DAY).try_cast(axis.type) <= stored)
        last = engine.aggregate(dated, {"last": expr.maximum(axis.key.only_if(covered))})["last"]
        return _highest(stored, last, self._start.floor)

    def _candidates(self) -> Expr:
        past = self._axis.past(self._start.floor)
        return past | self._member("ties") | self._member("nulls") if self._before else past

    def _member(self, group: str) -> Expr:
        return self._axis.at(self._start.floor) if group == "ties" else self._axis.key.is_null()

    def _edge_groups(self, bound: object) -> tuple[dict[str, Expr], dict[str, Expr]]:
        axis = self._axis
        arrived_since = axis.past(self._top) & self.input.passes
        ahead = axis.past(bound) & ~arrived_since
        return {"ties": axis.at(bound), "nulls": axis.key.is_null()}, {"ahead": ahead}

    def _is_listed(self, group: str) -> bool:
        return self._edge[group].hashes is not None

    def _may_grow(self) -> bool:
        """Whether a live source could add to the listed rows before the write. Such a row would
        be written without being remembered, and the next run would take it again."""
        if self._held or not self.destination.run.plan.writes or not is_recent(self._top):
            return False
        coarse = self._edge["ties"].count > 1 or self._axis.type == "date"
        open_nulls = bool(self._edge["nulls"].hashes)
        return open_nulls or (coarse and self._is_listed("ties"))

    def _hold(self, groups: list[Expr]) -> None:
        engine, frame, member = self.engine, self.input.frame, expr.any_of(groups).is_true()
        held = self.destination.run.hold(engine.filter(frame, member))
        self.input = replace(self.input, frame=engine.union(engine.filter(frame, ~member), held))

    def _only_new(self, measured: Mapping[str, Any]) -> bool:
        """A fresh batch lacks the rows below, or at, the bound that came before."""
        if (before := self._before) is None or measured["earlier"]:
            return False
        return before.had_earlier or bool(before.ties.count and not measured["tied"])

    def _survey_again(self) -> None:
        (measured,) = measure(self.engine, self.input.frame, [self.input_measures()])
        self.survey(measured)

    def _compare_with(self, before: WatermarkState, measured: Mapping[str, Any]) -> None:
        only_new = self._only_new(measured)
        groups = {
            "ties": (before.ties, self._edge["old ties"]),
            "nulls": (before.nulls, self._edge["nulls"]),
        }
        self._compared = {
            name: compare(then, now, self._returned(name, then, now), only_new)
            for name, (then, now) in groups.items()
        }
        if self._needs_proof and not self._proven(before):
            self._start, self._compared = Start(), {}
            self._survey_again()
            return
        for name, (then, now) in groups.items():
            self._report(name, then, now)
        same_ahead = before.ahead.same_rows(self._edge.get("old ahead", Seen()))
        nothing_past = not measured["past"] or (same_ahead and "old ahead" in self._edge)
        self.unchanged = nothing_past and not any(group.unseen for group in self._compared.values())
        if self._start.record and not only_new:
            fed_again = before.ahead.count - before.ahead.rejected
            self.judged_before = min(self._start.record.rejected, fed_again)

    def _returned(self, group: str, then: Seen, now: Seen) -> tuple[int, ...] | None:
        if now.hashes is not None or not then.hashes:
            return now.hashes
        known = self._member(group) & expr.row_hash(self.input.schema).is_in(then.hashes)
        return observe(self.engine, self.input, {"known": known}, {})["known"].hashes

    def _proven(self, before: WatermarkState) -> bool:
        earlier = self._edge["earlier"]
        same = before.earlier is not None and before.earlier.same_rows(earlier)
        return same and (earlier.count > 0 or self._compared["ties"].all_returned)

    def _report(self, name: str, then: Seen, now: Seen) -> None:
        group, field = self._compared[name], self.destination.strategy.field
        what = f"{_GROUPS[name]} in '{field}'"
        if group.unseen:
            self._note(
                warning(Code.LATE_ROWS_LOADED, f"Took {group.unseen:,} new rows that {what}.")
            )
        elif not group.decided and self.destination.write.keys:
            self._compared[name] = Comparison(now, unseen=now.count)  # A merge repeats nothing.
        elif not group.decided:
            message = (
                f"{now.count:,} input rows {what}, against {then.count:,} last time. There are too "
                "many, or they have changed, to tell which were loaded"
            )
            hint = "Use merge_keys=, or a finer watermark column."
            if now.count > then.count:
                raise fault(Code.UNDECIDABLE_ROWS, f"{message}.", hint)
            self._note(warning(Code.LATE_ROWS_SKIPPED, f"{message}, so none is taken.", hint))

    def _extra_copies(self, members: Frame, group: Comparison) -> Frame:
        engine = self.engine
        hashed = engine.with_columns(members, {HASH: expr.row_hash(self.input.schema)})
        numbered = engine.with_columns(hashed, {_COPY: expr.occurrence(col(HASH))})
        beyond = expr.any_of(
            col(HASH).is_in(hashes) & (col(_COPY) > taken)
            for taken, hashes in group.extra_copies.items()
        )
        return self._project(engine.filter(numbered, beyond))


def _highest(*values: Any) -> Any:
    return max((value for value in values if value is not None), default=None)
