"""Translate the engine's results and events into SparkForge's report and log lines."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from etlantic import (
    Code,
    Diagnostic,
    Event,
    EventKind,
    PipelineRunResult,
    Severity,
    Status,
    StepRunResult,
    WriteMode,
)
from sparkforge_compat.config import PipelineConfig, PipelinePhase
from sparkforge_compat.logging import PipelineLogger
from sparkforge_compat.lowering import node_names, table_of, writes
from sparkforge_compat.report import PipelineMetrics, PipelineMode, PipelineReport, PipelineStatus
from sparkforge_compat.steps import AnyStep

ERROR_PREFIX = "Step execution failed: "

_DIFFERENCES = {
    Code.BELOW_THRESHOLD: "L2",
    Code.ROWS_REJECTED: "L3",
    Code.UPSTREAM_FAILED: "L4",
    Code.LATE_ROWS_LOADED: "L5",
    Code.LATE_ROWS_SKIPPED: "L5",
    Code.UNDECIDABLE_ROWS: "L5",
    Code.BATCH_SKIPPED: "L6",
    Code.RULE_SKIPPED: "L9",
    Code.COLUMNS_LEFT_OUT: "L10",
    Code.OPTIONAL_SOURCE_ABSENT: "L16",
}
_STATUSES = {Status.SUCCEEDED: PipelineStatus.COMPLETED, Status.CANCELLED: PipelineStatus.CANCELLED}


def pipeline_id(started: datetime) -> str:
    return f"pipeline_{started:%Y%m%d_%H%M%S}"


def to_report(
    result: PipelineRunResult, steps: Sequence[AnyStep], config: PipelineConfig, mode: PipelineMode
) -> PipelineReport:
    nodes = {node.name: node for node in result.steps}
    layers: dict[PipelinePhase, dict[str, Any]] = {phase: {} for phase in PipelinePhase}
    errors, warnings = [], []
    for step in steps:
        own = [nodes[name] for name in node_names(step)]
        entry = layers[step.step_type][step.name] = step_entry(step, own, config)
        errors += [entry["error"]] if "error" in entry else []
        warnings += _warnings(step, own)
    for found in result.diagnostics:
        if found.node is None:
            (errors if found.severity is Severity.ERROR else warnings).append(str(found))
    entries = [entry for layer in layers.values() for entry in layer.values()]
    completed = [entry for entry in entries if entry["status"] == "completed"]
    bronze, silver, gold = layers.values()
    return PipelineReport(
        pipeline_id=pipeline_id(_local(result.started_at)),
        execution_id=result.run_id,
        mode=mode,
        status=_STATUSES.get(result.status, PipelineStatus.FAILED),
        start_time=_local(result.started_at),
        end_time=_local(result.finished_at),
        duration_seconds=result.seconds,
        metrics=PipelineMetrics(
            total_steps=len(entries),
            successful_steps=len(completed),
            failed_steps=len(entries) - len(completed),
            total_duration=result.seconds,
            bronze_duration=sum(entry["duration"] for entry in bronze.values()),
            silver_duration=sum(entry["duration"] for entry in silver.values()),
            gold_duration=sum(entry["duration"] for entry in gold.values()),
            total_rows_processed=sum(entry["rows_processed"] for entry in completed),
            total_rows_written=sum(e["rows_written"] for e in completed if e["output_table"]),
        ),
        bronze_results=bronze,
        silver_results=silver,
        gold_results=gold,
        errors=errors,
        warnings=warnings,
        result=result,
    )


def unstarted_report(started: datetime, mode: PipelineMode, error: str) -> PipelineReport:
    ended = datetime.now()
    seconds, name = (ended - started).total_seconds(), pipeline_id(started)
    metrics = PipelineMetrics(total_duration=seconds)
    failed = PipelineStatus.FAILED
    return PipelineReport(
        name, f"error_{name}", mode, failed, started, ended, seconds, metrics, errors=[error]
    )


def step_entry(
    step: AnyStep, nodes: Sequence[StepRunResult], config: PipelineConfig
) -> dict[str, Any]:
    started, ended = nodes[0].started_at, max(node.finished_at for node in nodes)
    checked = nodes[1].validation
    rate = 100.0
    if checked and checked.evaluated_records:
        rate = checked.valid_records / checked.evaluated_records * 100
    entry: dict[str, Any] = {
        "status": "completed",
        "duration": (ended - started).total_seconds(),
        "rows_processed": None,
        "output_table": None,
        "start_time": _local(started).isoformat(),
        "end_time": _local(ended).isoformat(),
        "write_mode": None,
        "validation_rate": rate,
        "rows_written": None,
        "input_rows": None,
    }
    if stopped := [node for node in nodes if node.status is not Status.SUCCEEDED]:
        first = next((node for node in stopped if node.status is Status.FAILED), stopped[0])
        faults = (found for found in first.diagnostics if found.severity is Severity.ERROR)
        error = ERROR_PREFIX + " ".join(_describe(step, found) for found in faults)
        failed_rate = rate if checked and not checked.passed else 100.0
        return entry | {"status": "failed", "validation_rate": failed_rate, "error": error}
    written = nodes[2].materialization if writes(step) else None
    rows = written.rows if written else checked.valid_records if checked else 0
    entry |= {
        "rows_processed": rows,
        "input_rows": rows,
        "rows_written": rows if writes(step) else None,
    }
    if written:
        mode = "overwrite" if written.mode is WriteMode.REPLACE else "append"
        entry |= {"output_table": table_of(step, config), "write_mode": mode}
    return entry


def _warnings(step: AnyStep, nodes: Sequence[StepRunResult]) -> list[str]:
    """Dropped rows are worth a warning only where SparkForge would have passed them on."""
    return [
        _describe(step, found)
        for node in nodes
        for found in node.diagnostics
        if found.severity is Severity.WARNING
        and (
            found.code is not Code.ROWS_REJECTED
            or (not writes(step) and "not passed on" in found.message)
        )
    ]


def _describe(step: AnyStep, found: Diagnostic) -> str:
    code = _DIFFERENCES.get(found.code, found.code.value)
    text = " ".join(part for part in (found.message, found.hint) if part)
    text = re.sub(r"'([^']+):(?:rules|table)'", r"'\1'", text)
    where = f" ({found.location})" if found.location else ""
    return f"[{code}] {step.step_type.value} step '{step.name}': {text}{where}"


def _local(moment: datetime) -> datetime:
    return moment.astimezone().replace(tzinfo=None)


class StepLog:
    """An event consumer that logs each medallion step's start and end."""

    def __init__(
        self, logger: PipelineLogger, steps: Sequence[AnyStep], config: PipelineConfig
    ) -> None:
        self._logger = logger
        self._config = config
        self._owner: Mapping[str, AnyStep] = {
            name: step for step in steps for name in node_names(step)
        }
        self._finished: dict[str, StepRunResult] = {}

    def __call__(self, event: Event) -> None:
        if (step := self._owner.get(event.step or "")) is None:
            return
        if event.kind is EventKind.STEP_STARTED and event.step == step.name:
            self._logger.step_start(step.step_type.value, step.name)
        if isinstance(event.payload, StepRunResult):
            self._finished[event.payload.name] = event.payload
            if all(name in self._finished for name in node_names(step)):
                self._ended(step, [self._finished[name] for name in node_names(step)])

    def _ended(self, step: AnyStep, nodes: Sequence[StepRunResult]) -> None:
        entry = step_entry(step, nodes, self._config)
        if "error" in entry:
            self._logger.error(entry["error"])
            return
        for text in _warnings(step, nodes):
            self._logger.warning(text)
        self._logger.step_complete(
            step.step_type.value,
            step.name,
            entry["duration"],
            entry["rows_processed"],
            entry["rows_written"] if entry["output_table"] else 0,
            nodes[1].validation.invalid_records if nodes[1].validation else 0,
            entry["validation_rate"],
        )
