"""Plugins load through entry points, and only when a profile names them."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from etlantic.diagnostics import Code, did_you_mean, fault, quoted

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints


@cache
def _registered(group: str) -> EntryPoints:
    from importlib.metadata import entry_points  # Slow to import, and most callers never need it.

    return entry_points(group=f"etlantic.{group}")


def plugin_names(group: str) -> set[str]:
    return _registered(group).names


@cache
def load_plugin(group: str, name: str) -> Any:
    """The object registered as `name` under the entry point group `etlantic.<group>`."""
    found = _registered(group)
    if name not in found.names:
        hint = did_you_mean(name, found.names) or f"Installed: {quoted(sorted(found.names))}."
        raise fault(Code.UNKNOWN_PLUGIN, f"There is no '{name}' among the {group}.", hint)
    return found[name].load()
