"""Read a Databricks `.dbc` archive: a zip file with one JSON document for each notebook."""

from __future__ import annotations

import zipfile
import zlib
from pathlib import Path

from pydantic import BaseModel

from etlantic.sdk import Code, fault
from migration.notebooks import Cell, by_language

LARGEST = 64 * 2**20
_LANGUAGES = (".python", ".sql", ".scala", ".r")


class _Command(BaseModel):
    command: str | None = None
    position: float = 0


class _Notebook(BaseModel):
    language: str = "python"
    commands: list[_Command]


def archived_notebooks(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        return sorted(name for name in archive.namelist() if name.lower().endswith(_LANGUAGES))


def archived_cells(path: Path, member: str) -> list[Cell]:
    place = path / member
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.getinfo(member).file_size > LARGEST:
                message = f"{place} cannot be read: it is over {LARGEST >> 20} MB."
                raise fault(Code.UNREADABLE_SCRIPT, message, "Export it without its results.")
            notebook = _Notebook.model_validate_json(archive.read(member))
    except (OSError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        message = f"{place} cannot be read: it is not a Databricks notebook."
        raise fault(Code.UNREADABLE_SCRIPT, message) from error
    commands = sorted(notebook.commands, key=lambda command: command.position)
    return [
        cell
        for number, each in enumerate(commands, 1)
        for cell in by_language(Cell(place, number, 1, notebook.language, each.command or ""))
        if cell.source.strip()
    ]
