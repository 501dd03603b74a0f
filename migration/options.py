"""The options and conventions that the subcommands share."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TypeVar

import click

from etlantic import DiagnosticError
from migration.sessions import ENGINES
from migration.streams import STDERR, STDOUT, redirected

Command = TypeVar("Command", bound=Callable[..., None])


def _parameters(
    ctx: click.Context, option: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair[1:]:
            raise click.BadParameter(f"'{pair}' is not NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs)


json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print JSON; all other output goes to standard error."
)
engine_option = click.option(
    "--engine",
    type=click.Choice(list(ENGINES), case_sensitive=False),
    default="embedded",
    show_default=True,
    help="The embedded session, or a local Spark on the JVM.",
)
warehouse_option = click.option(
    "--warehouse",
    type=click.Path(file_okay=False, path_type=Path),
    default="warehouse",
    show_default=True,
    help="The folder that holds the tables.",
)
param_option = click.option(
    "--param",
    "params",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_parameters,
    help="Set a notebook widget. May be repeated.",
)


def run_options(command: Command) -> Command:
    """Add the arguments `engine`, `warehouse` and `as_json`."""
    return engine_option(warehouse_option(json_option(command)))


class WrongUse(click.ClickException):
    exit_code = 2


@contextmanager
def coded_errors() -> Iterator[None]:
    """End the command with the message of a coded error, and exit status 2."""
    try:
        yield
    except DiagnosticError as error:
        raise WrongUse(str(error)) from error


@contextmanager
def stdout_to_stderr(active: bool = True) -> Iterator[None]:
    """Keep standard output free for JSON, whatever a script or its child processes print."""
    if not active:
        yield
        return
    with redirected(STDOUT, to=STDERR), redirect_stdout(sys.stderr):
        yield
