"""Read a script, a Databricks source notebook or an `.ipynb` file as cells. Nothing is executed."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from importlib.util import decode_source
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from etlantic.sdk import Code, fault, limits

_DATABRICKS_HEADER = re.compile(r"(?i)\s*(#|--|//) ?Databricks notebook source.*")
_DATABRICKS_LANGUAGES = {"#": "python", "--": "sql", "//": "scala"}
_LANGUAGE_MAGIC = re.compile(
    r"(?i)\s*(?:%%(\w+)|%(python|py|sql|scala|r|sh|fs|md-sandbox|md|skip)(?![\w-]))[ \t]*"
)
_LINE_MAGIC = re.compile(r"(?:%(\w+)|!)[^\S\n]*(.*)")
_TOKEN = re.compile(
    r"""
      (?P<magic> ^(?=%\w|!) ) | (?P<opening> [(\[{] ) | (?P<closing> [)\]}] ) | \#.* | \\\n[%!]?
    | (?P<long> "{3}|'{3} ) (?: [^"'\\]+ | \\[\s\S] | (?!(?P=long))["'] )* (?P=long)?
    | (?P<short> ["'] ) (?: [^"'\\\n]+ | \\[\s\S] | (?!(?P=short))["'] )* (?P=short)?
    """,
    re.MULTILINE | re.VERBOSE,
)
"""What tells a magic from a line of Python that begins with `%` or `!`."""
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
        content = limits.read(path, limits.NOTEBOOK_BYTES)
        return kept(_jupyter(path, content) if _is_jupyter(path) else _source(path, content), path)
    except (OSError, ValueError, LookupError, SyntaxError) as error:
        raise fault(Code.UNREADABLE_SCRIPT, f"{path} cannot be read: {_why(error)}.") from error


def kept(whole_cells: Iterable[Cell], path: Path) -> list[Cell]:
    """A notebook's cells, cut where the language changes and without the empty ones."""
    cells: list[Cell] = []
    code = 0
    for number, whole in enumerate(map(_in_its_language, whole_cells), 1):
        code += len(whole.source) * (whole.kind != "markdown")
        limits.CODE_BYTES.check(code, path)
        limits.CELLS.check(number, path)
        for cell in _parts(whole):
            cells += [cell] if cell.source.strip() or cell.kind == "run" else []
            limits.CELLS.check(len(cells), path)
    return cells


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
    document = limits.parse_json(content, path, limits.NOTEBOOK_BYTES)
    notebook = _JupyterNotebook.model_validate(document)
    language = notebook.metadata.language_info.name.lower()
    for number, cell in enumerate(notebook.cells, 1):
        kind = language if cell.cell_type == "code" else "markdown"
        yield Cell(path, number, 1, kind, "".join(cell.source))


def _source(path: Path, content: bytes) -> Iterator[Cell]:
    text = decode_source(content)
    if "\0" in text:
        message = f"{path} cannot be read: it has a NUL character, so it is not UTF-8 text."
        raise fault(Code.UNREADABLE_SCRIPT, message)
    header = _DATABRICKS_HEADER.match(text)
    if header is None:
        yield Cell(path, None, 1, "python", text)
        return
    comment, line = header[1], header[0].count("\n") + 1
    between = rf"(?m)^{comment} ?COMMAND -{{3,}}[ \t]*$"
    parts = re.split(between, text[header.end() :], maxsplit=limits.CELLS.most)
    for number, part in enumerate(parts, 1):
        source = re.sub(rf"(?m)^{comment} ?DBTITLE \d.*$", "", part)
        if re.search(rf"(?m)^{comment} MAGIC +[%!]", source):
            source = re.sub(rf"(?m)^{comment} MAGIC\b ?", "", source)
        yield Cell(path, number, line, _DATABRICKS_LANGUAGES[comment], source)
        line += part.count("\n")


def _in_its_language(cell: Cell) -> Cell:
    cell = replace(cell, source=cell.source.replace("\r\n", "\n"))
    if cell.kind != "markdown" and (magic := _LANGUAGE_MAGIC.match(cell.source)):
        name = (magic[1] or magic[2]).lower()
        return replace(_after(cell, magic.end()), kind=_KINDS.get(name, name))
    return cell


def _parts(cell: Cell) -> Iterator[Cell]:
    if cell.number is None or cell.kind == "markdown":
        yield cell
        return
    cell = _trimmed(cell)
    if run := re.match(r"%run\b\s*+(?=\S++(\s++\$.*+)*\s*\Z)", cell.source):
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
    text, line = cell.source, cell.line
    start = at = depth = 0
    while token := _TOKEN.search(text, at):
        at = max(token.end(), token.start() + 1)
        depth = max(0, depth + bool(token["opening"]) - bool(token["closing"]))
        if token["magic"] is None or depth or not (magic := _LINE_MAGIC.match(text, token.start())):
            continue
        before, kind = text[start : magic.start()], (magic[1] or "sh").lower()
        yield replace(cell, line=line, source=before.removesuffix("\n"))
        line += before.count("\n")
        yield replace(cell, line=line, kind=_KINDS.get(kind, kind), source=magic[2])
        start = at = magic.end() + 1
        line += 1
        if start > len(text):
            return
    yield replace(cell, line=line, source=text[start:])
