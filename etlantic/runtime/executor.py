"""Do the work of one unit."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from etlantic.diagnostics import Code, ETLanticError, fault, quoted, warning
from etlantic.graph import Node, OutputRef, QualityGate, Sink, Source, Step
from etlantic.plan import RunIntent, Unit, UnitKind
from etlantic.runtime.completion import Completion
from etlantic.runtime.context import RunContext, Unavailable
from etlantic.runtime.failures import diagnose
from etlantic.runtime.gate import Gate
from etlantic.runtime.increments import Rows, Tracker
from etlantic.runtime.publication import Publication
from etlantic.sdk import Frame


class _Stopped(ETLanticError):
    """A node's failure is in the journal, and the rest of its unit cannot run."""

    def __init__(self, node: str) -> None:
        super().__init__(node)
        self.node = node


class Executor:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._journal = run.journal
        self._publications: dict[str, Publication] = {}
        self._last_unit = {name: unit for unit in run.plan.units for name in unit.nodes}
        self._computed_in = {
            name: unit
            for unit in run.plan.units
            if unit.kind is UnitKind.COMPUTE
            for name in unit.nodes
        }
        self.completion = Completion(run, self._publications)
        self.cancelled = False

    def execute(self, unit: Unit) -> None:
        work = {
            UnitKind.INSPECT: self._inspect,
            UnitKind.COMPUTE: self._compute,
            UnitKind.CONFIRM: self._confirm,
        }[unit.kind]
        try:
            work(unit.nodes)
        except _Stopped as stop:
            for name in self._computed_in[unit.nodes[0]].nodes:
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
            if self.cancelled:
                self._journal.cancel(name)
            elif isinstance(error, Unavailable):
                self._journal.block(name, error.node)
            else:
                self._journal.fail(name, diagnose(self._run, name, error))
            raise _Stopped(name) from error

    @contextmanager
    def _running(self, name: str) -> Iterator[None]:
        with self._on_behalf_of(name):
            if self.cancelled:
                raise Unavailable(name)
            self._journal.begin(name)
            yield

    def _inspect(self, names: tuple[str, ...]) -> None:
        (name,) = names
        sink, write = self._run.graph[name], self._run.plan[name].write
        assert isinstance(sink, Sink) and write and write.intent
        with self._on_behalf_of(name):
            self._publications[name] = Publication(
                self._run, sink, write, write.intent, self.completion.rides_on
            )

    def _confirm(self, names: tuple[str, ...]) -> None:
        (name,) = names
        if name not in self._journal.finished:
            with self._on_behalf_of(name):
                self._publications[name].confirm()
            self._journal.succeed(name)

    def _compute(self, names: tuple[str, ...]) -> None:
        nodes = [self._run.graph[name] for name in names]
        needed = (*names, *(ref.node for ref in nodes[0].upstream))
        if failed := next((name for name in needed if name in self._journal.root_causes), None):
            raise _Stopped(failed)
        for node in nodes:
            match node:
                case Source():
                    self._read(node)
                case Step():
                    self._call(node)
                case QualityGate():
                    self._gate(node)
                case Sink():
                    self._write(node)

    def _read(self, source: Source) -> None:
        run = self._run
        with self._running(source.name):
            storage = run.profile.assets[source.asset]
            if source.if_absent is not None and not storage.exists(run.engine):
                frame = run.engine.empty(source.if_absent)
                run.absent_sources.add(source.name)
                message = f"The optional {storage.binding} does not exist, so it has no rows."
                self._journal.note(source.name, warning(Code.OPTIONAL_SOURCE_ABSENT, message))
            else:
                frame = storage.read(run.engine)
            fixes = source.snapshot and run.plan.intent is not RunIntent.VALIDATE
            self._provide(source.result, run.hold(frame) if fixes else frame)
        self._journal.succeed(source.name)

    def _call(self, step: Step) -> None:
        with self._running(step.name):
            inputs = {name: self._input(step, ref) for name, ref in step.inputs.items()}
            on_demand = {name: partial(self._await, ref) for name, ref in step.on_demand.items()}
            function = step.implementations[self._run.plan[step.name].engine]
            returned = function(**inputs, **on_demand, **step.parameters)
            for port, frame in _by_port(step, returned).items():
                self._provide(OutputRef(step.name, port), frame)
        self._journal.succeed(step.name)

    def _gate(self, node: QualityGate) -> None:
        plan = self._run.plan[node.name].gate
        assert plan is not None
        with self._running(node.name):
            gate = Gate(self._run, node, plan, self._input(node, node.input))
        publication = self._publications[plan.sink] if plan.sink else None
        if plan.sink and publication and plan.may_assert and not self._expects_rejects(plan.sink):
            with self._running(plan.sink):
                if publication.write_asserting(gate):
                    return
        with self._running(node.name):
            if publication:
                publication.pass_through(gate)
            else:
                self._survey(gate)
        self._journal.succeed(node.name)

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
        scopes = [
            tracker.scope(values)
            for tracker, values in zip(trackers.values(), measured, strict=True)
        ]
        gate.conclude([scope or gate.whole for scope in scopes])
        for (sink, tracker), values in zip(trackers.items(), measured, strict=True):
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
        publication = self._publications.get(sink.name)
        if publication and publication.asserted:
            return
        with self._running(sink.name):
            frame = self._input(sink, sink.input)
            if publication:
                publication.write(frame)
                return
            self._provide(sink.result, sink.prepare(frame) if sink.prepare else frame)
        self._journal.succeed(sink.name)

    def _expects_rejects(self, sink: str) -> bool:
        """An aborted write is wasted, so count first if the last run or this input had rejects."""
        first = self._run.graph[self._computed_in[sink].nodes[0]]
        feeding = (self._journal.finished[ref.node].validation for ref in first.upstream)
        return self._publications[sink].had_rejects or any(v and v.invalid_records for v in feeding)

    def _input(self, node: Node, ref: OutputRef) -> Frame:
        frame = self._run.output(ref)
        if sink := self._run.plan[node.name].narrowed_for:
            write = self._run.plan[sink].write
            if write and write.increment and write.increment.of == ref:
                if sink in self._journal.root_causes:
                    raise Unavailable(sink)
                return self._publications[sink].increment(frame)
        return frame

    def _await(self, ref: OutputRef) -> Frame:
        self._run.wait_for([self._last_unit[ref.node].id])
        return self._run.output(ref)

    def _provide(self, ref: OutputRef, frame: Frame) -> None:
        engine = self._run.engine
        if not engine.is_frame(frame):
            hint = "Is a return statement missing?" if frame is None else None
            message = f"'{ref.node}' gave a {type(frame).__name__}, not a {engine.name} DataFrame."
            raise fault(Code.NOT_A_FRAME, message, hint)
        engine.schema(
            frame
        )  # A lazy engine reports an unknown column here, under this node's name.
        self._run.provide(ref, lambda: frame)


def _by_port(step: Step, returned: Any) -> Mapping[str, Frame]:
    if isinstance(returned, Mapping) and set(returned) == set(step.outputs):
        return returned
    if len(step.outputs) == 1:
        return {step.outputs[0]: returned}
    message = f"'{step.name}' must return a dict with the keys {quoted(step.outputs)}."
    raise fault(Code.NOT_A_FRAME, message)
