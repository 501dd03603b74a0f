"""Tools for moving SparkForge pipelines over, and the `sparkforge` command.

Each name is loaded on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from migration.converting import convert
    from migration.dual import DualReporting, from_sparkforge, to_events, to_graph, to_result
    from migration.review.reviewer import Legacy, parity, plan
    from migration.rollback import history, status, undo
    from migration.rows import compare_rows
    from migration.scanning import scan

_HOMES = {
    "DualReporting": "dual",
    "Legacy": "review.reviewer",
    "compare_rows": "rows",
    "convert": "converting",
    "from_sparkforge": "dual",
    "history": "rollback",
    "parity": "review.reviewer",
    "plan": "review.reviewer",
    "scan": "scanning",
    "status": "rollback",
    "to_events": "dual",
    "to_graph": "dual",
    "to_result": "dual",
    "undo": "rollback",
}

__all__ = [
    "DualReporting",
    "Legacy",
    "compare_rows",
    "convert",
    "from_sparkforge",
    "history",
    "parity",
    "plan",
    "scan",
    "status",
    "to_events",
    "to_graph",
    "to_result",
    "undo",
]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
