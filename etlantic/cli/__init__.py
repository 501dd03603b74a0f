"""The `etlantic` command. What is slow to import is imported by the command that needs it."""

from __future__ import annotations

import click

from etlantic.cli.deployments import compile_
from etlantic.cli.documents import diff, generate
from etlantic.cli.history import history
from etlantic.cli.manifest import manifest
from etlantic.cli.pipelines import plan, run, validate


@click.group(
    commands=[validate, plan, run, history, generate, compile_, diff, manifest],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="sparkforge-etlantic")
def main() -> None:
    """Check, plan and run typed pipelines.

    TARGET is file.py:Name, package.module:Name, or a DPCS file or its folder.

    Exits 0 on success, 1 for a failed run or a finding, and 2 for wrong use.
    """
