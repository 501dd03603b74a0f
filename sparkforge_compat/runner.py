"""The pipeline that `to_pipeline()` returns. It translates; the engine runs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from dataclasses import replace
from datetime import datetime
from os import PathLike
from typing import TYPE_CHECKING, Any

from etlantic import (
    Code,
    Explanation,
    Graph,
    MaterializationPolicy,
    Pipeline,
    PipelinePlan,
    Profile,
    RunIntent,
    RunInterrupted,
    RunRequest,
)
from etlantic.sdk import Frame, fault, redact, system_refusal
from sparkforge_compat.backend import Backend
from sparkforge_compat.config import Options, PipelineConfig, ValidationThresholds
from sparkforge_compat.engine_config import functions_for
from sparkforge_compat.errors import ConfigurationError
from sparkforge_compat.extent import Context, Part, StepParams, Tagged, Whole
from sparkforge_compat.extras import names
from sparkforge_compat.left_out import explain_absence
from sparkforge_compat.logging import PipelineLogger
from sparkforge_compat.lowering import Lowering, table_of
from sparkforge_compat.mock_backend import backend_for
from sparkforge_compat.report import PipelineMode, PipelineReport
from sparkforge_compat.reporting import StepLog, to_report, unstarted_report
from sparkforge_compat.requeue import Fix, Requeue
from sparkforge_compat.sources.reading import read_ahead
from sparkforge_compat.staging import check_staging
from sparkforge_compat.steps import (
    AnyStep,
    BronzeStep,
    ColumnRules,
    GoldStep,
    SilverStep,
    TableStep,
    Transform,
)
from sparkforge_compat.watching import WATCHERS

if TYPE_CHECKING:
    from etlantic import Job
    from sparkforge_compat.execution import ExecutionEngine

Sources = Mapping[str, Any]
Tags = str | Collection[str] | None
"""Run only the steps that have any of these. None runs every step."""
Stepped = tuple[PipelineReport, Context]
"""A report, and the frames by step name."""

_INTENTS = {
    PipelineMode.INITIAL: RunIntent.INITIALIZE,
    PipelineMode.INCREMENTAL: RunIntent.INCREMENTAL,
    PipelineMode.FULL_REFRESH: RunIntent.REFRESH,
    PipelineMode.VALIDATION_ONLY: RunIntent.VALIDATE,
}


class PipelineRunner:
    def __init__(
        self,
        spark: Any,
        config: PipelineConfig,
        bronze_steps: dict[str, BronzeStep] | None = None,
        silver_steps: dict[str, SilverStep] | None = None,
        gold_steps: dict[str, GoldStep] | None = None,
        logger: PipelineLogger | None = None,
        functions: Any = None,
        steps: Sequence[AnyStep] | None = None,
        engine: object = None,
        execution_order: list[str] | None = None,
        *,
        options: Options | None = None,
        backend: Backend | None = None,
    ) -> None:
        if engine is not None:
            raise ConfigurationError(explain_absence("PipelineRunner.engine"))
        self.spark = spark
        self.config = config
        self.bronze_steps = bronze_steps or {}
        self.silver_steps = silver_steps or {}
        self.gold_steps = gold_steps or {}
        for step in steps or ():
            getattr(self, f"{step.step_type.value}_steps")[step.name] = step
        self.logger = logger or PipelineLogger(verbose=config.verbose)
        self.functions = functions or (None if backend else functions_for(spark))
        self.backend = backend or backend_for(spark, self.functions)
        self.execution_order = execution_order
        self.options = options or Options()
        self.last_report: PipelineReport | None = None
        """Of the latest run, even one that was interrupted."""

    def run_initial_load(
        self,
        bronze_sources: Sources | list[AnyStep] | None = None,
        steps: list[AnyStep] | None = None,
        *,
        tags: Tags = None,
    ) -> PipelineReport:
        """Replace every silver and gold table."""
        return self._run_checked(PipelineMode.INITIAL, bronze_sources, steps, tags)

    def run_incremental(
        self,
        bronze_sources: Sources | list[AnyStep] | None = None,
        steps: list[AnyStep] | None = None,
        *,
        tags: Tags = None,
    ) -> PipelineReport:
        """Append new rows to each silver table, and replace every gold table."""
        return self._run_checked(PipelineMode.INCREMENTAL, bronze_sources, steps, tags)

    def run_full_refresh(
        self, bronze_sources: Sources | None = None, *, tags: Tags = None
    ) -> PipelineReport:
        """Replace every silver and gold table."""
        return self.run_extent(_extent(bronze_sources, tags), None, PipelineMode.FULL_REFRESH)

    def run_validation_only(
        self, bronze_sources: Sources | None = None, *, tags: Tags = None
    ) -> PipelineReport:
        """Run every transform and rule, and write nothing."""
        return self.run_extent(_extent(bronze_sources, tags), None, PipelineMode.VALIDATION_ONLY)

    def run_pipeline(
        self,
        steps: Sequence[AnyStep],
        mode: PipelineMode = PipelineMode.INITIAL,
        bronze_sources: Sources | None = None,
    ) -> PipelineReport:
        """Failures are in the report. Only Ctrl-C is raised, after the report is stored."""
        return self.run_extent(Whole(bronze_sources), steps, mode)

    def run_until(
        self,
        step_name: str,
        steps: Sequence[AnyStep] | None = None,
        mode: PipelineMode = PipelineMode.INITIAL,
        bronze_sources: Sources | None = None,
        step_params: StepParams | None = None,
        write_outputs: bool = True,
    ) -> Stepped:
        """Run the steps in order, up to and including this one."""
        context = self._with_sources({}, steps, bronze_sources)
        part = Part(context=context, last=step_name, writes=write_outputs, params=step_params)
        return self.run_extent(part, steps, mode), context

    def run_step(
        self,
        step_name: str,
        steps: Sequence[AnyStep] | None = None,
        mode: PipelineMode = PipelineMode.INITIAL,
        context: Context | None = None,
        bronze_sources: Sources | None = None,
        step_params: StepParams | None = None,
        write_outputs: bool = True,
        step_transform: Transform | None = None,
        step_rules: ColumnRules | None = None,
    ) -> Stepped:
        """Run one step on the frames in `context`, or else on the earlier steps' tables."""
        context = self._with_sources({} if context is None else context, steps, bronze_sources)
        part = Part(context=context, writes=write_outputs, params=step_params, rules=step_rules)
        return self._run_one(step_name, part, steps, mode, step_transform)

    def rerun_step(
        self,
        step_name: str,
        steps: Sequence[AnyStep] | None = None,
        mode: PipelineMode = PipelineMode.INITIAL,
        context: Context | None = None,
        step_params: StepParams | None = None,
        invalidate_downstream: bool = True,
        write_outputs: bool = True,
        step_transform: Transform | None = None,
        step_rules: ColumnRules | None = None,
    ) -> Stepped:
        """As `run_step`, and remove the later steps' frames from `context`."""
        context = {} if context is None else context
        part = Part(context=context, writes=write_outputs, params=step_params, rules=step_rules)
        part.forgets_later = invalidate_downstream
        return self._run_one(step_name, part, steps, mode, step_transform)

    def run_extent(
        self, extent: Whole, steps: Sequence[AnyStep] | None, mode: object
    ) -> PipelineReport:
        """Every kind of run comes through here."""
        mode, started = _as_mode(mode), datetime.now()
        request = _request(mode, extent.writes)
        try:
            listed = self._in_order(steps)
            chosen = extent.choose(listed, request.intent, self._stored)
            chosen, unread = read_ahead(self.spark, chosen, extent.sources)
            warnings = [*extent.warnings(listed), *unread]
            for warning in warnings:
                self.logger.warning(warning)
            lowering = self._lower(chosen, extent.sources)
            with self._running(lowering, request):
                result = extent.run(lowering, self._profile(lowering), request)
        except RunInterrupted as interrupt:
            reported = extent.reported(lowering, interrupt.result)
            self._deliver(to_report(interrupt.result, reported, self.config, mode))
            raise
        except Exception as error:  # noqa: BLE001 - SparkForge's runs return their failures
            cause = system_refusal(str(error), error) or error
            message = redact(f"The run could not start: {cause}")
            self.logger.error(message)
            return self._deliver(unstarted_report(started, mode, message))
        report = to_report(result, extent.reported(lowering, result), self.config, mode)
        report.warnings[:0] = warnings
        return self._deliver(report)

    def replay_quarantine(
        self,
        step: str,
        fix: Fix | None = None,
        *,
        keys: str | Sequence[str] = (),
        bronze_sources: Sources | None = None,
    ) -> PipelineReport:
        """Judge a bronze or silver step's quarantined rows again, after `fix(rows)` if given, and
        add those that now pass to the silver tables. `keys` stand in for absent `merge_keys`."""
        requeue = Requeue(self.spark, self.config, self._steps(), names("keys", keys))
        steps, sources = requeue.prepare(step, fix, bronze_sources or {})
        lenient = copy(self)  # Many of these rows may fail again, which is no reason to stop.
        lenient.config = replace(self.config, thresholds=ValidationThresholds(0, 0, 0))
        self.last_report = lenient.run_pipeline(steps, PipelineMode.INCREMENTAL, sources)
        return self.last_report

    @property
    def execution_engine(self) -> ExecutionEngine:
        from sparkforge_compat.execution import ExecutionEngine  # Which is built on this class.

        return ExecutionEngine(self.spark, self.config, self.logger, self.functions)

    @property
    def graph(self) -> Graph:
        """The ETLantic nodes that the steps translate to."""
        return self._lower(self._in_order(), None).graph

    def plan(self, mode: PipelineMode | str = PipelineMode.INITIAL) -> PipelinePlan:
        """What a run in this mode would do. Reads no data."""
        lowering = self._lower(self._in_order(), None)
        return Pipeline.from_graph(lowering.graph).plan(
            self._profile(lowering), _request(_as_mode(mode))
        )

    def explain(self, mode: PipelineMode | str = PipelineMode.INITIAL) -> Explanation:
        return self.plan(mode).explain()

    def to_job(
        self,
        mode: PipelineMode | str,
        bronze_sources: Sources | None = None,
        *,
        artifacts: str | PathLike[str],
        timeout: float | None = None,
    ) -> Job:
        """A run in this mode, for an orchestrator. `artifacts` is a folder that its tasks share."""
        from etlantic import Job  # Loads the runtime.

        steps, sources = self._in_order(), bronze_sources or {}
        _check_deployable(steps, sources)
        request = replace(_request(_as_mode(mode)), timeout=timeout)

        @contextmanager
        def prepare() -> Iterator[Profile]:
            opened = self._lower(read_ahead(self.spark, steps, sources)[0], sources)
            with self._running(opened, request):
                yield self._profile(opened)

        lowering = self._lower(steps, sources)
        profile = replace(self._profile(lowering), artifacts=artifacts)
        return Job(Pipeline.from_graph(lowering.graph), profile, request, prepare)

    def _running(self, lowering: Lowering, request: RunRequest) -> AbstractContextManager[object]:
        if request.writes and lowering.written and self.options.staging_schema:
            check_staging(self.spark, self.options.staging_schema)
        return self.backend.running(lowering.written if request.writes else ())

    def _run_checked(
        self,
        mode: PipelineMode,
        sources: Sources | list[AnyStep] | None,
        steps: list[AnyStep] | None,
        tags: Tags,
    ) -> PipelineReport:
        if isinstance(sources, list):
            sources, steps = None, sources
        for name, frame in (sources or {}).items():
            if not self.backend.is_frame(frame):
                kind = f"{type(frame).__module__}.{type(frame).__name__}".removeprefix("builtins.")
                raise TypeError(f"bronze_sources must contain DataFrames, but '{name}' is a {kind}")
        return self.run_extent(_extent(sources, tags), steps, mode)

    def _steps(self) -> list[AnyStep]:
        return [*self.bronze_steps.values(), *self.silver_steps.values(), *self.gold_steps.values()]

    def _in_order(self, steps: Sequence[AnyStep] | None = None) -> list[AnyStep]:
        place = {name: index for index, name in enumerate(self.execution_order or ())}
        listed = self._steps() if steps is None else steps
        return sorted(listed, key=lambda step: place.get(step.name, len(place)))

    def _with_sources(
        self, context: Context, steps: Sequence[AnyStep] | None, sources: Sources | None
    ) -> Context:
        bronzes = {
            step.source_bronze if isinstance(step, SilverStep) else step.name
            for step in self._in_order(steps)
            if not isinstance(step, GoldStep)
        }
        context.update({name: frame for name, frame in (sources or {}).items() if name in bronzes})
        return context

    def _run_one(
        self,
        name: str,
        part: Part,
        steps: Sequence[AnyStep] | None,
        mode: PipelineMode,
        transform: Transform | None,
    ) -> Stepped:
        for step in self._in_order(steps):
            if step.name == name and transform is not None:
                if isinstance(step, BronzeStep):
                    raise ValueError(f"Step '{name}' does not support a transform override")
                step.transform = transform
        part.first = part.last = name
        return self.run_extent(part, steps, mode), part.context

    def _stored(self, step: TableStep) -> Frame | None:
        engine = self.backend.profile(self.config.schema).start_engine()
        table = self.backend.table(table_of(step, self.config), step)
        return table.read(engine) if table.exists(engine) else None

    def _lower(self, steps: Sequence[AnyStep], sources: Sources | None) -> Lowering:
        return Lowering(self.backend, self.config, self.options, steps, sources or {})

    def _profile(self, lowering: Lowering) -> Profile:
        watching = (watcher.on_event for watcher in WATCHERS if watcher.on_event)
        staging = self.options.staging_schema or self.config.schema
        consumers = (StepLog(self.logger, lowering.steps, self.config), *watching)
        return self.backend.profile(staging, assets=lowering.assets, consumers=consumers)

    def _deliver(self, report: PipelineReport) -> PipelineReport:
        self.last_report = report
        for watcher in list(WATCHERS):
            if watcher.on_report:
                watcher.on_report(report)
        return report


def _check_deployable(steps: Sequence[AnyStep], sources: Sources) -> None:
    for step in steps:
        if isinstance(step, BronzeStep):
            if not step.sql_source and step.name not in sources:
                hint = f"Pass bronze_sources={{'{step.name}': ...}}."
                raise fault(Code.MISSING_SOURCE, f"No data was given for '{step.name}'.", hint)
        elif step.sql_source and step.optional:
            message = f"Whether '{step.name}' runs is known only once its SQL source is tried."
            raise fault(Code.NOT_DEPLOYABLE, message, "A compiled plan needs optional=False.")


def _extent(sources: Sources | None, tags: Tags) -> Whole:
    return Whole(sources) if tags is None else Tagged(sources, names("tags", tags))


def _as_mode(mode: object) -> PipelineMode:
    """SparkForge has several enums with these same values."""
    return PipelineMode(getattr(mode, "value", mode))


def _request(mode: PipelineMode, writes: bool = True) -> RunRequest:
    return RunRequest(intent=_INTENTS[mode], materialization=MaterializationPolicy(writes))
