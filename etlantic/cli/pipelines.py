"""`etlantic validate`, `plan` and `run`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from etlantic import ValidationReport, serialization
from etlantic.api import Pipeline
from etlantic.cli.options import front_end_graph, job_of, run_options
from etlantic.cli.output import FAILED, WRONG_USE, Output, report_data
from etlantic.cli.progress import progress
from etlantic.cli.sarif import sarif
from etlantic.diagnostics import Code, Diagnostic, DiagnosticError, Severity
from etlantic.io_policy import SafeIoPolicy
from etlantic.results import PipelineRunResult, RunInterrupted
from etlantic.results.summary import HEADINGS, headline, row_of
from etlantic.sdk import Profile


@click.command()
@run_options
@click.option(
    "--sarif",
    "sarif_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also write the findings to this file, as SARIF.",
)
def validate(as_json: bool, sarif_file: Path | None, **flags: Any) -> None:
    """Report every fault that can be found without data."""
    output = Output(as_json)
    with output.ending_with(WRONG_USE):
        try:
            report, profile = _validated(flags)
        except DiagnosticError as error:
            _write_sarif(sarif_file, error.diagnostics, SafeIoPolicy())
            raise
        _write_sarif(
            sarif_file, report.diagnostics, profile.io_policy if profile else SafeIoPolicy()
        )
    if as_json:
        output.json(report_data(report.diagnostics))
    else:
        output.diagnostics(report.diagnostics)
        verdict = "is valid" if report.valid else f"has {len(report.errors)} error(s)"
        where = f"for profile '{profile.name}'" if profile else "as a graph; no profile applies"
        output.text(f"{flags['target']} {verdict} {where}.")
    raise SystemExit(0 if report.valid else FAILED)


def _validated(flags: Mapping[str, Any]) -> tuple[ValidationReport, Profile | None]:
    """Another front end makes its own profile, so only its graph is checked."""
    if graph := front_end_graph(flags["target"]):
        return Pipeline.from_graph(graph).validate(), None
    job = job_of(flags)
    return job.pipeline.validate(job.profile, job.request), job.profile


@click.command()
@run_options
@click.option("--explain", is_flag=True, help="Say in words what each node will do, and why.")
def plan(as_json: bool, explain: bool, **flags: Any) -> None:
    """Show what a run would do, touching no data."""
    output = Output(as_json)
    with output.ending_with(WRONG_USE):
        job = job_of(flags)
    with output.ending_with(FAILED):
        made = job.pipeline.plan(job.profile, job.request)
    explanation = made.explain()
    if as_json:
        output.json(serialization.to_data(explanation if explain else made))
    elif explain:
        output.text(repr(explanation))
    else:
        output.text(explanation.title)
        rows = (
            (node.name, node.kind, node.engine, node.disposition, node.binding)
            for node in made.nodes
        )
        output.table(["Node", "Kind", "Engine", "In this run", "Asset"], rows)
        for event in made.outbound:
            output.text(f"Outbound: {event}")
        output.diagnostics(explanation.findings)


@click.command()
@run_options
@click.option("--quiet", "-q", is_flag=True, help="Show no progress.")
def run(as_json: bool, quiet: bool, **flags: Any) -> None:
    """Run a pipeline, and add the result to its history."""
    output = Output(as_json)
    with output.ending_with(WRONG_USE):
        job = job_of(flags)
    try:
        with output.ending_with(FAILED), progress(quiet) as watchers:
            profile = replace(job.profile, consumers=(*job.profile.consumers, *watchers))
            result = job.pipeline.run(profile, job.request)
    except RunInterrupted as interrupt:
        result = interrupt.result
    show_result(output, result)
    raise SystemExit(0 if result.success else FAILED)


def _write_sarif(
    path: Path | None, diagnostics: Sequence[Diagnostic], policy: SafeIoPolicy
) -> None:
    if path:
        policy.write_text(path, json.dumps(sarif(diagnostics), indent=2) + "\n")


def show_result(output: Output, result: PipelineRunResult) -> None:
    if output.as_json:
        output.json(result.to_dict())
        return
    output.table(HEADINGS, map(row_of, result.steps))
    # The table shows which nodes were blocked; a line for each would bury the cause.
    causes = (each for each in result.diagnostics if each.code is not Code.UPSTREAM_FAILED)
    output.diagnostics(each for each in causes if each.severity is not Severity.INFO)
    output.text(f"{headline(result)} (run {result.run_id})")
