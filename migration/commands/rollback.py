"""`sparkforge status`, `history` and `undo`."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from etlantic import DiagnosticError
from etlantic.sdk import Code, serialization
from migration.options import WrongUse, coded_errors, run_options
from migration.sessions import start_session

if TYPE_CHECKING:
    from migration.rollback import PastRun, Reversal

_NO_RUNS = "No table has a commit of ours."
schema_option = click.option(
    "--schema", "schemas", multiple=True, help="Look only in this schema. May be repeated."
)


@click.command()
@run_options
@schema_option
def status(engine: str, warehouse: Path, as_json: bool, schemas: Sequence[str]) -> None:
    """Show the last run and the watermark of each table that a run has written."""
    from migration import rollback

    with coded_errors():
        tables = rollback.status(_session(engine, warehouse), schemas)
    headings = ("Table", "Version", "Last run", "Written", "Watermark", "Changed since")
    rows = (
        (
            t.table,
            str(t.version),
            t.run_id or "undone",
            _when(t.written_at),
            t.watermark or "",
            "yes" if t.changed_since else "no",
        )
        for t in tables
    )
    _show(as_json, "status", "tables", tables, headings, rows)


@click.command()
@run_options
@schema_option
@click.option("--limit", type=click.IntRange(1), default=20, show_default=True)
def history(
    engine: str, warehouse: Path, as_json: bool, schemas: Sequence[str], limit: int
) -> None:
    """List recent runs, newest first, from the tables' own commits."""
    from migration import rollback

    with coded_errors():
        runs = rollback.history(_session(engine, warehouse), schemas, limit=limit)
    headings = ("Run", "Started", "Table", "Version", "Write", "Rows", "Rejected")
    _show(as_json, "history", "runs", runs, headings, _history_rows(runs))


@click.command()
@click.argument("run_id")
@run_options
@schema_option
@click.option("--dry-run", is_flag=True, help="List the tables and statements; change nothing.")
def undo(
    run_id: str, engine: str, warehouse: Path, as_json: bool, schemas: Sequence[str], dry_run: bool
) -> None:
    """Return every table that a run wrote, and its state, to the version before.

    Exits 1, and changes nothing, if anyone has written to one of them since. If it is
    interrupted, run it again.
    """
    from migration import rollback

    with coded_errors():
        try:
            tables = rollback.undo(_session(engine, warehouse), run_id, schemas, dry_run=dry_run)
        except DiagnosticError as error:
            if error.diagnostics[0].code is Code.CANNOT_UNDO:
                raise click.ClickException(str(error)) from error
            raise
    rows = ((t.table, f"{t.rows_now:,}", f"{t.rows_after:,}", _fate(t)) for t in tables)
    _show(as_json, "undo", "tables", tables, ("Table", "Rows", "Rows after", "Goes back to"), rows)
    statements = [f"{table.statement};" for table in tables if table.statement]
    if not as_json:
        last = "Nothing was changed." if dry_run or not statements else "The run is undone."
        click.echo("\n".join([*statements, last]))


def _session(engine: str, warehouse: Path) -> Any:
    if not warehouse.is_dir():
        raise WrongUse(f"There is no warehouse folder {warehouse}.")
    return start_session(engine, warehouse)


def _show(
    as_json: bool,
    command: str,
    key: str,
    items: Sequence[object],
    headings: Sequence[str],
    rows: Iterator[Sequence[str]],
) -> None:
    from migration.reports.terminal import show_table
    from migration.summary import terminal

    if as_json:
        data = {"format": f"sparkforge.{command}/1", key: list(map(serialization.to_data, items))}
        click.echo(json.dumps(data, indent=2))
    elif items:
        show_table(terminal(), headings, rows)
    else:
        click.echo(_NO_RUNS)


def _history_rows(runs: Sequence[PastRun]) -> Iterator[Sequence[str]]:
    for run in runs:
        heading = (run.run_id, _when(run.started_at))
        for write in run.writes:
            mode = write.mode + " (undone)" * write.undone
            rows = "" if write.rows is None else f"{write.rows:,}"
            yield *heading, write.table, str(write.version), mode, rows, f"{write.rejected:,}"
            heading = ("", "")


def _fate(table: Reversal) -> str:
    if table.statement is None:
        return "undone already"
    return "no rows; the run made it" if table.restores is None else f"version {table.restores}"


def _when(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}" if moment else ""
