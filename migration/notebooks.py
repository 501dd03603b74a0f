"""Read a script, a Databricks source notebook or an `.ipynb` file as cells. Nothing is executed."""

from __future__ import annotations

import ast
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import decode_source
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from etlantic.sdk import Code, fault

_DATABRICKS_HEADER = re.compile(r"(?i)\s*(#|--|//) ?Databricks notebook source")
_DATABRICKS_LANGUAGES = {"#": "python", "--": "sql", "//": "scala"}
_LANGUAGE_MAGIC = re.compile(
    r"(?i)\s*(?:%%(\w+)|%(python|py|sql|scala|r|sh|fs|md-sandbox|md|skip)(?![\w-]))[ \t]*"
)
_LINE_MAGIC = re.compile(r"(?:%(\w+)|!)\s*(.*)")
_KINDS = {"py": "python", "time": "python", "md": "markdown", "md-sandbox": "markdown"}


@dataclass(frozen=True, slots=True)
class Cell:
    """A stretch of one language. Each magic line in a Python cell is a `Cell` of its own."""

    path: Path
    number: int | None
    """Counted from 1, over cells of every kind. None in a plain script."""
    line: int
    """Where `source` starts: in the file, or for `.ipynb` in the notebook's cell."""
    kind: str
    """`python`, `sql`, `markdown`, or the name of a magic, such as `run`, `pip` or `sh`."""
    source: str
    """Without the magic's name, so for `run` it is the arguments."""

    @property
    def place(self) -> str:
        return str(self.path) if self.number is None else f"{self.path}, cell {self.number}"

    @property
    def filename(self) -> str:
        """What `line` counts in, for tracebacks."""
        return self.place if _is_jupyter(self.path) else str(self.path)

    @property
    def padded(self) -> str:
        """The source, moved down so that a parser gives the lines of `filename`."""
        return "\n" * (self.line - 1) + self.source


def read_cells(path: str | os.PathLike[str]) -> list[Cell]:
    """The cells that are not empty, in order. A plain script is one cell."""
    path = Path(path)
    try:
        content = path.read_bytes()
        cells = list(_jupyter(path, content) if _is_jupyter(path) else _source(path, content))
    except (OSError, ValueError, SyntaxError) as error:
        raise fault(Code.UNREADABLE_SCRIPT, f"{path} cannot be read: {_why(error)}.") from error
    return [cell for cell in cells if cell.source.strip() or cell.kind == "run"]


def _is_jupyter(path: Path) -> bool:
    return path.suffix.lower() == ".ipynb"


def _why(error: Exception) -> str:
    match error:
        case OSError():
            return str(error.strerror)
        case ValidationError():
            return "it is not a Jupyter notebook of format 4"
        case json.JSONDecodeError():
            return f"it is not valid JSON ({error})"
    return "it is not UTF-8 text, and declares no other encoding that fits"


class _JupyterCell(BaseModel):
    cell_type: str
    source: str | list[str]


class _Language(BaseModel):
    name: str = "python"


class _JupyterMetadata(BaseModel):
    language_info: _Language = _Language()


class _JupyterNotebook(BaseModel):
    nbformat: Literal[4] = 4
    metadata: _JupyterMetadata = _JupyterMetadata()
    cells: list[_JupyterCell]


def _jupyter(path: Path, content: bytes) -> Iterator[Cell]:
    notebook = _JupyterNotebook.model_validate(json.loads(content))
    language = notebook.metadata.language_info.name.lower()
    for number, cell in enumerate(notebook.cells, 1):
        text = "".join(cell.source).replace("\r\n", "\n")
        if cell.cell_type == "code":
            yield from by_language(Cell(path, number, 1, language, text))
        else:
            yield Cell(path, number, 1, "markdown", text)


def _source(path: Path, content: bytes) -> Iterator[Cell]:
    text = decode_source(content)
    if "\0" in text:
        raise UnicodeError
    header = _DATABRICKS_HEADER.match(text)
    if header is None:
        yield Cell(path, None, 1, "python", text)
        return
    comment, line = header[1], header[0].count("\n") + 1
    parts = re.split(rf"(?m)^{comment} ?COMMAND -{{3,}}[ \t]*$", text[header.end() :])
    for number, part in enumerate(parts, 1):
        source = re.sub(rf"(?m)^{comment} ?DBTITLE \d.*$", "", part)
        if re.search(rf"(?m)^{comment} MAGIC +[%!]", source):
            source = re.sub(rf"(?m)^{comment} MAGIC\b ?", "", source)
        yield from by_language(Cell(path, number, line, _DATABRICKS_LANGUAGES[comment], source))
        line += part.count("\n")


def by_language(cell: Cell) -> Iterator[Cell]:
    if magic := _LANGUAGE_MAGIC.match(cell.source):
        name = (magic[1] or magic[2]).lower()
        cell = replace(_after(cell, magic.end()), kind=_KINDS.get(name, name))
    cell = _trimmed(cell)
    if run := re.match(r"%run\b\s*(?=\S+(\s+\$.*)*\s*\Z)", cell.source):
        yield replace(_after(cell, run.end()), kind="run")  # Its target may be on the next line.
    elif cell.kind == "python":
        yield from map(_trimmed, _around_magics(cell))
    else:
        yield cell


def _after(cell: Cell, offset: int) -> Cell:
    line = cell.line + cell.source.count("\n", 0, offset)
    return replace(cell, line=line, source=cell.source[offset:])


def _trimmed(cell: Cell) -> Cell:
    blank = re.match(r"\s*\n", cell.source)
    return _after(cell, blank.end()) if blank else cell


def _around_magics(cell: Cell) -> Iterator[Cell]:
    lines, start = cell.source.split("\n"), 0
    for index, text in enumerate(lines):
        magic = _LINE_MAGIC.match(text)
        # Inside a string or brackets, the lines before it do not parse.
        if magic and _parses(before := "\n".join(lines[start:index])):
            yield replace(cell, line=cell.line + start, source=before)
            kind = (magic[1] or "sh").lower()
            yield replace(
                cell, line=cell.line + index, kind=_KINDS.get(kind, kind), source=magic[2]
            )
            start = index + 1
    yield replace(cell, line=cell.line + start, source="\n".join(lines[start:]))


def _parses(source: str) -> bool:
    try:
        ast.parse(source)
    except SyntaxError:
        return False
    return True
