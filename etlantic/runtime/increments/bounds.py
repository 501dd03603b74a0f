"""Where a watermark starts from, and the type that it is compared in."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from etlantic import serialization
from etlantic.diagnostics import Code, fault
from etlantic.graph import IncrementalStrategy
from etlantic.runtime.increments.tracker import Destination
from etlantic.schema import TEMPORAL, Schema, is_numeric
from etlantic.sdk import Record
from etlantic.transform import expr
from etlantic.transform.expr import Expr, col


@dataclass(frozen=True)
class Axis:
    """The input's watermark column and the target's, made comparable."""

    type: str
    key: Expr
    anchor: Expr | None
    """None if the target has no column that compares with the key."""
    by_day: bool = False
    """The target keeps only the date of a key that has a time."""

    @classmethod
    def between(cls, strategy: IncrementalStrategy, source: Schema, target: Schema | None) -> Axis:
        field, target_field = strategy.field or "", strategy.target_field
        if target is None or target_field is None or target_field not in target:
            return cls(source[field], col(field), None)
        common = _common_type(source[field], target[target_field])
        if common is None:
            return cls(source[field], col(field), None)
        by_day = target[target_field] == "date" != common
        return cls(common, _as(common, field, source), _as(common, target_field, target), by_day)

    def past(self, bound: object) -> Expr:
        return ~self.key.is_null() if bound is None else self.key > bound

    def at(self, bound: object) -> Expr:
        return expr.FALSE if bound is None else self.key.equals(bound)

    def below(self, bound: object) -> Expr:
        return expr.FALSE if bound is None else self.key < bound


def _common_type(key: str, anchor: str) -> str | None:
    if key == anchor or (is_numeric(key) and is_numeric(anchor)):
        return key
    if key in TEMPORAL and anchor in TEMPORAL:
        return max(key, anchor, key=TEMPORAL.index)
    other = anchor if key == "string" else key if anchor == "string" else ""
    return other if other in TEMPORAL or is_numeric(other) else None


def _as(type_: str, name: str, schema: Schema) -> Expr:
    fits = schema[name] == type_ or (is_numeric(schema[name]) and is_numeric(type_))
    return col(name) if fits else col(name).try_cast(type_)


def is_recent(bound: object) -> bool:
    """Whether a date, a time or the ISO text of one is of today in some time zone."""
    today = datetime.now(UTC).date()
    return str(bound)[:10] in {str(today + timedelta(days)) for days in (-1, 0, 1)}


@dataclass(frozen=True)
class Start:
    floor: Any = None
    """Rows past this are new. None means every row."""
    stored: Any = None
    """The highest value of the target's own watermark column."""
    record: Record | None = None
    """The record that says which rows at the floor were seen, if one can be trusted."""


def find_start(destination: Destination, axis: Axis) -> Start:
    target, engine = destination.target, destination.run.engine
    if not destination.resumes or target.schema is None:
        return Start()
    record = _trusted_record(destination, axis)
    if record and (state := record.watermark):
        _check_reader(destination, state.reader)
        return Start(state.bound and state.bound.value, state.stored and state.stored.value, record)
    if axis.anchor is not None:
        table = destination.storage.read(engine)
        highest = engine.aggregate(table, {"highest": expr.maximum(axis.anchor)})["highest"]
        return Start(highest, highest)
    if destination.strategy.target_field is None:
        table = engine.limit(destination.storage.read(engine), 1)
        if engine.aggregate(table, {"rows": expr.count()})["rows"]:
            raise fault(
                Code.STATE_LOST,
                f"{destination.storage.binding} has rows, but no record of how far "
                f"'{destination.strategy.field}' was read that still holds for them.",
                "Run a refresh, or name the column that carries the watermark with target_field=.",
            )
    return Start()


def _trusted_record(destination: Destination, axis: Axis) -> Record | None:
    """Ours is the newest under our name or, if there is none, the newest: we were renamed."""
    target = destination.target
    if axis.anchor is not None and not target.undisturbed:
        return None
    with_state = [record for record in target.records if record.watermark]
    ours = [record for record in with_state if record.sink == destination.sink] or with_state
    if not ours or (state := ours[0].watermark) is None:
        return None
    age = target.records.index(ours[0])
    holds = age == 0 if axis.anchor is not None else age < target.retained
    same_axis = (state.field, state.type) == (destination.strategy.field, axis.type)
    return ours[0] if holds and same_axis else None


def reader_of(destination: Destination) -> tuple[str, str] | None:
    if destination.strategy.target_field is not None:
        return None
    plan, node = destination.run.plan, destination.origin.node
    while plan[node].kind == "gate":
        node = plan[node].inputs[0].node
    return plan.pipeline, serialization.fingerprint(str(plan[node].binding or node))


def _check_reader(destination: Destination, then: tuple[str, str] | None) -> None:
    """A pipeline may be renamed, or its source moved. With both changed, it is another one."""
    now = reader_of(destination)
    if then and now and then[0] != now[0] and then[1] != now[1]:
        raise fault(
            Code.STATE_LOST,
            f"The watermark of {destination.storage.binding} is that of the pipeline '{then[0]}', "
            "which reads another source.",
            "Give each a target of its own. If this is that pipeline, run it once under that name.",
        )
