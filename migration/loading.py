"""Load a script with all that it `%run`s, so that a fault in any cell shows before one runs."""

from __future__ import annotations
import __future__

import linecache
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from types import CodeType

from etlantic import DiagnosticError
from etlantic.sdk import Code, fault, limits
from migration.notebooks import Cell, read_cells

# Magics that look after the kernel. Here the environment is the caller's own.
_IGNORED = frozenset(
    {"autoreload", "load_ext", "markdown", "matplotlib", "pip", "restart_python", "skip"}
)
LIBRARY_NAME = re.compile(r"(?i)pipeline_builder(_v?\d.*|_etlantic)?(\.py|\.ipynb)?")
_LIBRARY_SOURCE = re.compile(r"(?m)^class PipelineLogger\b")
_OUR_LIBRARY = "import sparkforge_compat.notebook; sparkforge_compat.notebook.define(globals())"


@dataclass(frozen=True, slots=True)
class Action:
    """Run `code`, or without it the cell's SQL; or only set widgets, for a `%run`."""

    cell: Cell
    code: CodeType | None = None
    widgets: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Script:
    path: Path
    actions: tuple[Action, ...]
    replace_library: bool = True


def load_script(path: str | os.PathLike[str], *, replace_library: bool = True) -> Script:
    """With `replace_library`, a `%run` of SparkForge's pasted library defines our names instead.

    Raises `SyntaxError` for bad Python, and a coded error for any other fault.
    """
    path = Path(path).absolute()
    actions = tuple(islice(_actions((path,), replace_library), limits.CELLS.most + 1))
    limits.CELLS.check(len(actions), f"With what it runs, {path}")
    return Script(path, actions, replace_library)


def find_notebook(name: str, beside: Path) -> Path | None:
    """Databricks names a notebook without its file's suffix."""
    candidates = (beside.parent / f"{name}{suffix}" for suffix in ("", ".py", ".ipynb", ".sql"))
    return next((path.resolve() for path in candidates if path.is_file()), None)


def _actions(chain: tuple[Path, ...], replace_library: bool) -> Iterator[Action]:
    limits.RUN_DEPTH.check(len(chain) - 1, chain[0])
    flags = 0
    for cell in read_cells(chain[-1]):
        if cell.kind == "python":
            yield Action(cell, code := _compiled(cell, flags))
            flags = code.co_flags & __future__.annotations.compiler_flag  # It lasts, as in IPython.
        elif cell.kind == "sql":
            yield Action(cell)
        elif cell.kind == "run":
            yield from _included(cell, chain, replace_library)
        elif cell.kind not in _IGNORED and not (cell.kind == "sh" and _is_pip(cell.source)):
            raise _refusal(cell, f"a %{cell.kind} cell cannot run here", "Only Python and SQL can.")


def _is_pip(command: str) -> bool:
    return bool(re.fullmatch(r"pip3? install [^\n;&|]*\s*", command))


def _compiled(cell: Cell, flags: int) -> CodeType:
    if cell.filename != str(cell.path):
        earlier = linecache.getlines(cell.filename)[: cell.line - 1]
        lines = earlier + cell.padded.splitlines(keepends=True)[len(earlier) :]
        linecache.cache[cell.filename] = (len(cell.source), None, lines, cell.filename)
    try:
        code: CodeType = compile(cell.padded, cell.filename, "exec", flags, dont_inherit=True)
    except SyntaxError as error:
        error.add_note(f"In {cell.place}. Nothing was run.")
        raise
    except (RecursionError, MemoryError) as error:  # Python's parser gives either.
        raise _refusal(cell, "the code is nested more deeply than Python allows") from error
    except ValueError as error:
        raise _refusal(cell, f"the code is not text: {error}") from error
    return code


def _included(cell: Cell, chain: tuple[Path, ...], replace_library: bool) -> Iterator[Action]:
    name, widgets = _run_arguments(cell)
    yield Action(cell, widgets=widgets)
    target = find_notebook(name, cell.path)
    if replace_library and _is_library(name, target):
        yield Action(replace(cell, kind="python"), compile(_OUR_LIBRARY, "<library>", "exec"))
    elif target is None:
        hint = "Give its path from the folder of this notebook."
        raise _refusal(cell, f"there is no notebook '{name}' to %run", hint)
    elif target in (chain[0].resolve(), *chain[1:]):
        loop = " -> ".join(path.name for path in (*chain, target))
        raise _refusal(cell, f"%run goes round in a loop: {loop}")
    else:
        yield from _actions((*chain, target), replace_library)


def _run_arguments(cell: Cell) -> tuple[str, dict[str, str]]:
    try:
        name, *pairs = shlex.split(cell.source, comments=True)
        return name, dict(pair.removeprefix("$").split("=", 1) for pair in pairs)
    except ValueError as error:
        hint = 'Write %run PATH, then any $name="value".'
        raise _refusal(cell, "this %run cannot be understood", hint) from error


def _is_library(name: str, target: Path | None) -> bool:
    if not LIBRARY_NAME.fullmatch(Path(name).name):
        return False
    return target is None or any(_LIBRARY_SOURCE.search(c.source) for c in read_cells(target))


def _refusal(cell: Cell, reason: str, hint: str | None = None) -> DiagnosticError:
    return fault(Code.UNRUNNABLE_CELL, f"{cell.place}: {reason}. Nothing was run.", hint)
