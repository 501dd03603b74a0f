"""History in a file, one result a line."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from etlantic.diagnostics import Code, DiagnosticError, fault
from etlantic.results import PipelineRunResult
from etlantic.sdk import History, HistoryQuery

_OPENING = b'{"format":"etlantic.result/'


class JsonLinesHistory(History):
    """A line that a killed writer left unfinished is skipped. Any other bad line is an error."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()

    def __repr__(self) -> str:
        return f"JsonLinesHistory({str(self.path)!r})"

    def append(self, result: PipelineRunResult) -> None:
        from filelock import FileLock  # Slow to import.

        line = result.to_json().encode() + b"\n"
        with self._naming_the_file():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b") as file, FileLock(f"{self.path}.lock"):
                file.seek(0)
                next(self._results(file), None)  # Refuses a file that holds something else.
                file.write(line if _ends_a_line(file) else b"\n" + line)
                file.flush()
                os.fsync(file.fileno())

    def scan(self, query: HistoryQuery) -> Iterator[PipelineRunResult]:
        if self.path.exists():
            with self._naming_the_file(), self.path.open("rb") as file:
                yield from self._results(file)

    def _results(self, file: BinaryIO) -> Iterator[PipelineRunResult]:
        for number, raw in enumerate(file, start=1):
            if not (line := raw.strip(b" \t\r\n\0")):  # A power cut can leave zeros.
                continue
            try:
                yield PipelineRunResult.from_json(line)
            except DiagnosticError as error:
                if not _is_torn(line):
                    found = error.diagnostics[0]
                    message = f"Line {number} of {self.path} is not a run. {found.message}"
                    raise fault(found.code, message, found.hint) from error
                logging.getLogger("etlantic").warning(
                    "Line %d of %s is unfinished, and was skipped.", number, self.path
                )

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"{self.path} cannot be used as a history file: {error.strerror}."
            raise fault(Code.INVALID_ARGUMENT, message) from error


def _ends_a_line(file: BinaryIO) -> bool:
    if not file.seek(0, os.SEEK_END):
        return True
    file.seek(-1, os.SEEK_END)
    return file.read(1) == b"\n"


def _is_torn(line: bytes) -> bool:
    """Whether `line` is good as far as it goes."""
    from pydantic_core import from_json

    try:
        from_json(line)
    except ValueError as error:
        return str(error).startswith("EOF") and _OPENING.startswith(line[: len(_OPENING)])
    return False
