"""`sparkforge scan`."""

from __future__ import annotations

import json
from pathlib import Path

import click

from migration.options import coded_errors, json_option


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@json_option
def scan(folder: Path, as_json: bool) -> None:
    """List the pipelines under FOLDER, and what stands in the way of switching each.

    Reads .py scripts, Databricks source notebooks, .ipynb files and .dbc archives, and executes
    nothing. Exits 1 if anything is blocked or cannot be read.
    """
    from migration import scanning
    from migration.reports.terminal import show_inventory
    from migration.summary import terminal

    with coded_errors():
        inventory = scanning.scan(folder)
    if as_json:
        click.echo(json.dumps(inventory.to_dict(), indent=2))
    else:
        show_inventory(terminal(), inventory)
    raise SystemExit(0 if inventory.passed else 1)
