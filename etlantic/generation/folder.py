"""Keep a folder equal to the generated files, without touching any other file in it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path

from etlantic.diagnostics import Code, fault, limits, quoted
from etlantic.io_policy import SafeIoPolicy

FORMAT = "etlantic.generated/1"


def drift(folder: Path, files: Mapping[str, str], manifest: str) -> dict[str, str]:
    """For each file that is not as generated: `missing`, `changed` or `stale`."""
    gone = _recorded(folder / manifest) - files.keys()
    found = {name: "stale" for name in gone if (folder / name).exists()}
    for name, text in files.items():
        if not (path := folder / name).is_file():
            found[name] = "missing"
        elif path.read_bytes().replace(b"\r\n", b"\n") != text.encode():  # Git may convert them.
            found[name] = "changed"
    return dict(sorted(found.items()))


def update(folder: Path, files: Mapping[str, str], manifest: str) -> dict[str, str]:
    """Remove the drift, and return what it was. Files under other manifests are left alone."""
    found, ours = drift(folder, files, manifest), _recorded(folder / manifest)
    if foreign := [
        name for name, state in found.items() if state == "changed" and name not in ours
    ]:
        message = f"{folder} has {quoted(foreign)}, which this command did not write."
        raise fault(Code.INVALID_ARGUMENT, message, "Move that away, or choose another folder.")
    _record(
        folder / manifest, ours | files.keys()
    )  # First, so that an interrupted update can be repeated.
    for name, state in found.items():
        if state == "stale":
            (folder / name).unlink()
        else:
            _policy(folder).write_text(folder / name, files[name])
    _record(folder / manifest, set(files))
    return found


def _recorded(path: Path) -> set[str]:
    folder = path.parent
    if not path.exists():
        return set()
    try:
        manifest = limits.parse_json(_policy(folder).read_bytes(path), path)
        names = set(manifest["files"])
        inside = all((folder / name).resolve().is_relative_to(folder.resolve()) for name in names)
        if manifest["format"] != FORMAT or not inside:
            raise ValueError("it has another format, or names a file outside its folder")
    except (ValueError, KeyError, TypeError) as error:
        raise fault(Code.UNREADABLE_DOCUMENT, f"{path} cannot be used: {error}.") from error
    return names


def _record(path: Path, names: set[str]) -> None:
    text = json.dumps({"format": FORMAT, "files": sorted(names)}, indent=1) + "\n"
    _policy(path.parent).write_text(path, text)


def _policy(folder: Path) -> SafeIoPolicy:
    return SafeIoPolicy(approved_roots=[folder])
