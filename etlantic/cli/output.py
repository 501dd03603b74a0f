"""What the commands print, and how they end."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any, TextIO

import click

from etlantic.diagnostics import Code, Diagnostic, DiagnosticError, Severity, fault

FAILED, WRONG_USE = 1, 2
_COLOURS = {Severity.ERROR: "red", Severity.WARNING: "yellow", Severity.INFO: "blue"}


class Output:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self._stream: TextIO = sys.stdout

    @contextmanager
    def ending_with(self, status: int) -> Iterator[None]:
        """Report a coded error in the block, and exit. Users' own printing stays out of JSON."""
        try:
            with self._coded():
                yield
        except DiagnosticError as error:
            if self.as_json:
                self.json(report_data(error.diagnostics))
            else:
                self.diagnostics(error.diagnostics, sys.stderr)
            raise SystemExit(status) from error

    @contextmanager
    def _coded(self) -> Iterator[None]:
        try:
            with redirect_stdout(sys.stderr if self.as_json else sys.stdout):
                yield
        except OSError as error:
            raise fault(Code.INVALID_ARGUMENT, f"A file cannot be used: {error}.") from error

    def json(self, data: object) -> None:
        self.text(json.dumps(data, indent=2, default=str))

    def text(self, text: str) -> None:
        click.echo(text, self._stream)

    def diagnostics(self, found: Iterable[Diagnostic], stream: TextIO | None = None) -> None:
        for each in found:
            place = f"{each.location}: " if each.location else ""
            label = click.style(f"{each.severity} {each.code}", _COLOURS[each.severity], bold=True)
            node = f"{each.node}: " if each.node and each.node not in each.message else ""
            hint = f"\n    {each.hint}" if each.hint else ""
            message = f"{place}{label} [{each.phase}] {node}{each.message}{hint}"
            click.echo(message, stream or self._stream)

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        from rich.console import Console
        from rich.table import Column, Table

        width = None if self._stream.isatty() else 10_000  # A log or a pipe gets whole lines.
        console = Console(file=self._stream, markup=False, emoji=False, width=width)
        table = Table(*(Column(each, overflow="fold") for each in headings), box=None)
        for row in rows:
            table.add_row(*("" if cell is None else str(cell) for cell in row))
        console.print(table)


def report_data(diagnostics: Sequence[Diagnostic]) -> dict[str, Any]:
    return {
        "format": "etlantic.validation/1",
        "valid": all(each.severity is not Severity.ERROR for each in diagnostics),
        "diagnostics": [
            {
                "code": each.code,
                "phase": each.phase,
                "severity": each.severity,
                "message": each.message,
                "node": each.node,
                "location": each.location
                and {"file": each.location.file, "line": each.location.line},
                "hint": each.hint,
            }
            for each in diagnostics
        ],
    }
