"""`etlantic history`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from etlantic import serialization
from etlantic.api import Pipeline
from etlantic.cli.options import json_option, profile_of, profile_option
from etlantic.cli.output import WRONG_USE, Output
from etlantic.cli.pipelines import show_result
from etlantic.diagnostics import Code, fault
from etlantic.results import PipelineRunResult
from etlantic.results.summary import rows_written
from etlantic.targets import load_target


@click.command()
@click.argument("target", required=False)
@profile_option
@click.option("--limit", type=click.IntRange(min=1), default=20, help="How many runs to list.")
@click.option("--run", "run_id", metavar="RUN_ID", help="Show this one run in full.")
@json_option
def history(
    target: str | None, limit: int, run_id: str | None, as_json: bool, **flags: Any
) -> None:
    """List past runs, with their trends and anomalies. TARGET may be a pipeline's bare name."""
    output = Output(as_json)
    with output.ending_with(WRONG_USE):
        store = profile_of(flags).history
        assert store is not None
        if target and (":" in target or target.endswith(".py")):
            target = load_target(target, Pipeline).graph.name
        if run_id is None:
            _show_runs(output, store.recent(target, limit=limit))
        elif result := store.get(run_id):
            show_result(output, result)
        else:
            raise fault(Code.INVALID_ARGUMENT, f"The history has no run '{run_id}'.")


def _show_runs(output: Output, runs: Sequence[PipelineRunResult]) -> None:
    from etlantic.history import Direction, anomalies, trends

    moving = [trend for trend in trends(runs) if trend.direction is not Direction.STEADY]
    found: dict[str, Sequence[object]] = {"trends": moving, "anomalies": anomalies(runs)}
    if output.as_json:
        parts = {"runs": runs, **found}
        data = {key: list(map(serialization.to_data, each)) for key, each in parts.items()}
        output.json({"format": "etlantic.history/1", **data})
    elif runs:
        headings = ["Started", "Pipeline", "Intent", "Status", "Seconds", "Rows written", "Run"]
        output.table(headings, map(_row, runs))
        for each in (*found["trends"], *found["anomalies"]):
            output.text(str(each))
    else:
        output.text("No run is recorded.")


def _row(run: PipelineRunResult) -> tuple[object, ...]:
    started = f"{run.started_at.astimezone():%Y-%m-%d %H:%M:%S}"
    measures = (f"{run.seconds:.2f}", f"{rows_written(run):,}")
    return started, run.pipeline, run.intent, run.status, *measures, run.run_id
