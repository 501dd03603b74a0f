"""The short spellings of an asset: a file's path, or a URL."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TypeAlias

from etlantic.diagnostics import Code, fault, quoted, redact
from etlantic.plugins import ANY_INSTALLED, PluginTrust, load_plugin, plugin_names
from etlantic.sdk.storage import Storage

Asset: TypeAlias = Storage | str | os.PathLike[str]

_BY_PATH = "delta://"
"""The one scheme that is followed by a path, and not by a host."""
_SCHEME = re.compile(r"([a-z][a-z0-9]+)(?:\+\w+)?:(//)?", re.IGNORECASE)


def scheme_of(text: str) -> str | None:
    """That of a URL, or of a name such as `table:shop.orders`. A path has none."""
    found = _SCHEME.match(text)
    if found and (found[2] or found[1].lower() in plugin_names("storage")):
        return found[1].lower()
    return None


def anchored(text: str, folder: str | os.PathLike[str]) -> str:
    """`text` with its path, if it has one, starting at `folder`."""
    if text.startswith(_BY_PATH) and text != _BY_PATH:
        return _BY_PATH + anchored(text.removeprefix(_BY_PATH), folder)
    if "://" in text or scheme_of(text):
        return text
    return str(Path(folder, os.path.expanduser(text)))


def resolve_asset(value: Asset, trust: PluginTrust = ANY_INSTALLED) -> Storage:
    """The storage that `value` names. Nothing is opened.

    Plugins register under the entry point group `etlantic.storage`, by URL scheme (`delta`) or
    by file suffix (`.csv`), and are called with the whole text.
    """
    if isinstance(value, Storage):
        return value
    if not isinstance(value, str | os.PathLike):
        raise fault(
            Code.INVALID_ARGUMENT,
            f"A {type(value).__name__} is not an asset.",
            "Give a path, a URL or a storage object, such as Memory(rows).",
        )
    text, known = os.fspath(value), plugin_names("storage")
    scheme = scheme_of(text) if isinstance(value, str) else None
    suffix = os.path.splitext(text)[1].lower()
    if scheme:
        name = scheme
    elif suffix in known:
        name = suffix
    else:
        suffixes = quoted(sorted(name for name in known if name.startswith(".")))
        raise fault(
            Code.INVALID_ARGUMENT,
            f"The format of '{redact(text)}' is not clear from its name.",
            f"End a file's name in one of {suffixes}, or write delta://path for a Delta table.",
        )
    storage: Storage = load_plugin("storage", name, trust)(text)
    return storage
