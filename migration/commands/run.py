"""`sparkforge run`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from migration.options import coded_errors, param_option, run_options, stdout_to_stderr
from migration.sessions import start_session

if TYPE_CHECKING:
    from migration.scripts import Outcome


@click.command()
@click.argument("script", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.argument("args", nargs=-1)
@run_options
@param_option
def run(
    script: Path,
    args: Sequence[str],
    engine: str,
    warehouse: Path,
    as_json: bool,
    params: Mapping[str, str],
) -> None:
    """Run SCRIPT as a notebook would, with `spark`, `display` and `dbutils` defined.

    SCRIPT is a .py script, a Databricks source notebook or an .ipynb file. ARGS, after `--`,
    reach it in sys.argv. Exits 1 if it raises an error or any of its pipeline runs fails.
    """
    with coded_errors(), stdout_to_stderr(as_json):
        outcome = _outcome(script, args, engine, warehouse, params)
    if as_json:
        click.echo(json.dumps(_as_data(outcome), indent=2, default=str))
    else:
        _show(outcome)
    for name in outcome.unread_params:
        click.echo(f"Warning: the script never read the parameter '{name}'.", err=True)
    if outcome.error:
        click.echo(outcome.error, err=True)
    raise SystemExit(0 if outcome.success else 1)


def _outcome(
    path: Path, args: Sequence[str], engine: str, warehouse: Path, params: Mapping[str, str]
) -> Outcome:
    import sparkforge_compat
    from migration.progress import showing_progress
    from migration.scripts import Outcome, load_script, run_script
    from migration.summary import terminal
    from migration.tracebacks import user_traceback

    try:
        script = load_script(path)
    except SyntaxError as error:
        return Outcome(error=user_traceback(error))
    console = terminal(stderr=True)
    with console.status("Starting Spark"):
        spark = start_session(engine, warehouse)
    sparkforge_compat.install()
    with showing_progress(console):
        return run_script(script, spark, params=params, args=args)


def _as_data(outcome: Outcome) -> dict[str, object]:
    return {
        "format": "sparkforge.run/1",
        "success": outcome.success,
        "error": outcome.error,
        "exit_value": outcome.exit_value,
        "runs": [report.to_dict() for report in outcome.reports],
    }


def _show(outcome: Outcome) -> None:
    from migration.summary import show_report

    for report in outcome.reports:
        show_report(report)
    if outcome.exit_value is not None:
        click.echo(f"Notebook exited: {outcome.exit_value}")
    if outcome.success and not outcome.reports:
        click.echo("The script ran no pipeline.", err=True)
