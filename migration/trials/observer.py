"""Watch one library's builders and runners from outside."""

from __future__ import annotations

import functools
import inspect
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from importlib import import_module
from typing import Any

from delta_plugin import TableName, catalog_of
from etlantic import Event, StepRunResult
from migration.sandbox import Sandbox
from migration.trials.libraries import Library
from migration.trials.model import Evidence, Outline, RunTrace, StepTrace
from migration.trials.outlines import (
    is_written,
    outline_legacy,
    outline_ours,
    step_of,
    steps_of,
    table_of,
)
from sparkforge_compat import watch

_WHOLE = ("run_initial_load", "run_incremental", "run_full_refresh", "run_validation_only")
_STEPWISE = ("run_until", "run_step", "rerun_step")
_FACTS = ("status", "rows_processed", "rows_written", "output_table", "write_mode")

Keep = Callable[[Any], Any]
"""Fixes a frame's rows for later."""


class Observer:
    """Without `keep`, no pipeline runs: each run returns an empty report."""

    def __init__(
        self,
        evidence: Evidence,
        library: Library,
        sandbox: Sandbox,
        keep: Keep | None,
        adjust: Callable[[Any], None] | None,
    ) -> None:
        self._evidence = evidence
        self._trial = evidence.trial
        self._library = library
        self._box = sandbox
        self._keep = keep
        self._adjust = adjust
        self._unbuilt: list[Any] = []
        self._running = False
        self._jobs = JobCounter(sandbox.spark)

    @contextmanager
    def observing(self) -> Iterator[None]:
        package = import_module("pipeline_builder")
        self._around(package.PipelineBuilder, "__init__", self._declared)
        self._around(package.PipelineBuilder, "to_pipeline", self._built)
        for method in (*_WHOLE, "run_pipeline", *_STEPWISE):
            self._around(package.PipelineRunner, method, self._run)
        if self._keep is None and hasattr(package, "LogWriter"):
            for method in ("create_table", "append"):
                self._around(package.LogWriter, method, lambda *args, **more: {"success": True})
        with ExitStack() as stack:
            if self._library.is_ours:
                stack.enter_context(watch(on_event=self._on_event))
            else:
                engine = import_module("pipeline_builder.execution").ExecutionEngine
                self._around(engine, "execute_step", self._legacy_step)
            yield

    def build_the_rest(self) -> None:
        """A notebook may only declare its steps, and leave the rest to one that runs it."""
        for builder in list(self._unbuilt):
            if steps_of(builder) and not builder.validate_pipeline():
                self._register(builder if not self._library.is_ours else builder.to_pipeline())

    def _around(self, cls: type, name: str, around: Callable[..., Any]) -> None:
        """Unlike a guard's wrapper, this leaves the guards up for the code within."""
        if (owner := next((each for each in cls.__mro__ if name in vars(each)), None)) is None:
            return
        original = vars(owner)[name]

        @functools.wraps(original)
        def wrapped(*args: Any, **keywords: Any) -> Any:
            return around(original, *args, **keywords)

        self._box.patches.set(owner, name, wrapped)

    def _declared(
        self, original: Callable[..., None], builder: Any, *args: Any, **more: Any
    ) -> None:
        original(builder, *args, **more)
        self._unbuilt.append(builder)

    def _built(self, original: Callable[..., Any], builder: Any) -> Any:
        self._unbuilt = [each for each in self._unbuilt if each is not builder]
        runner = original(builder)
        self._register(runner)
        return runner

    def _register(self, runner: Any, declared: bool = True) -> int:
        """A runner that is only handed its steps with each run has no plan to compare."""
        known = self._evidence.runners
        if not any(each is runner for each in known):
            outline = outline_ours if self._library.is_ours else outline_legacy
            blank = Outline(schema=runner.config.schema, steps=())
            self._trial.outlines.append(outline(runner) if declared else blank)
            known.append(runner)
        return next(place for place, each in enumerate(known) if each is runner)

    def _run(self, original: Callable[..., Any], runner: Any, *args: Any, **more: Any) -> Any:
        if self._running:
            return original(runner, *args, **more)
        given = inspect.signature(original).bind(runner, *args, **more).arguments
        pipeline, method = self._register(runner, not given.get("steps")), original.__name__
        if self._keep is None:
            self._trial.skipped_runs += 1
            self._evidence.sources.setdefault(pipeline, given.get("bronze_sources") or {})
            return (_empty_report(), {}) if method in _STEPWISE else _empty_report()
        if self._adjust:
            self._adjust(runner)
        steps = given.get("steps") or steps_of(runner).values()
        targets = dict.fromkeys(str(table_of(step, runner)) for step in steps if is_written(step))
        with self._box.patches.lifted():
            for table in targets:
                self._box.shadows.to_write(TableName.parse(table))
        self._jobs.restart()
        self._running, started = True, time.perf_counter()
        try:
            result = original(runner, *args, **more)
        finally:
            self._running = False
        report = result[0] if method in _STEPWISE else result
        self._record(pipeline, method, report, time.perf_counter() - started, list(targets))
        return result

    def _record(
        self, pipeline: int, method: str, report: Any, seconds: float, targets: list[str]
    ) -> None:
        entries = report.bronze_results | report.silver_results | report.gold_results
        steps = {name: self._step(name, entry, report) for name, entry in entries.items()}
        tables = {}
        if report.mode.value != "validation_only":
            with self._box.patches.lifted():
                tables = {table: self._snapshot(table) for table in targets}
        self._trial.runs.append(
            RunTrace(
                pipeline=pipeline,
                method=method,
                mode=report.mode.value,
                status=report.status.value,
                seconds=seconds,
                steps=steps,
                tables=tables,
            )
        )

    def _step(self, name: str, entry: dict[str, Any], report: Any) -> StepTrace:
        facts = {key: entry.get(key) for key in _FACTS}
        rate, error = entry.get("validation_rate"), entry.get("error")
        facts["validation_rate"] = None if rate is None else round(rate, 9)
        told = "\n".join([*report.warnings, error or ""])
        codes = re.findall(rf"\[(L\d+)\] \w+ step '{re.escape(name)}'", told)
        return StepTrace(
            facts=facts,
            error=error and str(error).replace(self._box.shadows.prefix, ""),
            seconds=entry.get("duration") or 0.0,
            jobs=self._jobs.of(name),
            codes=tuple(dict.fromkeys(codes)),
        )

    def _snapshot(self, table: str) -> list[str] | None:
        """A copy, since the next run may drop the table and its history with it."""
        catalog = catalog_of(self._box.spark)
        shadow, _ = self._box.shadows.to_read(TableName.parse(table))
        if self._keep is None or not catalog.exists(shadow):
            return None
        frame = self._keep(catalog.read(shadow))
        self._evidence.frames[len(self._trial.runs), table] = frame
        return list(frame.columns)

    def _legacy_step(
        self, original: Callable[..., Any], engine: Any, step: Any, *args: Any, **more: Any
    ) -> Any:
        try:
            return original(engine, step, *args, **more)
        finally:
            self._jobs.charge(step.name)

    def _on_event(self, event: Event) -> None:
        if isinstance(event.payload, StepRunResult):
            self._jobs.charge(step_of(event.payload.name))


class JobCounter:
    """Charges each Spark job to the next step that ends, so the steps add up to the run."""

    def __init__(self, spark: Any) -> None:
        classic = "_jsparkSession" in vars(spark)
        self._scheduler = spark.sparkContext._jsc.sc().dagScheduler() if classic else None
        self._charged = Counter[str]()
        self._seen = 0

    def restart(self) -> None:
        self.charge("")
        self._charged.clear()

    def charge(self, step: str) -> None:
        if self._scheduler:
            before, self._seen = self._seen, self._scheduler.numTotalJobs()
            self._charged[step] += self._seen - before

    def of(self, step: str) -> int | None:
        return self._charged[step] if self._scheduler else None


def _empty_report() -> Any:
    models = import_module("pipeline_builder.pipeline.models")
    mode, status, now = models.PipelineMode.INITIAL, models.PipelineStatus.COMPLETED, datetime.now()
    return models.PipelineReport("planned", "planned", mode, status, now, now)
