"""Keep running on SparkForge, and receive our graph, results and events as well."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from etlantic import (
    Code,
    Event,
    EventConsumer,
    EventKind,
    Graph,
    MaterializationResult,
    PipelinePlan,
    PipelineRunResult,
    RunDiagnostic,
    Status,
    StepRunResult,
    ValidationResult,
    WriteMode,
)
from etlantic.sdk import fault, redact
from migration.trials.outlines import is_column, step_of
from sparkforge_compat import PipelineRunner
from sparkforge_compat.config import PipelineConfig, ValidationThresholds
from sparkforge_compat.sources import models
from sparkforge_compat.steps import BronzeStep, GoldStep, SilverStep

ENGINE = "sparkforge"


def from_sparkforge(builder: Any) -> PipelineRunner:
    """Our pipeline for a SparkForge builder, or for what its `to_pipeline()` gave."""
    if not hasattr(builder, "bronze_steps"):
        message = f"Expected a SparkForge builder or pipeline, not a {type(builder).__name__}."
        raise fault(Code.INVALID_ARGUMENT, message)
    if hasattr(builder, "validate_pipeline") and hasattr(builder, "to_pipeline"):
        builder.validate_pipeline()  # This settles its order.
    config, rates = builder.config, builder.config.thresholds
    thresholds = ValidationThresholds(rates.bronze, rates.silver, rates.gold)
    return PipelineRunner(
        builder.spark,
        PipelineConfig(config.schema, thresholds, config.verbose),
        {name: _step(BronzeStep, step) for name, step in builder.bronze_steps.items()},
        {name: _step(SilverStep, step) for name, step in builder.silver_steps.items()},
        {name: _step(GoldStep, step) for name, step in builder.gold_steps.items()},
        execution_order=builder.execution_order,
    )


def to_graph(builder: Any) -> Graph:
    return from_sparkforge(builder).graph


def _step(cls: Any, step: Any) -> Any:
    given = {
        f.name: getattr(step, f.name) for f in dataclasses.fields(cls) if hasattr(step, f.name)
    }
    # SparkForge passes over any rule that it could not turn into a Column.
    rules = {name: list(filter(is_column, listed)) for name, listed in step.rules.items()}
    if source := given.get("sql_source"):
        given["sql_source"] = getattr(models, type(source).__name__)(**vars(source))
    return cls(**given | {"rules": rules, "location": None})


def to_result(report: Any, builder: Any) -> PipelineRunResult:
    """A SparkForge report, or its `to_dict()`, as our result for the same pipeline."""
    data = report if isinstance(report, dict) else report.to_dict()
    return _result(data, from_sparkforge(builder).plan(data["mode"]))


def to_events(report: Any, builder: Any) -> list[Event]:
    """The events that announce a SparkForge run, with the times at which things happened."""
    data = report if isinstance(report, dict) else report.to_dict()
    plan = from_sparkforge(builder).plan(data["mode"])
    return list(_events(plan, _result(data, plan)))


class DualReporting:
    """Wraps a SparkForge pipeline. SparkForge still does all the work.

    Each of its reports gains `result`, and `consumers` get the run's events once it has ended.
    """

    def __init__(self, pipeline: Any, consumers: Sequence[EventConsumer] = ()) -> None:
        from_sparkforge(pipeline).plan()  # Fail now, and not after the first run.
        self._pipeline = pipeline
        self._consumers = consumers

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._pipeline, name)
        return self._reporting(found) if name.startswith(("run_", "rerun_")) else found

    def _reporting(self, run: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(run)
        def reported(*args: Any, **keywords: Any) -> Any:
            outcome = run(*args, **keywords)
            report = outcome[0] if isinstance(outcome, tuple) else outcome
            events = to_events(report, self._pipeline)
            result = events[-1].payload
            assert isinstance(result, PipelineRunResult)
            found = [each for event in events for each in event.announce(self._consumers)]
            report.result = dataclasses.replace(result, diagnostics=(*result.diagnostics, *found))
            return outcome

        return reported


def _result(report: dict[str, Any], plan: PipelinePlan) -> PipelineRunResult:
    entries = report["bronze_results"] | report["silver_results"] | report["gold_results"]
    started = _moment(report["start_time"])
    steps = tuple(
        _node(node, entry, started)
        for node in plan.nodes
        if (entry := entries.get(step_of(node.name)))
    )
    found = [each for step in steps for each in step.diagnostics]
    if not found:
        found = [RunDiagnostic(Code.NODE_FAILED, redact(text)) for text in report["errors"]]
    return PipelineRunResult(
        pipeline=plan.pipeline,
        plan_id=plan.id,
        run_id=report["execution_id"],
        intent=plan.intent,
        status=Status.FAILED if found or report["status"] != "completed" else Status.SUCCEEDED,
        started_at=started,
        finished_at=_moment(report["end_time"] or report["start_time"]),
        steps=steps,
        diagnostics=tuple(found),
    )


def _node(node: Any, entry: dict[str, Any], fallback: datetime) -> StepRunResult:
    """SparkForge reports a step as a whole, so its first node takes its time and its error."""
    first, failed = node.name == step_of(node.name), entry["status"] != "completed"
    started, ended = (
        _moment(t) if (t := entry.get(k)) else fallback for k in ("start_time", "end_time")
    )
    error = RunDiagnostic(Code.NODE_FAILED, redact(entry.get("error") or ""), node=node.name)
    written = None
    if node.kind == "sink" and entry.get("output_table") and not failed:
        mode = WriteMode.APPEND if entry["write_mode"] == "append" else WriteMode.REPLACE
        written = MaterializationResult(node.binding, mode, entry["rows_written"] or 0, None)
    return StepRunResult(
        name=node.name,
        kind=node.kind,
        unit=step_of(node.name),
        engine=ENGINE,
        status=(Status.FAILED if first else Status.BLOCKED) if failed else Status.SUCCEEDED,
        started_at=started if first else ended,
        finished_at=ended,
        validation=_validation(node, entry) if node.gate and not failed else None,
        materialization=written,
        diagnostics=(error,) if failed and first else (),
    )


def _validation(node: Any, entry: dict[str, Any]) -> ValidationResult:
    """SparkForge gives the rows kept and their share. With none kept, the total is unknown."""
    valid, rate = entry["rows_processed"] or 0, entry["validation_rate"] / 100
    total = round(valid / rate) if rate else 0
    return ValidationResult(
        evaluated_records=total,
        valid_records=valid,
        invalid_records=total - valid,
        pass_rate=rate,
        passed=bool(rate or not node.gate.policy.min_pass_rate)
        and node.gate.policy.accepts(total, total - valid),
    )


def _events(plan: PipelinePlan, result: PipelineRunResult) -> Iterator[Event]:
    def event(kind: EventKind, at: datetime, step: str | None = None, payload: Any = None) -> Event:
        return Event(kind, at, plan.pipeline, plan.id, result.run_id, step, payload)

    yield event(EventKind.RUN_PLANNED, result.started_at, payload=plan)
    yield event(EventKind.RUN_STARTED, result.started_at)
    for step in result.steps:
        yield event(EventKind.STEP_STARTED, step.started_at, step.name)
        done = step.status is Status.SUCCEEDED
        for kind, payload in (
            (EventKind.VALIDATION_COMPLETED, step.validation),
            (EventKind.ARTIFACT_MATERIALIZED, step.materialization),
            (EventKind.STEP_COMPLETED if done else EventKind.STEP_FAILED, step),
        ):
            if payload:
                yield event(kind, step.finished_at, step.name, payload)
    last = EventKind.RUN_COMPLETED if result.success else EventKind.RUN_FAILED
    yield event(last, result.finished_at, payload=result)


def _moment(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)
