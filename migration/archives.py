"""Read a Databricks `.dbc` archive: a zip file with one JSON document for each notebook."""

from __future__ import annotations

import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from pydantic import BaseModel

from etlantic.sdk import Code, fault, limits
from migration.notebooks import Cell, kept

_LANGUAGES = (".python", ".sql", ".scala", ".r")
_DAMAGED = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error)


class _Command(BaseModel):
    command: str | None = None
    position: float = 0


class _Notebook(BaseModel):
    language: str = "python"
    commands: list[_Command]


def archived_notebooks(path: Path) -> dict[Path, Callable[[], list[Cell]]]:
    """A reader of each notebook, under its path as if the archive were a folder."""
    try:
        archive = zipfile.ZipFile(path)  # It closes when the last reader is gone.
    except _DAMAGED as error:
        raise fault(
            Code.UNREADABLE_SCRIPT, f"{path} cannot be read: it is no zip archive."
        ) from error
    members = [each for each in archive.infolist() if each.filename.lower().endswith(_LANGUAGES)]
    limits.ARCHIVE_BYTES.check(sum(member.file_size for member in members), path)
    places = {path / member.filename.lstrip("/"): member for member in members}
    return {
        place: partial(_cells, archive, places[place], place) for place in sorted(places, key=str)
    }


def _cells(archive: zipfile.ZipFile, member: zipfile.ZipInfo, place: Path) -> list[Cell]:
    limits.NOTEBOOK_BYTES.check(member.file_size, place)
    try:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("zipfile unpacks other methods with no bound on their size")
        with archive.open(member) as file:
            content = file.read(member.file_size)
        notebook = _Notebook.model_validate(
            limits.parse_json(content, place, limits.NOTEBOOK_BYTES)
        )
    except _DAMAGED as error:
        message = f"{place} cannot be read: it is not a notebook as Databricks exports one."
        raise fault(Code.UNREADABLE_SCRIPT, message) from error
    commands = enumerate(sorted(notebook.commands, key=lambda command: command.position), 1)
    language = notebook.language.strip().lower()
    return kept((Cell(place, at, 1, language, each.command or "") for at, each in commands), place)
