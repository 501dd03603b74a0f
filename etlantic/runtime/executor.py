"""Do the work of one unit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from etlantic.diagnostics import ETLanticError
from etlantic.graph import Node, OutputRef, Persistence, QualityGate, Sink, Source, Step
from etlantic.interchange import hand_over
from etlantic.plan import Unit, UnitKind
from etlantic.runtime.artifacts import persist
from etlantic.runtime.attempts import with_retries
from etlantic.runtime.completion import Completion
from etlantic.runtime.context import RunContext, Unavailable
from etlantic.runtime.failures import bad_value, diagnose
from etlantic.runtime.gate import Gate
from etlantic.runtime.increments import Rows, Tracker
from etlantic.runtime.outputs import by_port
from etlantic.runtime.producers import Frames, Producers
from etlantic.runtime.publication import Publication
from etlantic.sdk import Frame

T = TypeVar("T")


class _Stopped(ETLanticError):
    """A node's failure is in the journal, and the rest of its unit cannot run."""

    def __init__(self, node: str) -> None:
        super().__init__(node)
        self.node = node


class Executor:
    def __init__(self, run: RunContext, producers: Producers) -> None:
        self._run = run
        self._journal = run.journal
        self._producers = producers
        self._publications: dict[str, Publication] = {}
        units = [unit for unit in run.plan.units if unit.kind is not UnitKind.BARRIER]
        self._last_unit = {name: unit for unit in units for name in unit.nodes}
        self._chain_of = {
            name: unit.nodes
            for unit in units
            if unit.kind is UnitKind.COMPUTE
            for name in unit.nodes
        }
        self._failed_source = run.workspace.share.held_by if run.workspace.share else None
        self.completion = Completion(run, self._publications)

    def execute(self, unit: Unit) -> None:
        work = {
            UnitKind.INSPECT: self._inspect,
            UnitKind.COMPUTE: self._compute,
            UnitKind.CONFIRM: self._confirm,
            UnitKind.BARRIER: self._note_failed_source,
        }[unit.kind]
        try:
            work(unit.nodes)
        except _Stopped as stop:
            for name in self._chain_of[unit.nodes[0]]:
                if name not in self._journal.finished:
                    self._journal.block(name, stop.node)

    def wind_up(self) -> None:
        """After a cancellation: find out about writes in flight, and close every other node."""
        for name, publication in self._publications.items():
            if publication.commit.record is not None:
                self.execute(self._last_unit[name])
        for node in self._run.plan.nodes:
            if node.name not in self._journal.finished:
                self._journal.cancel(node.name)

    @contextmanager
    def _on_behalf_of(self, name: str) -> Iterator[None]:
        """Record any error in the block as this node's failure."""
        try:
            yield
        except _Stopped:
            raise
        except Exception as error:
            if self._run.cancellation.cancelled:
                self._journal.cancel(name)
            elif isinstance(error, Unavailable):
                self._journal.block(name, error.node)
            elif (found := bad_value(self._run.on(name), name, error)) and found.node:
                # A lazy engine met the value only now, but it is the earlier step that failed.
                if found.node not in self._journal.root_causes:
                    self._journal.fail(found.node, [found])
                if found.node != name:
                    self._journal.block(name, found.node)
            else:
                self._journal.fail(name, diagnose(self._run.on(name), name, error))
            raise _Stopped(name) from error

    def _attempt(self, name: str, work: Callable[[], T]) -> T:
        with self._on_behalf_of(name):
            if self._run.cancellation.cancelled:
                raise Unavailable(name)
            self._journal.begin(name)
            return with_retries(self._run.on(name), name, work)

    def _succeed(self, name: str) -> None:
        run, planned = self._run.on(name), self._run.plan[name]
        kept = dict(planned.persisted)
        # A session reads a written result back from its target.
        written = run.plan[self._chain_of[name][-1]].write
        if (
            run.workspace.caches_steps
            and planned.kind == "step"
            and not (written and written.intent)
        ):
            kept = dict.fromkeys(run.graph[name].ports, Persistence.CACHE) | kept
        for port, mode in kept.items():
            self._attempt(name, partial(persist, run, OutputRef(name, port), mode))
        self._journal.succeed(name)

    def _note_failed_source(self, names: tuple[str, ...]) -> None:
        self._failed_source = next(
            (name for name in names if name in self._journal.root_causes), self._failed_source
        )

    def _inspect(self, names: tuple[str, ...]) -> None:
        (name,) = names
        run, sink, write = self._run.on(name), self._run.graph[name], self._run.plan[name].write
        assert isinstance(sink, Sink) and write
        with self._on_behalf_of(name):
            open_target = partial(Publication, run, sink, write, self.completion.rides_on)
            self._publications[name] = with_retries(run, name, open_target)

    def _confirm(self, names: tuple[str, ...]) -> None:
        (name,) = names
        if name not in self._journal.finished:
            with self._on_behalf_of(name):
                self._publications[name].confirm()
            self._journal.succeed(name)

    def _compute(self, names: tuple[str, ...]) -> None:
        nodes = [self._run.graph[name] for name in names]
        needed = [*names, *(ref.node for ref in nodes[0].upstream)]
        if self._failed_source and self._writes(names[-1]):
            needed.append(self._failed_source)
        if failed := next((name for name in needed if name in self._journal.root_causes), None):
            raise _Stopped(failed)
        for node in nodes:
            match node:
                case Source():
                    self._produce(node, partial(self._producers.read, node))
                case Step():
                    self._produce(node, partial(self._call, node))
                case QualityGate():
                    self._gate(node)
                case Sink() if self._writes(node.name):
                    self._write(node)
                case Sink():
                    self._produce(node, partial(self._pass_on, node))

    def _produce(self, node: Node, work: Callable[[], Frames]) -> None:
        frames = self._attempt(node.name, work)
        for port in frames:
            self._run.provide(OutputRef(node.name, port), partial(frames.__getitem__, port))
        self._succeed(node.name)

    def _call(self, step: Step) -> Frames:
        inputs = {name: self._input(step, ref) for name, ref in step.inputs.items()}
        on_demand = {name: partial(self._await, step, ref) for name, ref in step.on_demand.items()}
        return self._producers.call(step, inputs | on_demand)

    def _pass_on(self, sink: Sink) -> Frames:
        frame = self._input(sink, sink.input)
        frame = sink.prepare(frame) if sink.prepare else frame
        return by_port(self._run.on(sink.name).engine, sink.name, sink.ports, frame)

    def _gate(self, node: QualityGate) -> None:
        run, plan = self._run.on(node.name), self._run.plan[node.name].gate
        assert plan is not None
        gate = self._attempt(
            node.name, lambda: Gate(run, node, plan, self._input(node, node.input))
        )
        if plan.sink is None:
            self._attempt(node.name, partial(gate.judge, self._survey))
        else:
            publication = self._publications[plan.sink]
            hopeful = plan.may_assert and not self._expects_rejects(plan.sink)
            if hopeful and self._attempt(plan.sink, partial(publication.write_asserting, gate)):
                return
            self._attempt(node.name, partial(gate.judge, publication.pass_through))
        self._succeed(node.name)

    def _survey(self, gate: Gate) -> None:
        """Count a gate and, in the same pass, measure the increments that are taken from it."""
        gate.stabilize()
        rows = Rows(gate.flagged, gate.schema, gate.valid, gate.passes)
        trackers: dict[str, Tracker] = {}
        for sink in gate.plan.surveys:
            if sink not in self._journal.finished:
                with self._apart(sink):
                    trackers[sink] = self._publications[sink].track(rows)
        measured = gate.count([tracker.input_measures() for tracker in trackers.values()])
        surveyed = list(zip(trackers.items(), measured, strict=True))
        gate.conclude([tracker.scope(values) or gate.whole for (_, tracker), values in surveyed])
        for (sink, tracker), values in surveyed:
            with self._apart(sink):
                tracker.survey(values)

    @contextmanager
    def _apart(self, sink: str) -> Iterator[None]:
        """Work for a sink of another unit: its failure is the sink's, and this unit goes on."""
        try:
            with self._on_behalf_of(sink):
                yield
        except _Stopped:
            return

    def _write(self, sink: Sink) -> None:
        publication = self._publications[sink.name]
        if not publication.asserted:
            self._attempt(sink.name, lambda: publication.write(self._input(sink, sink.input)))

    def _writes(self, name: str) -> bool:
        write = self._run.plan[name].write
        return bool(write and write.intent)

    def _expects_rejects(self, sink: str) -> bool:
        """An aborted write is wasted, so count first if the last run or this input had rejects."""
        first = self._run.graph[self._chain_of[sink][0]]
        feeding = (self._journal.finished[ref.node].validation for ref in first.upstream)
        return self._publications[sink].had_rejects or any(v and v.invalid_records for v in feeding)

    def _input(self, node: Node, ref: OutputRef) -> Frame:
        run, planned = self._run, self._run.plan[node.name]
        frame = run.output(ref)
        if sink := planned.narrowed_for:
            write = run.plan[sink].write
            if write and write.increment and write.increment.of == ref:
                if sink in self._journal.root_causes:
                    raise Unavailable(sink)
                frame = self._publications[sink].increment(run.on(ref.node), frame)
        for crossing in planned.hand_overs:
            if crossing.input == ref:
                engines = run.on(ref.node).engine, run.on(node.name).engine
                return hand_over(frame, *engines, crossing.interchange)
        return frame

    def _await(self, step: Step, ref: OutputRef) -> Frame:
        if ref.node in self._last_unit:
            self._run.wait_for([self._last_unit[ref.node].id])
        return self._input(step, ref)
