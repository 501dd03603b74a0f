"""`etlantic compile`."""

from __future__ import annotations

import sys
from pathlib import Path

import click

from etlantic.cli.documents import check_option, out_option, publish
from etlantic.cli.options import json_option, pairs
from etlantic.cli.output import FAILED, WRONG_USE, Output


@click.command("compile")
@click.argument("target")
@click.option("--to", required=True, metavar="NAME", help="airflow, databricks or a plugin's name.")
@out_option
@click.option("--profile", "-p", metavar="NAME", help="As for run.  [default: local]")
@click.option("--intent", metavar="NAME", help="Why the pipeline runs.  [default: standard]")
@click.option("--timeout", type=float, metavar="SECONDS", help="For the whole run.")
@click.option("--name", help="Of the DAG or job.  [default: the pipeline's]")
@click.option(
    "--set",
    "options",
    metavar="OPTION=VALUE",
    multiple=True,
    callback=pairs,
    help="An option of the scheduler, such as schedule.",
)
@check_option
@json_option
def compile_(
    target: str,
    to: str,
    out: Path,
    profile: str | None,
    intent: str | None,
    timeout: float | None,
    name: str | None,
    options: dict[str, str],
    check: bool,
    as_json: bool,
) -> None:
    """Write the files that run a pipeline under a scheduler. Run it in the project's folder."""
    from etlantic.orchestration import Ticket, deployment, tasks

    output, ticket = Output(as_json), Ticket(target, profile, intent, timeout)
    with output.ending_with(WRONG_USE):
        job = ticket.job()
    with output.ending_with(FAILED):
        compiled = deployment.Deployment.of(job, ticket, out, name)
    with output.ending_with(WRONG_USE):
        files = compiled.files(to, options)
    output.diagnostics(compiled.workflow.notes, sys.stderr)
    publish(output, out, files, check, owner=f"{tasks.identifier(to)}-{compiled.name}")
