"""The pipeline that `SqlPipelineBuilder.to_pipeline()` returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from etlantic import Explanation, PipelinePlan
from sparkforge_compat.config import ExecutionMode, PipelineConfig
from sparkforge_compat.logging import PipelineLogger
from sparkforge_compat.report import PipelineMode
from sparkforge_compat.runner import PipelineRunner
from sparkforge_compat.sql.backend import SqlBackend
from sparkforge_compat.sql.results import SqlExecutionResult, to_result
from sparkforge_compat.steps import AnyStep, BronzeStep, GoldStep, SilverStep

Sources = Mapping[str, Any]


class SqlPipelineRunner:
    """A run commits the session. Failures are in its result."""

    def __init__(
        self,
        session: Any,
        config: PipelineConfig,
        bronze_steps: dict[str, BronzeStep] | None = None,
        silver_steps: dict[str, SilverStep] | None = None,
        gold_steps: dict[str, GoldStep] | None = None,
        logger: PipelineLogger | None = None,
        steps: Sequence[AnyStep] | None = None,
        engine: object = None,
    ) -> None:
        self.session = session
        self.config = config
        self.bronze_steps = bronze_steps or {}
        self.silver_steps = silver_steps or {}
        self.gold_steps = gold_steps or {}
        self.logger = logger or PipelineLogger(verbose=config.verbose)
        self.engine = engine
        for step in steps or ():
            getattr(self, f"{step.step_type.value}_steps")[step.name] = step

    def run_initial_load(self, bronze_sources: Sources | None = None) -> SqlExecutionResult:
        """Replace every silver and gold table."""
        return self.run_pipeline(self._steps(), ExecutionMode.INITIAL, bronze_sources)

    def run_incremental(self, bronze_sources: Sources | None = None) -> SqlExecutionResult:
        """Append new rows to each silver table, and replace every gold table."""
        return self.run_pipeline(self._steps(), ExecutionMode.INCREMENTAL, bronze_sources)

    def run_pipeline(
        self, steps: Sequence[AnyStep], mode: ExecutionMode, bronze_sources: Sources | None = None
    ) -> SqlExecutionResult:
        backend = SqlBackend(self.session, steps, bronze_sources or {})
        for name, source in (bronze_sources or {}).items():
            if not backend.is_frame(source):
                kind = type(source).__name__
                raise TypeError(f"bronze_sources must contain Query-like objects: '{name}': {kind}")
        linked = _linked(steps)
        report = self._runner(backend, linked).run_pipeline(
            linked, PipelineMode(getattr(mode, "value", mode)), bronze_sources
        )
        return to_result(report, linked, self.config, backend.input_rows)

    def plan(self, mode: PipelineMode | str = PipelineMode.INITIAL) -> PipelinePlan:
        """What a run in this mode would do. Reads no data."""
        steps = self._steps()
        return self._runner(SqlBackend(self.session, steps, {}), _linked(steps)).plan(mode)

    def explain(self, mode: PipelineMode | str = PipelineMode.INITIAL) -> Explanation:
        return self.plan(mode).explain()

    def _steps(self) -> list[AnyStep]:
        return [*self.bronze_steps.values(), *self.silver_steps.values(), *self.gold_steps.values()]

    def _runner(self, backend: SqlBackend, steps: Sequence[AnyStep]) -> PipelineRunner:
        runner = PipelineRunner(None, self.config, logger=self.logger, backend=backend)
        for step in steps:
            getattr(runner, f"{step.step_type.value}_steps")[step.name] = step
        return runner


def _linked(steps: Sequence[AnyStep]) -> list[AnyStep]:
    """Each silver knows its source's incremental column, and each gold its silvers."""
    columns = {step.name: step.incremental_col for step in steps if isinstance(step, BronzeStep)}
    silvers = [step.name for step in steps if isinstance(step, SilverStep)]

    def linked(step: AnyStep) -> AnyStep:
        if isinstance(step, SilverStep):
            return replace(step, source_incremental_col=columns.get(step.source_bronze))
        if isinstance(step, GoldStep):
            return replace(step, source_silvers=step.source_silvers or silvers or None)
        return step

    return [linked(step) for step in steps]
