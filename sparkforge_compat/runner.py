"""The pipeline that `to_pipeline()` returns. It translates; the engine runs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import datetime
from typing import Any

from etlantic import (
    Explanation,
    Graph,
    Pipeline,
    PipelinePlan,
    Profile,
    RunIntent,
    RunInterrupted,
    RunRequest,
)
from etlantic.sdk import redact
from sparkforge_compat.backend import Backend, SparkBackend
from sparkforge_compat.config import Options, PipelineConfig, ValidationThresholds
from sparkforge_compat.engine_config import functions_for
from sparkforge_compat.extras import names
from sparkforge_compat.logging import PipelineLogger
from sparkforge_compat.lowering import Lowering
from sparkforge_compat.mock_backend import MockBackend
from sparkforge_compat.report import PipelineMode, PipelineReport
from sparkforge_compat.reporting import StepLog, to_report, unstarted_report
from sparkforge_compat.requeue import Fix, Requeue
from sparkforge_compat.sources.reading import read_ahead
from sparkforge_compat.spark import is_sparkless
from sparkforge_compat.staging import check_staging
from sparkforge_compat.steps import AnyStep, BronzeStep, GoldStep, SilverStep
from sparkforge_compat.watching import WATCHERS

Sources = Mapping[str, Any]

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
        *,
        execution_order: list[str] | None = None,
        options: Options | None = None,
        backend: Backend | None = None,
    ) -> None:
        self.spark = spark
        self.config = config
        self.bronze_steps = bronze_steps or {}
        self.silver_steps = silver_steps or {}
        self.gold_steps = gold_steps or {}
        self.logger = logger or PipelineLogger(verbose=config.verbose)
        self.functions = functions or (None if backend else functions_for(spark))
        for_session = MockBackend if is_sparkless(spark) else SparkBackend
        self.backend = backend or for_session(spark, self.functions)
        self.execution_order = execution_order
        self.options = options or Options()
        self.last_report: PipelineReport | None = None
        """Of the latest run, even one that was interrupted."""

    def run_initial_load(
        self,
        bronze_sources: Sources | list[AnyStep] | None = None,
        steps: list[AnyStep] | None = None,
    ) -> PipelineReport:
        """Replace every silver and gold table."""
        return self._run_checked(PipelineMode.INITIAL, bronze_sources, steps)

    def run_incremental(
        self,
        bronze_sources: Sources | list[AnyStep] | None = None,
        steps: list[AnyStep] | None = None,
    ) -> PipelineReport:
        """Append new rows to each silver table, and replace every gold table."""
        return self._run_checked(PipelineMode.INCREMENTAL, bronze_sources, steps)

    def run_full_refresh(self, bronze_sources: Sources | None = None) -> PipelineReport:
        """Replace every silver and gold table."""
        return self.run_pipeline(self._steps(), PipelineMode.FULL_REFRESH, bronze_sources)

    def run_validation_only(self, bronze_sources: Sources | None = None) -> PipelineReport:
        """Run every transform and rule, and write nothing."""
        return self.run_pipeline(self._steps(), PipelineMode.VALIDATION_ONLY, bronze_sources)

    def run_pipeline(
        self,
        steps: Sequence[AnyStep],
        mode: PipelineMode = PipelineMode.INITIAL,
        bronze_sources: Sources | None = None,
    ) -> PipelineReport:
        """Failures are in the report. Only Ctrl-C is raised, after the report is stored."""
        mode, started = _as_mode(mode), datetime.now()
        try:
            steps, unread = read_ahead(self.spark, steps, bronze_sources or {})
            for warning in unread:
                self.logger.warning(warning)
            lowering = self._lower(steps, bronze_sources)
            written = () if mode is PipelineMode.VALIDATION_ONLY else lowering.written
            if written and self.options.staging_schema:
                check_staging(self.spark, self.options.staging_schema)
            with self.backend.running(written):
                result = Pipeline.from_graph(lowering.graph).run(
                    self._profile(lowering), _request(mode)
                )
        except RunInterrupted as interrupt:
            self._deliver(to_report(interrupt.result, lowering.steps, self.config, mode))
            raise
        except Exception as error:  # noqa: BLE001 - SparkForge's runs return their failures
            message = redact(f"The run could not start: {error}")
            self.logger.error(message)
            return self._deliver(unstarted_report(started, mode, message))
        report = to_report(result, lowering.steps, self.config, mode)
        report.warnings[:0] = unread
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
    def graph(self) -> Graph:
        """The ETLantic nodes that the steps translate to."""
        return self._lower(self._steps(), None).graph

    def plan(self, mode: PipelineMode | str = PipelineMode.INITIAL) -> PipelinePlan:
        """What a run in this mode would do. Reads no data."""
        lowering = self._lower(self._steps(), None)
        return Pipeline.from_graph(lowering.graph).plan(
            self._profile(lowering), _request(_as_mode(mode))
        )

    def explain(self, mode: PipelineMode | str = PipelineMode.INITIAL) -> Explanation:
        return self.plan(mode).explain()

    def _run_checked(
        self,
        mode: PipelineMode,
        sources: Sources | list[AnyStep] | None,
        steps: list[AnyStep] | None,
    ) -> PipelineReport:
        if isinstance(sources, list):
            sources, steps = None, sources
        for name, frame in (sources or {}).items():
            if not self.backend.is_frame(frame):
                kind = type(frame).__name__
                raise TypeError(f"bronze_sources must contain DataFrames, but '{name}' is a {kind}")
        return self.run_pipeline(self._steps() if steps is None else steps, mode, sources)

    def _steps(self) -> list[AnyStep]:
        return [*self.bronze_steps.values(), *self.silver_steps.values(), *self.gold_steps.values()]

    def _lower(self, steps: Sequence[AnyStep], sources: Sources | None) -> Lowering:
        place = {name: index for index, name in enumerate(self.execution_order or ())}
        ordered = sorted(steps, key=lambda step: place.get(step.name, len(place)))
        return Lowering(self.backend, self.config, self.options, ordered, sources or {})

    def _profile(self, lowering: Lowering) -> Profile:
        watching = (watcher.on_event for watcher in WATCHERS if watcher.on_event)
        return Profile(
            name="sparkforge",
            engine=self.backend.engine,
            assets=lowering.assets,
            consumers=(StepLog(self.logger, lowering.steps, self.config), *watching),
            **self.backend.settings(self.options.staging_schema or self.config.schema),
        )

    def _deliver(self, report: PipelineReport) -> PipelineReport:
        self.last_report = report
        for watcher in list(WATCHERS):
            if watcher.on_report:
                watcher.on_report(report)
        return report


def _as_mode(mode: object) -> PipelineMode:
    """SparkForge has several enums with these same values."""
    return PipelineMode(getattr(mode, "value", mode))


def _request(mode: PipelineMode) -> RunRequest:
    return RunRequest(intent=_INTENTS[mode])
