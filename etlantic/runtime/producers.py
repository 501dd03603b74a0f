"""One attempt at reading a source or calling a step."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from etlantic.diagnostics import Code, keep_secrets_in, warning
from etlantic.graph import QualityGate, Source, Step, StrategyKind
from etlantic.plan import Cancellation
from etlantic.runtime.attempts import bounded
from etlantic.runtime.awaiting import Awaiter
from etlantic.runtime.context import RunContext
from etlantic.runtime.increments.feed import is_fed
from etlantic.runtime.lifecycle import Resources, through
from etlantic.runtime.logs import step_context
from etlantic.runtime.outputs import by_port
from etlantic.runtime.process import call_in_process
from etlantic.sdk import Frame, RunCall, Schema, Settling, StepCall

Frames = Mapping[str, Frame]


class Producers:
    def __init__(self, run: RunContext, awaiter: Awaiter, interruptible: bool) -> None:
        """With `interruptible`, a cancelled run does not wait for a step that cannot be stopped."""
        self._run = run
        self._awaiter = awaiter
        self._interruptible = (
            interruptible and run.profile.concurrency > 1 and not run.graph.sequential
        )
        self.resources = Resources(run.profile.resources, awaiter)
        self.run_call = RunCall(run.id, run.plan)
        self._feeds = {
            increment.of.node
            for node in run.plan.nodes
            if (increment := node.write and node.write.increment)
            and increment.strategy.kind is StrategyKind.CHANGE_FEED
        }

    def read(self, source: Source) -> Frames:
        return self._within_limits(source.name, partial(self._read, source))

    def call(self, step: Step, inputs: Frames) -> Frames:
        run = self._run
        attempt = run.journal.attempt(step.name)
        call = StepCall(self.run_call, step.name, step.tags, attempt, step.parameters)
        core = partial(self._within_limits, step.name, partial(self._call, step, inputs))
        with step_context(run.plan, run.id, step.name, attempt):
            returned = through(run.profile.step_middleware, call, core, self._awaiter)
        if not run.profile.step_middleware:
            return returned  # type: ignore[no-any-return]
        return by_port(run.on(step.name).engine, step.name, step.outputs, returned)

    def _within_limits(self, name: str, work: Callable[[Cancellation], Frames]) -> Frames:
        run = self._run.on(name)

        def computed(stop: Cancellation) -> Frames:
            # A lazy engine has done nothing yet, and the limit is meant for the work.
            return {port: run.hold(frame) for port, frame in work(stop).items()}

        if run.plan[name].timeout:
            return bounded(run, name, computed)
        return bounded(run, name, work) if self._interruptible else work(run.cancellation)

    def _read(self, source: Source, _: Cancellation) -> Frames:
        run = self._run.on(source.name)
        storage, engine = run.profile.storage(source.asset), run.engine
        if source.if_absent is not None and not storage.exists(engine):
            run.absent_sources.add(source.name)
            message = f"The optional {storage.binding} does not exist, so it has no rows."
            run.journal.note(source.name, warning(Code.OPTIONAL_SOURCE_ABSENT, message))
            return {"result": engine.empty(source.if_absent)}
        if isinstance(storage, Settling) and self._read_in_increments_only(source):
            return {"result": storage.outline(engine)}
        version = run.plan[source.name].pinned_to
        if version is None and (
            run.profile.history or run.profile.artifacts or source.name in self._feeds
        ):
            version = storage.version(engine)
        run.versions[source.name] = version
        run.journal.record(source.name, version=version)
        frame = storage.read(engine, version, schema=source.schema)
        frame = run.hold(frame) if source.snapshot and run.plan.writes else frame
        return by_port(engine, source.name, source.ports, frame)

    def _read_in_increments_only(self, source: Source) -> bool:
        plan = self._run.plan
        readers = (plan[name] for name in self._run.graph.consumers[source.name] if plan[name].runs)
        writes = [plan[each.narrowed_for].write if each.narrowed_for else None for each in readers]
        return bool(writes) and all(
            write and write.increment and is_fed(write.increment.strategy, write.span)
            for write in writes
        )

    def _call(self, step: Step, inputs: Frames, stop: Cancellation) -> Frames:
        engine = self._run.on(step.name).engine
        planned, journal = self._run.plan[step.name], self._run.journal
        keep_secrets_in(step.parameters)
        if planned.fallback and journal.attempt(step.name) == 1:
            journal.note(step.name, warning(Code.NATIVE_FALLBACK, planned.fallback))
        if planned.portable and step.portable:
            from etlantic.runtime.portable import apply  # Native pipelines are spared its imports.

            arguments = {**inputs, **step.parameters}
            outputs = apply(step.portable, engine, arguments, step.name, journal.started_at)
            return dict(zip(step.outputs, outputs.values(), strict=True))
        function = step.implementations[planned.engine]
        if step.mode == "process":
            return call_in_process(engine, step, function, inputs, stop)
        inputs = {
            name: engine.lend(each) if name in step.inputs else each
            for name, each in inputs.items()
        }
        resources = {keyword: self.resources.get(name) for keyword, name in step.resources.items()}
        returned = self._awaiter.resolve(function(**inputs, **step.parameters, **resources), stop)
        return by_port(engine, step.name, step.outputs, returned, self._promised(step))

    def _promised(self, step: Step) -> dict[str, Schema]:
        """The schemas that gates expect of a step's outputs. They type an empty result."""
        graph = self._run.graph
        gates = (
            node
            for node in map(graph.__getitem__, graph.consumers[step.name])
            if isinstance(node, QualityGate)
        )
        return {
            gate.input.port: found.schema for gate in gates if (found := gate.contract_at("result"))
        }
