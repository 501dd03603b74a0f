"""A profile as the plain settings that a configuration file holds."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import asdict, fields
from typing import Any

from etlantic import serialization
from etlantic.diagnostics import Code, fault, quoted
from etlantic.history import JsonLinesHistory
from etlantic.sdk import Profile
from etlantic.sdk.assets import anchored


def settings_of(profile: Profile) -> dict[str, Any]:
    """Refuses a profile that could not be read back from them, or would give a secret away."""
    default = Profile()
    settings = {
        each.name: _PLAIN.get(each.name, _same)(value)
        for each in fields(profile)
        if each.name != "name"
        and (value := getattr(profile, each.name)) not in (getattr(default, each.name), [])
    }
    described = serialization.describe(settings)
    unfit = [name for name in settings if name not in _NAMES and described[name] != settings[name]]
    if unfit:
        raise fault(
            Code.INVALID_ARGUMENT,
            f"Profile '{profile.name}' has code, a live object or a secret in {quoted(unfit)}.",
            "Keep it in Python, or write it in etlantic.toml with ${NAME} for each secret.",
        )
    return {"template": "local", **settings}


def _same(value: object) -> object:
    return value


def _place(value: object) -> object:
    """Absolute, since a relative path in the file would start at the file."""
    return (
        anchored(os.fspath(value), os.getcwd()) if isinstance(value, str | os.PathLike) else value
    )


def _record(value: Any) -> dict[str, Any]:
    return {key: list(v) if isinstance(v, tuple) else v for key, v in asdict(value).items()}


def _allowlist(given: Any) -> object:
    if isinstance(given, Mapping):
        return {name: pin or "" for name, pin in given.items()}
    return [given] if isinstance(given, str) else sorted(given)


_NAMES = ("plugin_allowlist",)
"""These hold only names, which may look like those of secrets."""
_PLAIN: Mapping[str, Callable[[Any], object]] = {
    "assets": lambda assets: {name: _place(each) for name, each in assets.items()},
    "artifacts": _place,
    "history": lambda one: str(one.path) if isinstance(one, JsonLinesHistory) else one,
    "retry": _record,
    "io_policy": _record,
    "outbound_policy": _record,
    "persistence": lambda policy: policy.mode.value,
    "plugin_allowlist": _allowlist,
}
