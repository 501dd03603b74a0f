"""Find the line of the user's own code behind a declaration or an error."""

from __future__ import annotations

import os
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from types import FrameType

_OUR_PACKAGES = frozenset({"etlantic", "delta_plugin", "sparkforge_compat", "migration"})
_LIBRARIES = frozenset({"pyspark", "py4j"})  # Clusters keep these outside site-packages.
_NOT_CALLERS = _OUR_PACKAGES | sys.stdlib_module_names | {"pydantic"}


@dataclass(frozen=True, slots=True)
class SourceLocation:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def caller_location() -> SourceLocation | None:
    """The innermost line on the stack that is not ours."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if _package(frame) not in _NOT_CALLERS:
            return SourceLocation(frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back
    return None


def error_location(error: BaseException) -> SourceLocation | None:
    """The last line of the user's code that `error` passed through."""
    return _first_user_line(reversed(list(traceback.walk_tb(error.__traceback__))))


def is_library(module: str, file: str) -> bool:
    """Whether this is installed code, as opposed to the user's own."""
    known = module.partition(".")[0] in _OUR_PACKAGES | _LIBRARIES
    compiled = file.endswith((".pyx", ".pxi"))  # Cython's frames carry paths of its own build.
    return known or compiled or file.startswith(("<frozen", *_installed_roots()))


def _first_user_line(frames: Iterable[tuple[FrameType, int]]) -> SourceLocation | None:
    for frame, line in frames:
        file = frame.f_code.co_filename
        if not is_library(_package(frame), file):
            return SourceLocation(file, line)
    return None


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


@cache
def _installed_roots() -> tuple[str, ...]:
    roots = [sysconfig.get_path("stdlib"), *site.getsitepackages()]
    return tuple(root + os.sep for root in roots)
