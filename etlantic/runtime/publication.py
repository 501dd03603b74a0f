"""Gate, then publish: one sink's share of a run, from reading its state to confirming it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from etlantic.diagnostics import Code, warning
from etlantic.graph import Sink, WriteIntent, WriteMode
from etlantic.plan import PlannedWrite
from etlantic.runtime.commit import Commit
from etlantic.runtime.context import RunContext
from etlantic.runtime.gate import Gate, Scope
from etlantic.runtime.increments import Destination, Rows, Tracker, tracker_for
from etlantic.runtime.measures import measure
from etlantic.sdk import Frame, Record
from etlantic.transform import expr


class Publication:
    def __init__(
        self,
        run: RunContext,
        sink: Sink,
        plan: PlannedWrite,
        intent: WriteIntent,
        completes_run: Callable[[str], bool],
    ) -> None:
        self._run = run
        self._sink = sink
        self._plan = plan
        self._intent = intent
        self._completes_run = completes_run
        self.storage = run.profile.assets[sink.asset]
        self._target = self.storage.open(run.engine)
        self.commit = Commit(run, sink.name, self.storage, self._target, intent)
        self.tracker: Tracker | None = None
        self.asserted: Gate | None = None
        """A gate whose rules were checked by the write, and that awaits its row count."""
        self._kept: int | None = None
        self._rejected = 0
        self._measured: Mapping[str, Any] | None = None

    def track(self, rows: Rows) -> Tracker:
        plan = self._plan
        assert plan.increment is not None
        strategy, name = plan.increment.strategy, self._sink.name
        destination = Destination(
            self._run, name, self.storage, self._target, strategy, plan.resumes
        )
        self.tracker = tracker_for(destination, rows)
        return self.tracker

    def increment(self, whole: Frame) -> Frame:
        """The new rows of `whole`, surveying it now unless its gate has done so."""
        tracker, engine = self.tracker, self._run.engine
        if tracker is None:
            tracker = self.track(Rows(self._run.stable(whole), engine.schema(whole)))
            tracker.survey(*measure(engine, tracker.input.frame, [tracker.input_measures()]))
        return tracker.new_rows()

    @property
    def had_rejects(self) -> bool:
        return any(record.rejected for record in self._target.records[:1])

    def write_asserting(self, gate: Gate) -> bool:
        """Check the rules during the write. False means that a row broke one; nothing landed."""
        guarded = gate.asserting()
        if guarded is None:
            return False
        frame, is_refusal = guarded
        self.commit.send(self._prepared(frame), self._record())
        if self.commit.error is not None and is_refusal(self.commit.error):
            self.commit.record = None
            return False
        self.asserted = gate
        return True

    def pass_through(self, gate: Gate) -> None:
        """Count and judge a gate, measuring in the same pass what the state needs."""
        tracker = self.tracker
        if tracker and tracker.unchanged:
            gate.conclude()
            return
        gate.stabilize()
        if tracker and self._sink.prepare is None:
            (self._measured,) = gate.count([tracker.output_measures(gate.schema, gate.passes)])
        else:
            gate.count()
        self._kept, self._rejected = gate.passed_on, gate.invalid
        again = min(gate.invalid, tracker.judged_before) if tracker else 0
        gate.conclude([Scope(gate.rows - again, gate.invalid - again)])

    def write(self, frame: Frame) -> None:
        engine, tracker = self._run.engine, self.tracker
        frame = self._prepared(frame)
        appends = self._intent.mode is not WriteMode.REPLACE
        if appends:
            self.commit.check(engine.schema(frame))
        if tracker and tracker.unchanged:
            return
        if tracker and self._measured is None:
            frame = self._run.stable(frame) if self._kept is None else frame
            wanted = tracker.output_measures(engine.schema(frame), expr.TRUE)
            total, self._measured = measure(engine, frame, [{"rows": expr.count()}, wanted])
            self._kept = total["rows"]
        if appends and self._kept == 0 and self._target.schema is not None:
            return
        self.commit.send(frame, self._record())

    def confirm(self) -> None:
        run, name = self._run, self._sink.name
        written = self.commit.confirm()
        if gate := self.asserted:
            gate.rows = written.rows
            gate.conclude()
            run.journal.succeed(gate.node.name)
        elif self._kept not in (None, written.rows):
            message = f"{self._kept:,} rows were counted and {written.rows:,} written."
            hint = "The input changed during the run; pin it to a version to rule that out."
            run.journal.note(name, warning(Code.INPUT_MOVED, message, hint))
        run.journal.materialized(name, written)
        record = self.commit.record
        if self.tracker and record and (transition := self.tracker.transition(record)):
            run.journal.state_committed(name, transition)
        run.provide(self._sink.result, lambda: self.storage.read(run.engine, written.version))

    def _prepared(self, frame: Frame) -> Frame:
        return self._sink.prepare(frame) if self._sink.prepare else frame

    def _record(self) -> Record:
        name = self._sink.name
        record = self._run.new_record(name)
        if self.tracker:
            record = self.tracker.remember(record, self._measured or {}, self._kept or 0)
        return replace(record, rejected=self._rejected, completes_run=self._completes_run(name))
