"""How much of a pipeline one call runs: all of it, or a part that a context of frames feeds."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any

from etlantic import (
    DebugSession,
    Pipeline,
    PipelineRunResult,
    Profile,
    RunIntent,
    RunRequest,
    RunSelection,
    Status,
)
from etlantic.sdk import Engine, Frame, Staging, did_you_mean
from sparkforge_compat.errors import ExecutionError
from sparkforge_compat.lowering import Lowering, node_names, output_of, writes
from sparkforge_compat.ordering import declared_inputs, in_run_order
from sparkforge_compat.steps import (
    AnyStep,
    BronzeStep,
    ColumnRules,
    GoldStep,
    SilverStep,
    TableStep,
)
from sparkforge_compat.transforms import with_params

Context = MutableMapping[str, Any]
StepParams = Mapping[str, Mapping[str, Any]]
Stored = Callable[[TableStep], Frame | None]
"""Reads a step's table, if it exists."""

_UNCHECKED = "_sparkforge_unchecked"
"""On a bronze step's valid rows: the frame that they were taken from."""


class Whole:
    """Every step, on the given bronze sources."""

    writes = True

    def __init__(self, sources: Mapping[str, Any] | None) -> None:
        self.sources = sources or {}

    def choose(
        self, steps: Sequence[AnyStep], intent: RunIntent, stored: Stored
    ) -> Sequence[AnyStep]:
        return steps

    def warnings(self, steps: Sequence[AnyStep]) -> list[str]:
        return []

    def run(self, lowering: Lowering, profile: Profile, request: RunRequest) -> PipelineRunResult:
        return Pipeline.from_graph(lowering.graph).run(profile, request)

    def reported(self, lowering: Lowering, result: PipelineRunResult) -> Sequence[AnyStep]:
        return lowering.steps


class Tagged(Whole):
    """The steps that have any of these tags, and the sources that they need."""

    def __init__(self, sources: Mapping[str, Any] | None, tags: Sequence[str]) -> None:
        super().__init__(sources)
        self._selection = RunSelection.matching(tags=tags)

    def run(self, lowering: Lowering, profile: Profile, request: RunRequest) -> PipelineRunResult:
        return super().run(lowering, profile, replace(request, selection=self._selection))

    def reported(self, lowering: Lowering, result: PipelineRunResult) -> Sequence[AnyStep]:
        return [step for step in lowering.steps if result[step.name].status.was_included]


@dataclass(kw_only=True)
class Part(Whole):
    """The steps from `first` to `last` in run order. Their results are put in `context`.

    An earlier step's result comes from the context, or else from its table. It is never computed
    again, except that a bronze frame is checked once, and an existing table too.
    """

    context: Context
    first: str | None = None
    last: str | None = None
    writes: bool = True
    params: StepParams | None = None
    rules: ColumnRules | None = None
    """In place of the rules of `last`."""
    layers: Mapping[str, str] | None = None
    """The layer of each name in the context that is no step."""
    forgets_later: bool = False
    sources: dict[str, Any] = field(default_factory=dict, init=False)
    _asked: list[str] = field(default_factory=list, init=False)
    _at_hand: set[str] = field(default_factory=set, init=False)

    def choose(
        self, steps: Sequence[AnyStep], intent: RunIntent, stored: Stored
    ) -> Sequence[AnyStep]:
        steps = in_run_order(steps)
        names = [step.name for step in steps]
        start = 0 if self.first is None else _position(names, self.first)
        stop = len(steps) if self.last is None else _position(names, self.last) + 1
        asked = [self._as_asked(step) for step in steps[start:stop]]
        self._asked = names[start:stop]
        bronzes = {step.source_bronze for step in asked if isinstance(step, SilverStep)} - {""}
        strangers = [name for name in (*self.context, *sorted(bronzes)) if name not in names]
        earlier = [
            *(self._step_for(name, name in bronzes) for name in dict.fromkeys(strangers)),
            *steps[:start],
            *(step for step in steps[stop:] if isinstance(step, BronzeStep)),
        ]
        for step in steps[stop:] if self.forgets_later else ():
            if not isinstance(step, BronzeStep):
                self.context.pop(step.name, None)
        known = {step.name for step in earlier}
        needed = {name for step in asked for name in declared_inputs(step, known)}
        recheck = intent is RunIntent.INCREMENTAL
        feeding = self._feeding(earlier, needed, recheck, stored)
        chosen = [*feeding, *asked] if any(map(writes, asked)) else asked
        self.sources = {
            step.name: unchecked(self.context[step.name])
            for step in chosen
            if isinstance(step, BronzeStep) and step.name in self.context.keys() - self._at_hand
        }
        return chosen

    def warnings(self, steps: Sequence[AnyStep]) -> list[str]:
        """No error, since one set of params may serve several lists of steps."""
        names = [step.name for step in steps]
        return [
            f"step_params names '{name}', which is no step, so they were not used. "
            + (did_you_mean(str(name), names) or f"The steps are {names}")
            for name in self.params or ()
            if name not in names
        ]

    def run(self, lowering: Lowering, profile: Profile, request: RunRequest) -> PipelineRunResult:
        """The frames must outlive this call, so rows are fixed by the engine, where it can."""
        lasting = lowering.backend.holds_frames()
        staging = None if lasting or not profile.staging else _Noted(profile.staging)
        profile = replace(profile, staging=staging)
        with DebugSession(lowering.graph, profile, request, cache=lasting) as session:
            for step in lowering.steps:
                if step.name in self._at_hand:
                    session.provide(output_of(step), self.context[step.name])
            computed = [step for step in lowering.steps if step.name not in self._at_hand]
            for name in self._asked:
                self.context.pop(name, None)
            self.context.update(self.sources)
            try:
                names = [step.name for step in computed]
                return session.run(RunSelection.only(*names) if names else None)
            finally:
                for step in computed:
                    if (node := output_of(step).node) not in session:
                        continue
                    if writes(step) or not (staging and staging.used):
                        self._keep(step, session[node])

    def reported(self, lowering: Lowering, result: PipelineRunResult) -> Sequence[AnyStep]:
        def failed(step: AnyStep) -> bool:
            return any(result[node].status is Status.FAILED for node in node_names(step))

        return [step for step in lowering.steps if step.name in self._asked or failed(step)]

    def _keep(self, step: AnyStep, frame: Frame) -> None:
        if isinstance(step, BronzeStep) and hasattr(frame, "__dict__"):
            # A source that was read by the run has no other frame, so an equal one stands in.
            given = step.name in self.sources
            source = self.sources[step.name] if given else frame.alias(step.name)
            if frame is source:  # No rule changed it, and the caller's own frame gets no mark.
                frame = frame.select("*")
            object.__setattr__(frame, _UNCHECKED, source)
        self.context[step.name] = frame

    def _as_asked(self, step: AnyStep) -> AnyStep:
        if step.name == self.last and self.rules is not None:
            step = replace(step, rules=self.rules)
        params = (self.params or {}).get(step.name)
        if params is not None and not isinstance(step, BronzeStep) and step.transform:
            step = replace(step, transform=with_params(step.transform, params))
        return step

    def _step_for(self, name: str, is_bronze: bool) -> AnyStep:
        """For a frame that the caller supplies without its step."""
        if name in self.context:
            self._at_hand.add(name)
        if is_bronze:
            return BronzeStep(name, {name: []})
        if (self.layers or {}).get(name) == "gold":
            return GoldStep(name, {name: []}, "given", existing=True)
        return SilverStep(name, "", {}, "given", existing=True)

    def _feeding(
        self, earlier: Sequence[AnyStep], needed: set[str], recheck: bool, stored: Stored
    ) -> Iterator[AnyStep]:
        """Those that have a result, and those whose lack of one must fail the run."""
        for step in earlier:
            name = step.name
            if isinstance(step, BronzeStep):
                checked = unchecked(frame := self.context.get(name)) is not frame
                # An increment is judged, and remembered, by all the rows that were given.
                if checked and not (recheck and name in needed):
                    self._at_hand.add(name)
                if name in self.context or name in needed:
                    yield replace(step, sql_source=None) if name in self.context else step
                continue
            table = None if name in self.context else stored(step)
            if table is not None and writes(step):
                self.context[name] = table
            if name in self.context:
                self._at_hand.add(name)
            if name in self.context or table is not None or name in needed:
                yield replace(step, transform=None, sql_source=None, existing=True)


@dataclass
class _Noted(Staging):
    """Rows staged in a table are gone when the run ends, so they cannot go in a context."""

    inner: Staging
    used: bool = False

    def hold(self, engine: Engine, frame: Frame) -> AbstractContextManager[Frame]:
        self.used = True
        return self.inner.hold(engine, frame)


def unchecked(frame: Frame) -> Frame:
    return getattr(frame, "__dict__", {}).get(_UNCHECKED, frame)


def _position(names: list[str], name: str) -> int:
    if name not in names:
        hint = did_you_mean(str(name), names) or f"The steps are {names}"
        raise ExecutionError(f"Step '{name}' not found", suggestions=[hint])
    return names.index(name)
