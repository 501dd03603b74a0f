"""Plugins load through entry points, and only when a profile names them."""

from __future__ import annotations

from functools import cache
from typing import Any

from etlantic.diagnostics import Code, did_you_mean, fault, quoted


@cache
def load_plugin(group: str, name: str) -> Any:
    """The object registered as `name` under the entry point group `etlantic.<group>`."""
    from importlib.metadata import entry_points  # Slow to import, and most callers never need it.

    found = entry_points(group=f"etlantic.{group}")
    if name not in found.names:
        hint = did_you_mean(name, found.names) or f"Installed: {quoted(sorted(found.names))}."
        raise fault(Code.UNKNOWN_PLUGIN, f"There is no '{name}' among the {group}.", hint)
    return found[name].load()
