"""Find the notebooks under a folder, those within `.dbc` archives too."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from etlantic import DiagnosticError
from etlantic.sdk import Code, fault
from migration.archives import archived_notebooks
from migration.notebooks import Cell, read_cells

_SUFFIXES = (".py", ".ipynb", ".dbc")
_NOT_THE_USERS = ("__pycache__", "node_modules", "site-packages")


@dataclass(frozen=True, slots=True)
class Notebook:
    path: Path
    """For a notebook in an archive, as if the archive were a folder."""
    cells: Callable[[], list[Cell]]


def files_under(root: Path) -> Iterator[Path]:
    if not root.exists():
        raise fault(Code.INVALID_ARGUMENT, f"There is no file or folder {root}.")
    if root.is_file():
        yield root
        return
    for folder, inner, names in os.walk(root, onerror=_unlistable):
        inner[:] = sorted(name for name in inner if not _is_skipped(Path(folder, name)))
        yield from (Path(folder, n) for n in sorted(names) if n.lower().endswith(_SUFFIXES))


def notebooks_under(root: Path) -> Iterator[Notebook]:
    for path in files_under(root):
        if path.suffix.lower() != ".dbc":
            yield Notebook(path, partial(read_cells, path))
            continue
        try:
            readers = archived_notebooks(path)
        except DiagnosticError as error:
            readers = {path: partial(_raise, error)}
        yield from (Notebook(place, cells) for place, cells in readers.items())


def _is_skipped(folder: Path) -> bool:
    name = folder.name
    return name.startswith(".") or name in _NOT_THE_USERS or (folder / "pyvenv.cfg").exists()


def _unlistable(error: OSError) -> None:
    raise fault(Code.UNREADABLE_SCRIPT, f"{error.filename} cannot be listed: {error.strerror}.")


def _raise(error: DiagnosticError) -> list[Cell]:
    raise error
