"""What a terminal shows of runs and frames."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from rich import box
from rich.console import Console, RenderableType
from rich.table import Column, Table
from rich.text import Text

from sparkforge_compat import PipelineReport

_COLOURS = {"completed": "green", "failed": "red"}


def terminal(*, stderr: bool = False) -> Console:
    """It prints the user's names and values as they are, never as markup."""
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    return console


def display(value: Any, *args: object, **kwargs: object) -> None:
    """A notebook's `display`, for a terminal."""
    if isinstance(value, PipelineReport):
        show_report(value)
    elif hasattr(type(value), "withColumn"):
        value.show(truncate=False)
    else:
        print(value)


def show_report(report: PipelineReport) -> None:
    console, status = terminal(), report.status.value
    mode = report.mode.value.replace("_", " ").capitalize()
    title = f"\n{mode} run {status} in {report.duration_seconds:.2f} s"
    console.print(title, style=f"bold {_COLOURS.get(status, 'yellow')}")
    if rows := list(_rows(report)):
        figures = (Column(name, justify="right") for name in ("Rows", "Passed", "Time"))
        headers = (Column("Step", overflow="fold"), Column("Layer"), Column("Status"), *figures)
        table = Table(*headers, Column("Table", overflow="fold"), box=box.SIMPLE_HEAD)
        for row in rows:
            table.add_row(*row)
        console.print(table)
    for warning in report.warnings:
        console.print(f"Warning: {warning}", style="yellow", soft_wrap=True)
    for error in report.errors:
        console.print(f"Error: {error}", style="red", soft_wrap=True)


def _rows(report: PipelineReport) -> Iterator[tuple[RenderableType, ...]]:
    for layer in ("bronze", "silver", "gold"):
        for name, step in getattr(report, f"{layer}_results").items():
            rows, rate = step["rows_processed"], step["validation_rate"]
            # A step that failed before its gate is reported as 100% valid.
            measured = rows is not None or rate < 100
            yield (
                name,
                layer,
                Text(step["status"], _COLOURS.get(step["status"], "yellow")),
                "" if rows is None else f"{rows:,}",
                f"{rate if rate == 100 else min(rate, 99.9):.1f}%" if measured else "",
                f"{step['duration']:.2f} s",
                f"{step['output_table']} ({step['write_mode']})" if step["output_table"] else "",
            )
