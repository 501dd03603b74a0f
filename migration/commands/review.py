"""`sparkforge plan` and `sparkforge parity`."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from etlantic import SafeIoPolicy
from migration.options import (
    Command,
    WrongUse,
    coded_errors,
    param_option,
    run_options,
    stdout_to_stderr,
)
from migration.rows import TOLERANCE
from migration.sessions import start_session

if TYPE_CHECKING:
    from migration.review.model import SignOff
    from migration.review.reviewer import Legacy

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
_OPTIONS = (
    click.argument("script", type=click.Path(exists=True, path_type=Path)),
    click.argument("args", nargs=-1),
    run_options,
    param_option,
    click.option("--legacy", "path", type=_FOLDER, help="SparkForge's src folder."),
    click.option("--legacy-python", "python", metavar="PYTHON", help="A Python with SparkForge."),
    click.option("--record", type=click.Path(path_type=Path), help="Store SparkForge's side here."),
    click.option("--replay", type=_FOLDER, help="Use a stored side in place of SparkForge."),
    click.option("--accept", "accepted", type=_FILE, help="A TOML file of accepted differences."),
    click.option("--html", type=_OUTPUT, help="Write the sign-off page to this file."),
    click.option("--junit", type=_OUTPUT, help="Write JUnit XML to this file."),
)


def _shared_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@click.command()
@_shared_options
@click.option("--against", type=click.Choice(["sparkforge"]), help="Compare with SparkForge.")
def plan(against: str | None, **options: Any) -> None:
    """Show and draw the plan of each pipeline in SCRIPT, a file or a folder. Changes no table.

    With --against sparkforge, exits 1 if the order, rules, thresholds or writes differ.
    """
    from migration.review import reviewer

    legacy = _legacy(options)
    compared = legacy if against or legacy != reviewer.Legacy() else None
    _review(reviewer.plan, compared, {"against": compared}, **options)


@click.command()
@_shared_options
@click.option("--tolerance", default=TOLERANCE, show_default=True, help="For floats; relative.")
@click.option(
    "--show-rows",
    type=click.IntRange(0, 1000),
    is_flag=False,
    flag_value=5,
    default=0,
    help="Show up to this many differing rows, and the text of errors.",
)
def parity(tolerance: float, show_rows: int, **options: Any) -> None:
    """Run SCRIPT, a file or a folder, under both libraries in shadow schemas, and compare.

    Changes no real table. Exits 1 on any difference that is not accepted, or if nothing was
    compared. When SparkForge runs in this process, the engine is by default `spark`.
    """
    from migration.review import reviewer

    legacy = _legacy(options)
    chosen = (
        click.get_current_context().get_parameter_source("engine") is not ParameterSource.DEFAULT
    )
    if not (chosen or legacy.replay or legacy.python) and find_spec("delta"):
        options["engine"] = "spark"
    settings = {"legacy": legacy, "tolerance": tolerance, "show_rows": show_rows}
    _review(reviewer.parity, legacy, settings, **options)


def _legacy(options: dict[str, Any]) -> Legacy:
    from migration.review.reviewer import Legacy

    return Legacy(**{name: options.pop(name) for name in ("path", "python", "record", "replay")})


def _review(
    review: Callable[..., SignOff],
    legacy: Legacy | None,
    settings: Mapping[str, Any],
    *,
    script: Path,
    args: Sequence[str],
    engine: str,
    warehouse: Path,
    as_json: bool,
    params: Mapping[str, str],
    accepted: Path | None,
    html: Path | None,
    junit: Path | None,
) -> None:
    from migration.reports.terminal import show_signoff
    from migration.summary import terminal

    for file in filter(None, (html, junit)):
        if not file.parent.is_dir():
            raise WrongUse(f"{file} cannot be written: there is no folder {file.parent}.")
    with coded_errors(), stdout_to_stderr(as_json):
        if legacy:
            legacy.check()
        spark = start_session(engine, warehouse)
        signoff = review(script, spark, params=params, args=args, accepted=accepted, **settings)
    if html:
        SafeIoPolicy().write_text(html, signoff.to_html())
    if junit:
        SafeIoPolicy().write_text(junit, signoff.to_junit())
    if as_json:
        click.echo(json.dumps(signoff.to_dict(), indent=2))
    else:
        show_signoff(terminal(), signoff)
    raise SystemExit(0 if signoff.passed else 1)
