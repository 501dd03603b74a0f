"""What a terminal shows of runs and frames."""

from __future__ import annotations

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from sparkforge_compat import PipelineReport
from sparkforge_compat.overview import FIGURES, StepLine, headline, step_lines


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
    console = terminal()
    console.print(f"\n{headline(report)}", style=f"bold {_colour(report.status.value)}")
    if lines := list(step_lines(report)):
        table = Table(*map(_column, StepLine._fields), box=box.SIMPLE_HEAD, collapse_padding=True)
        for line in lines:
            table.add_row(line.step, line.layer, Text(line.status, _colour(line.status)), *line[3:])
        console.print(table)
    for warning in report.warnings:
        console.print(f"Warning: {warning}", style="yellow", soft_wrap=True)
    for error in report.errors:
        console.print(f"Error: {error}", style="red", soft_wrap=True)


def _column(field: str) -> Column:
    """In a narrow terminal, only the table's name wraps."""
    return Column(
        field.capitalize(),
        justify="right" if field in FIGURES else "left",
        overflow="fold",
        no_wrap=field != "table",
    )


def _colour(status: str) -> str:
    return {"completed": "green", "failed": "red"}.get(status, "yellow")
