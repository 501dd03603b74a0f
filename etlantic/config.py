"""Profiles by name, from the project's `etlantic.toml` or built in."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from etlantic.diagnostics import Code, DiagnosticError, did_you_mean, fault, quoted
from etlantic.graph import RetryPolicy
from etlantic.sdk import Profile
from etlantic.targets import load_target

FILE_NAME = "etlantic.toml"
_TEMPLATES: Mapping[str, Callable[..., Profile]] = {
    "local": Profile.development,
    "development": Profile.development,
    "testing": Profile.testing,
    "production": Profile.production,
}
_SETTINGS: Mapping[str, type | tuple[type, ...]] = {
    "template": str,
    "engine": str,
    "engine_options": dict,
    "other_engines": dict,
    "assets": dict,
    "policies": dict,
    "concurrency": int,
    "retry": dict,
    "timeout": (int, float),
    "strict": bool,
    "portable_transform_policy": str,
    "artifacts": str,
    "history": str,
}
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def find_config() -> Path | None:
    """The nearest configuration file, in the working folder or above it."""
    candidates = (folder / FILE_NAME for folder in (Path.cwd(), *Path.cwd().parents))
    return next((path for path in candidates if path.is_file()), None)


def load_profile(name: str) -> Profile:
    """The profile of that name in `etlantic.toml`, or else the built-in one."""
    path = find_config()
    profiles = _profiles_in(path) if path else {}
    if path and name in profiles:
        return _Section(path, name).build(profiles[name])
    if name in _TEMPLATES:
        return _TEMPLATES[name](name=name)
    known = list(dict.fromkeys([*profiles, *_TEMPLATES]))
    where = f"in {path}" if path else f"and no {FILE_NAME} here or in a folder above"
    hint = did_you_mean(name, known) or f"There are {quoted(known)}."
    raise fault(Code.UNKNOWN_PROFILE, f"There is no profile '{name}' {where}.", hint)


def _profiles_in(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise fault(Code.BAD_CONFIGURATION, f"{path} cannot be read: {error}.") from error
    profiles = document.pop("profiles", {})
    if document or not isinstance(profiles, dict):
        message = f"{path} has {quoted(document or ['profiles'])} outside a profile."
        raise fault(Code.BAD_CONFIGURATION, message, "Put settings under [profiles.NAME].")
    return profiles


class _Section:
    def __init__(self, path: Path, name: str) -> None:
        self._path = path
        self._name = name

    def build(self, table: object) -> Profile:
        if not isinstance(table, dict):
            raise self._fault("is not a table")
        for key, value in table.items():
            self._check(key, value)
        settings = self._expand(table)
        template = settings.pop("template", self._name if self._name in _TEMPLATES else "local")
        try:
            return self._template(template)(name=self._name, **self._objects(settings))
        except TypeError as error:
            raise self._fault(f"has a setting of the wrong kind: {error}") from error

    def _check(self, key: str, value: object) -> None:
        if key not in _SETTINGS:
            hint = did_you_mean(key, _SETTINGS) or f"There are {quoted(_SETTINGS)}."
            raise self._fault(f"has the unknown setting '{key}'", hint)
        if not isinstance(value, _SETTINGS[key]):
            raise self._fault(f"cannot take a {type(value).__name__} for '{key}'")

    def _template(self, name: str) -> Callable[..., Profile]:
        if name in _TEMPLATES:
            return _TEMPLATES[name]
        if ":" not in name:
            hint = f"Use one of {quoted(_TEMPLATES)}, or 'file.py:name' for a Profile in Python."
            raise self._fault(f"has the unknown template '{name}'", hint)
        base: Profile = load_target(self._located(name), Profile)

        def extended(assets: Mapping[str, Any] = {}, **settings: Any) -> Profile:
            return replace(base, assets={**base.assets, **assets}, **settings)

        return extended

    def _objects(self, settings: dict[str, Any]) -> dict[str, Any]:
        from etlantic.history import JsonLinesHistory

        makers: dict[str, Callable[[Any], object]] = {
            "assets": lambda assets: {name: self._located(one) for name, one in assets.items()},
            "retry": lambda policy: RetryPolicy(**policy),
            "artifacts": self._located,
            "history": lambda path: JsonLinesHistory(self._located(path)),
        }
        return {key: makers[key](one) if key in makers else one for key, one in settings.items()}

    def _located(self, place: object) -> str:
        """A relative path starts at the configuration file, wherever the command is run."""
        if not isinstance(place, str):
            raise self._fault(f"has a {type(place).__name__} where a path or URL belongs")
        return place if "://" in place else str(self._path.parent / os.path.expanduser(place))

    def _expand(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._expand(one) for key, one in value.items()}
        return _VARIABLE.sub(self._variable, value) if isinstance(value, str) else value

    def _variable(self, found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise self._fault(f"needs the environment variable {found[1]}, which is not set")
        return os.environ[found[1]]

    def _fault(self, what: str, hint: str | None = None) -> DiagnosticError:
        message = f"Profile '{self._name}' in {self._path} {what}."
        return fault(Code.BAD_CONFIGURATION, message, hint)
