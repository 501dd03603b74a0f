"""Profiles by name, from the project's `etlantic.toml` or built in."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from etlantic.diagnostics import (
    Code,
    DiagnosticError,
    did_you_mean,
    fault,
    is_secret_name,
    keep_secret,
    limits,
    quoted,
    redact,
)
from etlantic.graph import Persistence, PersistencePolicy, RetryPolicy
from etlantic.io_policy import Place, SafeIoPolicy
from etlantic.plugins import OUR_DISTRIBUTION
from etlantic.sdk import Profile
from etlantic.sdk.assets import anchored
from etlantic.targets import load_target

FILE_NAME = "etlantic.toml"
FORMAT = "etlantic.settings/1"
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
    "persistence": str,
    "security_mode": str,
    "security_domain": str,
    "tenant": str,
    "environment": str,
    "plugin_allowlist": (list, dict),
    "require_plugin_probe": bool,
    "io_policy": dict,
    "outbound_policy": dict,
    "webhooks": dict,
}
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_CONTROL = re.compile(r"[\x00-\x1f]")


def find_config() -> Path | None:
    """The nearest configuration file, in the working folder or above it."""
    candidates = (folder / FILE_NAME for folder in (Path.cwd(), *Path.cwd().parents))
    return next((path for path in candidates if path.is_file()), None)


def load_profile(name: Place, io_policy: SafeIoPolicy | None = None) -> Profile:
    """The profile of that name in `etlantic.toml`, or else the built-in one.

    A name that ends in `.json` is a file that `save_profile` wrote.
    """
    name, policy = os.fspath(name), io_policy or _ambient_policy()
    if name.lower().endswith(".json"):
        return _saved_profile(Path(name).absolute(), policy)
    path = find_config()
    profiles = _profiles_in(path, policy) if path else {}
    if path and name in profiles:
        return _Section(path, name).build(profiles[name])
    if name == "production":  # It has nowhere to say more, so it trusts only our own plugins.
        return Profile.production(plugin_allowlist=[OUR_DISTRIBUTION])
    if name in _TEMPLATES:
        return _TEMPLATES[name](name=name)
    known = list(dict.fromkeys([*profiles, *_TEMPLATES]))
    where = f"in {path}" if path else f"and no {FILE_NAME} here or in a folder above"
    hint = did_you_mean(name, known) or f"There are {quoted(known)}."
    raise fault(Code.UNKNOWN_PROFILE, f"There is no profile '{name}' {where}.", hint)


def save_profile(profile: Profile, path: Place, io_policy: SafeIoPolicy | None = None) -> str:
    """Write a profile that holds no code and no secret as JSON, and give the file's SHA-256."""
    from etlantic.settings import settings_of

    document = {"format": FORMAT, "name": profile.name, "settings": settings_of(profile)}
    return (io_policy or profile.io_policy).write_text(path, json.dumps(document, indent=2) + "\n")


def _ambient_policy() -> SafeIoPolicy:
    """A file cannot set the policy that it is itself read under, so the environment does."""
    roots = os.environ.get("ETLANTIC_APPROVED_ROOTS", "").split(os.pathsep)
    return SafeIoPolicy(
        approved_roots=list(filter(None, roots)), max_bytes=limits.SETTINGS_BYTES.most
    )


def _parsed(path: Path, parse: Callable[[bytes, Path], Any], policy: SafeIoPolicy) -> Any:
    try:
        return parse(policy.read_bytes(path), path)
    except ValueError as error:
        raise fault(Code.BAD_CONFIGURATION, f"{path} cannot be read: {error}.") from error


def _saved_profile(path: Path, policy: SafeIoPolicy) -> Profile:
    match _parsed(path, limits.parse_json, policy):
        case {"format": found, "name": str(name), "settings": settings} if found == FORMAT:
            return _Section(path, name).build(settings)
    raise fault(Code.BAD_CONFIGURATION, f"{path} is not a profile in the format '{FORMAT}'.")


def _profiles_in(path: Path, policy: SafeIoPolicy) -> dict[str, Any]:
    document = _parsed(path, limits.parse_toml, policy)
    profiles = document.pop("profiles", {})
    if document or not isinstance(profiles, dict):
        message = f"{path} has {quoted(document or ['profiles'])} outside a profile."
        raise fault(Code.BAD_CONFIGURATION, message, "Put settings under [profiles.NAME].")
    return profiles


def _webhook(given: Any) -> object:
    """A URL, a table of arguments, or `false` for none."""
    from etlantic.outbound import Webhook

    if not isinstance(given, dict):
        return None if given is False else Webhook(given)
    return Webhook(**{**given, "retry": RetryPolicy(**given.get("retry", {}))})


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
        except (TypeError, ValueError, AttributeError) as error:
            raise self._fault(f"has a setting of the wrong kind: {error}") from error

    def _check(self, key: str, value: object) -> None:
        if key not in _SETTINGS:
            hint = did_you_mean(key, _SETTINGS) or f"There are {quoted(_SETTINGS)}."
            raise self._fault(f"has the unknown setting '{key}'", hint)
        if not isinstance(value, _SETTINGS[key]):
            raise self._fault(f"cannot take a value of type {type(value).__name__} for '{key}'")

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
        from etlantic.outbound import OutboundPolicy

        makers: dict[str, Callable[[Any], object]] = {
            "assets": lambda assets: {name: self._located(one) for name, one in assets.items()},
            "retry": lambda policy: RetryPolicy(**policy),
            "persistence": lambda mode: PersistencePolicy(Persistence(mode)),
            "io_policy": lambda policy: self._io_policy(**policy),
            "outbound_policy": lambda policy: OutboundPolicy(**policy),
            "webhooks": lambda hooks: {name: _webhook(one) for name, one in hooks.items()},
            "artifacts": self._located,
            "history": lambda path: JsonLinesHistory(self._located(path)),
        }
        return {key: makers[key](one) if key in makers else one for key, one in settings.items()}

    def _io_policy(self, approved_roots: Any = (), **settings: Any) -> SafeIoPolicy:
        roots = [approved_roots] if isinstance(approved_roots, str) else approved_roots
        return SafeIoPolicy(approved_roots=list(map(self._located, roots)), **settings)

    def _located(self, place: object) -> str:
        """A relative path starts at the configuration file, wherever the command is run."""
        if not isinstance(place, str):
            raise self._fault(f"has a {type(place).__name__} where a path or URL belongs")
        if _CONTROL.search(place):  # "data\new.csv" holds a line break.
            hint = "A backslash in double quotes is an escape. Write / in its place."
            raise self._fault(f"has a control character in the path {redact(place)!r}", hint)
        return anchored(place, self._path.parent)

    def _expand(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._expand(one) for key, one in value.items()}
        if isinstance(value, list):
            return list(map(self._expand, value))
        return _VARIABLE.sub(self._variable, value) if isinstance(value, str) else value

    def _variable(self, found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise self._fault(f"needs the environment variable {found[1]}, which is not set")
        value = os.environ[found[1]]
        return keep_secret(value) if is_secret_name(found[1]) else value

    def _fault(self, what: str, hint: str | None = None) -> DiagnosticError:
        message = f"Profile '{self._name}' in {self._path} {what}."
        return fault(Code.BAD_CONFIGURATION, message, hint)
