"""A run's result for people: as cells of text, and as HTML."""

from __future__ import annotations

from typing import TYPE_CHECKING

from etlantic.diagnostics import Severity
from etlantic.display import Box, Html, Tone, badge, draw, findings, folded, panel, table, tag

if TYPE_CHECKING:
    from etlantic.results.models import PipelineRunResult, StepRunResult

HEADINGS = ("Node", "Status", "Seconds", "Rows")
_TONES = {"succeeded": Tone.GOOD, "failed": Tone.BAD, "cancelled": Tone.WARNING}


def rows_written(result: PipelineRunResult) -> int:
    sinks = (step for step in result.steps if step.kind == "sink")
    return sum(step.materialization.rows for step in sinks if step.materialization)


def headline(result: PipelineRunResult) -> str:
    outcome = f"{result.pipeline} {result.status} in {result.seconds:.2f} s"
    return f"{outcome}; rows written: {rows_written(result):,}"


def row_of(step: StepRunResult) -> tuple[str, str, str, str]:
    counts = _counts(step)
    if stored := step.materialization:
        counts[-1] += f" in {stored.binding}"
    return step.name, step.status, f"{step.seconds:.2f}", ", ".join(counts)


def result_html(result: PipelineRunResult) -> Html:
    rows = (
        (name, badge(status, _tone(step)), *rest)
        for step in result.steps
        for name, status, *rest in [row_of(step)]
    )
    started = f"{result.started_at:%Y-%m-%d %H:%M:%S %Z}"
    return panel(
        tag("h3", headline(result)),
        tag("p", f"Run {result.run_id} of plan {result.plan_id}: {result.intent}, {started}"),
        draw(folded(map(_box, result.steps))),
        findings(result.diagnostics),
        table(HEADINGS, rows),
    )


def _counts(step: StepRunResult) -> list[str]:
    counts = []
    if checked := step.validation:
        counts.append(f"{checked.valid_records:,} of {checked.evaluated_records:,} valid")
    if step.materialization:
        fate = "set aside" if step.kind == "gate" else "written"
        counts.append(f"{step.materialization.rows:,} {fate}")
    return counts


def _tone(step: StepRunResult) -> Tone:
    warned = any(found.severity is Severity.WARNING for found in step.diagnostics)
    tone = _TONES.get(step.status, Tone.MUTED)
    return Tone.WARNING if warned and tone is Tone.GOOD else tone


def _box(step: StepRunResult) -> Box:
    if step.part_of is None:
        status = [f"{step.kind}: {step.status}"]
    else:
        status = [f"{step.kind} failed"] if step.status == "failed" else []
    return Box(step.name, step.inputs, [*status, *_counts(step)], _tone(step), step.part_of)
