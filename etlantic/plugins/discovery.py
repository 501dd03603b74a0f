"""What is installed, and whether its manifest vouches for it. Nothing here imports a plugin."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from typing import TYPE_CHECKING

from etlantic.diagnostics import Code, DiagnosticError, fault
from etlantic.plugins.manifest import FILE_NAME, GROUP_PREFIX, Manifest, canonical

if TYPE_CHECKING:
    from importlib.metadata import Distribution, EntryPoint, EntryPoints

_REWRITE = "Reinstall it. Its author writes the manifest with `etlantic manifest`."


class Origin:
    """An installed distribution."""

    def __init__(self, installed: Distribution) -> None:
        self._installed = installed
        metadata = installed.metadata
        self.name = canonical(metadata["Name"])
        self.version = metadata["Version"]

    @cached_property
    def manifest(self) -> Manifest:
        entries = self._installed.entry_points
        modules = [each.module for each in entries if each.group.startswith(GROUP_PREFIX)]
        found = (text for module in modules if (text := _manifest_around(module)) is not None)
        if (text := next(found, None)) is None:
            message = f"The plugin distribution '{self.name}' has no {FILE_NAME} in its package."
            raise fault(Code.MANIFEST_MISSING, message, _REWRITE)
        try:
            manifest = Manifest.from_json(text)
        except (ValueError, RecursionError) as error:
            raise self.tampered(str(error)) from error
        if manifest.distribution != self.name:
            raise self.tampered(f"it is that of '{manifest.distribution}'")
        return manifest

    def tampered(self, why: str) -> DiagnosticError:
        message = f"The manifest of '{self.name}' cannot be trusted: {why}."
        return fault(Code.MANIFEST_TAMPERED, message, _REWRITE)


@dataclass(frozen=True, eq=False)
class Candidate:
    entry: EntryPoint
    origin: Origin

    def verify(self) -> None:
        entry, target = self.entry, "".join(self.entry.value.split())
        if self.origin.manifest.entry_points.get(entry.group, {}).get(entry.name) != target:
            raise self.origin.tampered(f"it does not declare '{entry.name} = {target}'")

    def __str__(self) -> str:
        return f"The plugin '{self.entry.name}' of '{self.origin.name}'"


def plugin_names(group: str) -> set[str]:
    return {entry.name for entry in _installed() if entry.group == GROUP_PREFIX + group}


@cache
def candidates(group: str, name: str) -> tuple[Candidate, ...]:
    entries = _installed().select(group=GROUP_PREFIX + group, name=name)
    return tuple(Candidate(entry, _origin(entry.dist)) for entry in entries)


_origin = cache(Origin)


@cache
def _installed() -> EntryPoints:
    # Slow to import, and most callers never need it.
    from importlib.metadata import EntryPoints, distributions

    # Of two copies of one distribution, only the first on the path would be imported.
    found: dict[str, list[EntryPoint]] = {}
    for each in distributions():
        if GROUP_PREFIX in (each.read_text("entry_points.txt") or ""):
            ours = [entry for entry in each.entry_points if entry.group.startswith(GROUP_PREFIX)]
            found.setdefault(_origin(each).name, ours)
    return EntryPoints(entry for entries in found.values() for entry in entries)


def _manifest_around(module: str) -> bytes | None:
    """Read through the package's own loader, so editable and zipped installs work too."""
    for spec in _packages(module):
        if spec.origin and (read := getattr(spec.loader, "get_data", None)):
            try:
                content: bytes = read(os.path.join(os.path.dirname(spec.origin), FILE_NAME))
            except OSError:
                continue  # The caller reports it if no package has one.
            return content
    return None


def _packages(module: str) -> Iterator[ModuleSpec]:
    top, *inner = module.split(".")
    spec = find_spec(top)
    while spec and spec.submodule_search_locations:
        yield spec
        # By its last name alone: with a dotted one, the finder would look for an imported parent.
        folders = list(spec.submodule_search_locations)
        spec = PathFinder.find_spec(inner.pop(0), folders) if inner else None
