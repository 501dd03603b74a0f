"""History in a file, one result a line."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from etlantic.diagnostics import Code, DiagnosticError, fault
from etlantic.io_policy import Place, SafeIoPolicy, digest_of, no_follow
from etlantic.results import PipelineRunResult
from etlantic.sdk import History, HistoryQuery

_OPENING = b'{"format":"etlantic.result/'
_DIGEST_KEY = b',"line_sha256":"'


class JsonLinesHistory(History):
    """A line that a killed writer left unfinished is skipped. Any other bad line is an error."""

    def __init__(self, path: Place, io_policy: SafeIoPolicy | None = None) -> None:
        self.path = Path(path).expanduser().absolute()
        self.io_policy = io_policy or SafeIoPolicy()

    def under(self, io_policy: SafeIoPolicy) -> JsonLinesHistory:
        io_policy.approve(self.path)  # Now, and not when a run has ended.
        return JsonLinesHistory(self.path, io_policy)

    def __repr__(self) -> str:
        return f"JsonLinesHistory({str(self.path)!r})"

    def append(self, result: PipelineRunResult) -> None:
        from filelock import FileLock  # Slow to import.

        policy, text = self.io_policy, result.to_json().encode()
        line = (_sealed(text) if policy.require_digests else text) + b"\n"
        policy.check_size(f"The result of run {result.run_id}", len(line))
        with self._naming_the_file():
            path = self.io_policy.approve(self.path)
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(policy.approve(f"{path}.lock"))
            with open(path, "a+b", opener=no_follow) as file, lock:
                file.seek(0)
                next(self._results(file), None)  # Refuses a file that holds something else.
                file.write(line if _ends_a_line(file) else b"\n" + line)
                file.flush()
                os.fsync(file.fileno())

    def scan(self, query: HistoryQuery) -> Iterator[PipelineRunResult]:
        if (path := self.io_policy.approve(self.path)).exists():
            with self._naming_the_file(), open(path, "rb", opener=no_follow) as file:
                yield from self._results(file)

    def _results(self, file: BinaryIO) -> Iterator[PipelineRunResult]:
        lines = iter(partial(file.readline, self.io_policy.max_bytes + 1), b"")
        for number, raw in enumerate(lines, start=1):
            self.io_policy.check_size(f"Line {number} of {self.path}", len(raw))
            if not (line := raw.strip(b" \t\r\n\0")):  # A power cut can leave zeros.
                continue
            try:
                result = PipelineRunResult.from_json(line)
            except DiagnosticError as error:
                if not _is_torn(line):
                    found = error.diagnostics[0]
                    message = f"Line {number} of {self.path} is not a run. {found.message}"
                    raise fault(found.code, message, found.hint) from error
                logging.getLogger("etlantic").warning(
                    "Line %d of %s is unfinished, and was skipped.", number, self.path
                )
            else:
                self._check_digest(number, line)
                yield result

    def _check_digest(self, number: int, line: bytes) -> None:
        text, sealed, _ = line.rpartition(_DIGEST_KEY)
        intact = line == _sealed(text + b"}") if sealed else not self.io_policy.require_digests
        if not intact:
            message = f"Line {number} of {self.path} does not match its digest, or has none."
            raise fault(Code.DIGEST_MISMATCH, message)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"{self.path} cannot be used as a history file: {error.strerror}."
            raise fault(Code.INVALID_ARGUMENT, message) from error


def _sealed(text: bytes) -> bytes:
    """A JSON object, with the digest of its text as one more key."""
    return text[:-1] + _DIGEST_KEY + digest_of(text).encode() + b'"}'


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
