"""Gate, then publish: one sink's share of a run, from reading its state to confirming it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from etlantic.diagnostics import Code, Severity, warning
from etlantic.graph import Sink, WriteIntent, WriteMode
from etlantic.plan import PlannedWrite
from etlantic.results import MaterializationResult
from etlantic.runtime.commit import Commit
from etlantic.runtime.context import RunContext
from etlantic.runtime.gate import Gate, Scope
from etlantic.runtime.increments import Destination, Rows, Tracker, tracker_for
from etlantic.runtime.measures import measure
from etlantic.runtime.merging import count_rows, one_per_key, without_deletes
from etlantic.runtime.multisets import steady_columns, subtract
from etlantic.sdk import Frame, Record
from etlantic.transform import expr


class Publication:
    def __init__(
        self, run: RunContext, sink: Sink, plan: PlannedWrite, completes_run: Callable[[str], bool]
    ) -> None:
        self._run = run
        self._sink = sink
        self._plan = plan
        self._intent = plan.intent or sink.write or WriteIntent.append()
        self._completes_run = completes_run
        self.storage = run.profile.storage(sink.asset)
        self.tracker: Tracker | None = None
        self.asserted: Gate | None = None
        """A gate whose rules were checked by the write, and that awaits its row count."""
        self._kept: int | None = None
        self._rejected = 0
        self._measured: Mapping[str, Any] | None = None
        self._open()
        if plan.intent and not plan.resumes and self._target.schema is not None:
            self._prefetch()

    def track(self, rows: Rows) -> Tracker:
        plan = self._plan
        assert plan.increment is not None
        destination = Destination(
            run=self._run.on(plan.increment.of.node),
            origin=plan.increment.of,
            sink=self._sink.name,
            storage=self.storage,
            target=self._target,
            write=self._intent,
            strategy=plan.increment.strategy,
            resumes=plan.resumes,
        )
        self.tracker = tracker_for(destination, rows, plan.span)
        return self.tracker

    def increment(self, run: RunContext, whole: Frame) -> Frame:
        """The new rows of `whole`, surveying it now unless its gate has done so."""
        if self.tracker is None:
            tracker = self.track(Rows(whole, run.engine.schema(whole)))
            if not tracker.streams:
                tracker.input = replace(tracker.input, frame=run.stable(whole))
            self.tracker = None  # A retry must not find a survey that is half done.
            tracker.survey(*measure(run.engine, tracker.input.frame, [tracker.input_measures()]))
            self.tracker = tracker
        return self.tracker.new_rows()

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
        self._raise_if_retryable()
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
        engine, tracker, mode = self._run.engine, self.tracker, self._intent.mode
        exists = self._target.schema is not None
        if mode is WriteMode.SKIP_IF_EXISTS and exists:
            skipped = warning(
                Code.WRITE_SKIPPED, f"{self.storage.binding} exists, so it is left alone."
            )
            self._run.journal.note(self._sink.name, replace(skipped, severity=Severity.INFO))
            return
        frame = self._prepared(frame)
        self.commit.intent = self._planned_intent
        if tracker and tracker.streams:
            if tracker.unchanged:
                return
            tracker = None  # It needs no counts, and a pass to get them would read the rows twice.
        self.commit.check(engine.schema(frame))
        if tracker and tracker.unchanged:
            return
        if self._kept is None and (tracker or self._intent.keys or self._plan.only_missing):
            frame = self._run.stable(frame)
        if tracker and self._measured is None:
            wanted = tracker.output_measures(engine.schema(frame), expr.TRUE)
            total, self._measured = measure(engine, frame, [{"rows": expr.count()}, wanted])
            self._kept = total["rows"]
        batch, self.commit.intent = self._reconciled(frame)
        rows = self._kept if batch is frame else count_rows(engine, batch)
        if batch is not frame or mode is WriteMode.MERGE:
            self._kept = None  # The store's count is then not one to expect.
        adds = mode in (WriteMode.APPEND, WriteMode.MERGE)
        if not (adds and exists and rows == 0) or (self.tracker and self.tracker.commits_empty):
            self.commit.send(batch, self._record(rows or 0))
            self._raise_if_retryable()

    def confirm(self) -> None:
        run, name = self._run, self._sink.name
        written = replace(self.commit.confirm(), mode=self._intent.mode)
        if gate := self.asserted:
            gate.rows = written.rows
            gate.conclude()
            run.journal.succeed(gate.node.name)
        elif self.commit.record and self._kept not in (None, written.rows):
            message = f"{self._kept:,} rows were counted and {written.rows:,} written."
            hint = "The input changed during the run; pin it to a version to rule that out."
            run.journal.note(name, warning(Code.INPUT_MOVED, message, hint))
        self._report(written)
        if self._plan.read_back and self.commit.record:
            self._prefetch()
        run.provide(self._sink.result, lambda: self.storage.read(run.engine, written.version))

    def _report(self, written: MaterializationResult) -> None:
        journal, name, record = self._run.journal, self._sink.name, self.commit.record
        journal.materialized(name, written)
        if self.tracker:
            journal.record(name, span=self.tracker.span)
            if record and (transition := self.tracker.transition(record)):
                journal.state_committed(name, transition)

    def _prefetch(self) -> None:
        """Take work off the path of a later step. With one worker, nothing would overlap it."""
        try:
            if self._run.profile.concurrency > 1:
                self._target.prefetch()
        except Exception as error:  # noqa: BLE001 - a lasting fault recurs where it matters
            message = f"Reading ahead failed: {self._run.engine.classify(error).message}"
            self._run.journal.note(self._sink.name, warning(Code.NODE_FAILED, message))

    def _open(self) -> None:
        intent = self._intent
        intent = WriteIntent.replace() if intent.mode is WriteMode.SKIP_IF_EXISTS else intent
        self._target = self.storage.open(self._run.engine)
        self.commit = Commit(self._run, self._sink.name, self.storage, self._target, intent)
        self._planned_intent = intent

    def _reconciled(self, frame: Frame) -> tuple[Frame, WriteIntent]:
        """The rows to send and how, given what the target holds."""
        engine, intent = self._run.engine, self._planned_intent
        exists = self._target.schema is not None
        if intent.keys:
            intent = replace(intent, order_by=intent.order_by or self._natural_order(frame))
            frame = one_per_key(engine, frame, intent)
        if self._plan.only_missing and exists:
            names = list(engine.schema(frame))
            identity = steady_columns(engine, names, frame, frame)
            frame = engine.select(
                subtract(engine, frame, self.storage.read(engine), identity), names
            )
        if self.tracker:
            frame, intent = self.tracker.reconcile(engine, frame, intent)
        if intent.mode is WriteMode.MERGE and exists:
            return frame, intent
        frame, _ = without_deletes(engine, frame, intent)
        mode = WriteMode.APPEND if intent.mode is WriteMode.MERGE else intent.mode
        return frame, WriteIntent(mode, intent.evolve)

    def _natural_order(self, frame: Frame) -> str | None:
        """The sink's watermark says which of two rows is newer, if it reaches the target."""
        strategy = self._sink.increment and self._sink.increment.strategy
        if not strategy or strategy.descending:
            return None
        schema = self._run.engine.schema(frame)
        return next(
            (name for name in (strategy.field, strategy.target_field) if name in schema), None
        )

    def _raise_if_retryable(self) -> None:
        """A retry needs to know now, and for sure, that the write did not land."""
        if self.commit.error is None or self._run.plan[self._sink.name].retry is None:
            return
        try:
            self.commit.confirm(quietly=True)
        except Exception:
            if self.tracker is None:  # An increment holds only for the state that it was cut from.
                self._open()
            raise

    def _prepared(self, frame: Frame) -> Frame:
        return self._sink.prepare(frame) if self._sink.prepare else frame

    def _record(self, rows: int = 0) -> Record:
        name = self._sink.name
        record = self._run.new_record(name)
        if self.tracker:
            record = self.tracker.remember(record, self._measured or {}, rows)
        return replace(record, rejected=self._rejected, completes_run=self._completes_run(name))
