"""Portable transformations: write a step once, and run it on any engine.

The runtime needs only `expr`, so the rest loads on first use.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from etlantic.transform.column import ColumnExpr
    from etlantic.transform.definition import Portable, portable
    from etlantic.transform.dtcs.reader import read_transform_plan
    from etlantic.transform.frame import FrameExpr
    from etlantic.transform.window import Window

__all__ = ["ColumnExpr", "FrameExpr", "Portable", "Window", "portable", "read_transform_plan"]

_HOMES = {
    "ColumnExpr": "column",
    "FrameExpr": "frame",
    "Portable": "definition",
    "Window": "window",
    "portable": "definition",
    "read_transform_plan": "dtcs.reader",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
