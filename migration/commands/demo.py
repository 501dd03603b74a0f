"""`sparkforge demo`."""

from __future__ import annotations

from pathlib import Path

import click

from migration.commands.run import run
from migration.options import run_options

SCRIPT = Path(__file__).parents[1] / "demo" / "bike_hire.py"


@click.command()
@run_options
@click.pass_context
def demo(context: click.Context, /, engine: str, warehouse: Path, as_json: bool) -> None:
    """Load a week of bike hires, then one more day, and show the tables.

    It replaces the tables of the schema `sparkforge_demo`, and touches no other.
    """
    if not as_json:
        click.echo(f"Running {SCRIPT}\nThe tables go to {warehouse.absolute()}")
    options = {"engine": engine, "warehouse": warehouse, "as_json": as_json}
    context.invoke(run, script=SCRIPT, args=(), params={}, **options)
