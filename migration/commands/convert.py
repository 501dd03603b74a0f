"""`sparkforge convert`."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from migration.options import WrongUse, coded_errors, param_option, run_options, stdout_to_stderr
from migration.sessions import start_session


@click.command()
@click.argument("script", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("args", nargs=-1)
@click.option("-o", "--output", type=click.Path(path_type=Path), help="A new file to write.")
@run_options
@param_option
def convert(
    script: Path,
    args: Sequence[str],
    output: Path | None,
    engine: str,
    warehouse: Path,
    as_json: bool,
    params: Mapping[str, str],
) -> None:
    """Write the pipelines of SCRIPT as typed ETLantic source. Changes no table.

    Exits 1 if anything, such as a transform that cannot be imported, must be finished by hand.
    """
    from migration import converting

    if output and (output.exists() or not output.parent.is_dir()):
        raise WrongUse(f"{output} exists already, or its folder does not.")
    with coded_errors(), stdout_to_stderr():
        spark = start_session(engine, warehouse)
        found = converting.convert(script, spark, params=params, args=args)
    if output:
        output.write_text(found.source, encoding="utf-8")
    if as_json:
        data = {"format": "sparkforge.convert/1", **dataclasses.asdict(found)}
        click.echo(json.dumps(data, indent=2))
    elif not output:
        click.echo(found.source, nl=False)
    for line in (*found.problems, *found.notes):
        click.echo(line, err=True)
    raise SystemExit(1 if found.problems else 0)
