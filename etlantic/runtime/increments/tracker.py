"""What every incremental strategy does, in the order that the runtime asks for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from etlantic.diagnostics import Diagnostic
from etlantic.graph import IncrementalStrategy, OutputRef, WriteIntent
from etlantic.plan import Bound, Span
from etlantic.results import StateTransitionResult
from etlantic.runtime.context import RunContext
from etlantic.runtime.gate import Scope
from etlantic.schema import Schema
from etlantic.sdk import Engine, Frame, Record, Seen, Storage, Target
from etlantic.transform import expr
from etlantic.transform.expr import Expr


@dataclass(frozen=True)
class Destination:
    run: RunContext
    """On the engine of the increment's input."""
    origin: OutputRef
    sink: str
    storage: Storage
    target: Target
    write: WriteIntent
    strategy: IncrementalStrategy
    resumes: bool


@dataclass(frozen=True)
class Rows:
    """The input of an increment, as it was before any gate dropped rows from it."""

    frame: Frame
    schema: Schema
    valid: Expr = expr.TRUE
    passes: Expr = expr.TRUE
    observed: dict[object, dict[str, Seen]] = field(default_factory=dict, init=False, repr=False)
    """What has been found out about groups of these rows, for all the sinks that they feed."""


class Tracker:
    """Takes every row and remembers nothing. Strategies override what they need."""

    unchanged = False
    """The target already holds all that this input can give it, so nothing is written."""
    judged_before = 0
    """Rows fed in again that the sink's own gate rejected last time."""
    commits_empty = False
    """Whether the state must be committed even with no rows."""
    moves_state = True
    streams = False
    """Whether its state is known beforehand, so that the rows need only one pass."""
    span: Span | None = None
    """The watermark values taken, for a replay."""

    def __init__(self, destination: Destination, rows: Rows) -> None:
        self.destination = destination
        self.engine = destination.run.engine
        self.input = rows

    def input_measures(self) -> Mapping[str, Expr]:
        return {}

    def scope(self, measured: Mapping[str, Any]) -> Scope | None:
        """The new rows, for the gate before the increment to judge. None means all rows."""
        return None

    def survey(self, measured: Mapping[str, Any]) -> None:
        """Decide which rows are new."""

    def new_rows(self) -> Frame:
        condition = expr.FALSE if self.unchanged else self.input.passes
        return self._project(self.engine.filter(self.input.frame, condition))

    def output_measures(self, schema: Schema, kept: Expr) -> Mapping[str, Expr]:
        return {}

    def reconcile(
        self, engine: Engine, frame: Frame, intent: WriteIntent
    ) -> tuple[Frame, WriteIntent]:
        """Adjust the finished rows, on the sink's engine, to what the target holds."""
        return frame, intent

    def remember(self, record: Record, measured: Mapping[str, Any], kept: int) -> Record:
        return record

    def transition(self, record: Record) -> StateTransitionResult | None:
        if record.watermark is None or not self.moves_state:
            return None
        before, after = (
            each.text if each else None for each in (self.bound_before, record.watermark.bound)
        )
        return StateTransitionResult(
            self.destination.storage.binding, self.destination.strategy.kind, before, after
        )

    @property
    def bound_before(self) -> Bound | None:
        return None

    def _project(self, frame: Frame) -> Frame:
        return self.engine.select(frame, list(self.input.schema))

    def _note(self, found: Diagnostic) -> None:
        self.destination.run.journal.note(self.destination.sink, found)
