"""The static file in which a distribution declares its plugins."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from etlantic.diagnostics import Code, fault, limits
from etlantic.io_policy import SafeIoPolicy
from etlantic.serialization import fingerprint

FILE_NAME = "etlantic-plugin.json"
FORMAT = "etlantic.plugin/1"
GROUP_PREFIX = "etlantic."


def canonical(distribution: str) -> str:
    """The one spelling of a distribution's name, as installers compare them."""
    return re.sub(r"[-_.]+", "-", distribution.strip()).lower()


@dataclass(frozen=True)
class Manifest:
    distribution: str
    entry_points: Mapping[str, Mapping[str, str]]
    """By group, then by name, as `module:object`."""

    @property
    def digest(self) -> str:
        return f"sha256:{fingerprint(self._content())}"

    def to_json(self) -> str:
        return json.dumps({**self._content(), "digest": self.digest}, indent=2) + "\n"

    @classmethod
    def from_json(cls, text: bytes) -> Manifest:
        """Raises `ValueError`, with the reason, for anything but an intact manifest."""
        data = json.loads(text)
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise ValueError(f"it is not in the format '{FORMAT}'")
        name, groups = data.get("distribution"), data.get("entry_points")
        tables = isinstance(groups, dict) and all(isinstance(g, dict) for g in groups.values())
        if not (isinstance(name, str) and tables):
            raise ValueError("it lacks its distribution or its entry points")
        manifest = cls(name, data["entry_points"])
        if data != {**manifest._content(), "digest": manifest.digest}:
            raise ValueError("its content does not match its digest")
        return manifest

    def _content(self) -> dict[str, object]:
        return {
            "format": FORMAT,
            "distribution": self.distribution,
            "entry_points": self.entry_points,
        }


def manifest_for(project: Path) -> tuple[Path, Manifest]:
    """The manifest that a project's `pyproject.toml` calls for, and where it belongs."""
    path = project / "pyproject.toml"
    try:
        settings = limits.parse_toml(SafeIoPolicy().read_bytes(path), path)["project"]
        groups = {
            group: {name: "".join(target.split()) for name, target in entries.items()}
            for group, entries in settings.get("entry-points", {}).items()
            if group.startswith(GROUP_PREFIX)
        }
        manifest = Manifest(canonical(settings["name"]), groups)
    except (ValueError, KeyError, AttributeError) as error:
        raise fault(Code.BAD_CONFIGURATION, f"{path} describes no project: {error}.") from error
    modules = [target.partition(":")[0] for each in groups.values() for target in each.values()]
    if not modules:
        message = f"{path} declares no entry point in a group that starts with '{GROUP_PREFIX}'."
        raise fault(Code.BAD_CONFIGURATION, message)
    return _package_folder(project, modules[0]) / FILE_NAME, manifest


def _package_folder(project: Path, module: str) -> Path:
    """The outermost package around `module` that is not a namespace shared with others."""
    parts = module.split(".")
    for depth in range(1, len(parts) + 1):
        for root in (project / "src", project):
            if (root.joinpath(*parts[:depth]) / "__init__.py").is_file():
                return root.joinpath(*parts[:depth])
    message = f"'{module}' is in no package under {project} or its src folder."
    raise fault(Code.BAD_CONFIGURATION, message, "A plugin is a folder with an __init__.py.")
