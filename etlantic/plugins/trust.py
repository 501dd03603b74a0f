"""The only place that imports a plugin, and the checks that come first."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias

from etlantic.diagnostics import Code, DiagnosticError, did_you_mean, fault, quoted, redact
from etlantic.plugins.discovery import Candidate, Origin, candidates, plugin_names
from etlantic.plugins.manifest import canonical
from etlantic.plugins.probe import probe

OUR_DISTRIBUTION = "sparkforge-etlantic"

Allowlist: TypeAlias = Collection[str] | Mapping[str, str | None]
"""Distributions by name, or each with a pin: versions such as `>=1.2,<2`, or a manifest digest."""


@dataclass(frozen=True, slots=True)
class PluginTrust:
    pins: tuple[tuple[str, str], ...] = ()
    """The allowed distributions, each with its pin or ''. With none, any is allowed."""
    needs_allowlist: bool = False
    probes: bool = False

    @classmethod
    def of(cls, allowlist: Allowlist, needs_allowlist: bool, probes: bool) -> PluginTrust:
        names = [allowlist] if isinstance(allowlist, str) else allowlist
        pins = names if isinstance(names, Mapping) else dict.fromkeys(names)
        checked = sorted(_checked(name, pin or "") for name, pin in pins.items())
        return cls(tuple(checked), needs_allowlist, probes)

    def check(self) -> None:
        if self.needs_allowlist and not self.pins:
            raise fault(
                Code.ALLOWLIST_REQUIRED,
                "A production profile must say whose plugins it may import.",
                f'For the built-in ones, give it plugin_allowlist=["{OUR_DISTRIBUTION}"].',
            )

    def choose(self, group: str, name: str) -> Candidate:
        self.check()
        if not (found := candidates(group, name)):
            known = plugin_names(group)
            hint = did_you_mean(name, known) or f"Installed: {quoted(sorted(known))}."
            raise fault(Code.UNKNOWN_PLUGIN, f"There is no '{name}' among the {group}.", hint)
        pins = dict(self.pins)
        if not (allowed := [each for each in found if not pins or each.origin.name in pins]):
            message = f"{found[0]} is not in the profile's plugin_allowlist."
            hint = f"If you trust it, add '{found[0].origin.name}' there."
            raise fault(Code.PLUGIN_NOT_ALLOWED, message, hint)
        chosen, *rivals = allowed
        if rivals:
            owners = quoted(sorted(each.origin.name for each in allowed))
            message = f"{owners} each register '{name}' among the {group}."
            raise fault(Code.AMBIGUOUS_PLUGIN, message, "Keep one in the plugin_allowlist.")
        chosen.verify()
        if (pin := pins.get(chosen.origin.name)) and (actual := _misfit(chosen.origin, pin)):
            message = f"{chosen} is allowed only as {pin}, and is installed as {actual}."
            raise fault(Code.PLUGIN_NOT_ALLOWED, message)
        if self.probes and (why := probe(chosen.entry.group, chosen.entry.value)):
            raise fault(Code.PROBE_FAILED, f"{chosen} failed its probe: {why}.")
        return chosen


ANY_INSTALLED = PluginTrust()


@cache
def load_plugin(group: str, name: str, trust: PluginTrust = ANY_INSTALLED) -> Any:
    """The object registered as `name` under the entry point group `etlantic.<group>`."""
    chosen = trust.choose(group, name)
    try:
        return chosen.entry.load()
    except DiagnosticError:
        raise
    except Exception as error:
        message = redact(f"{chosen} cannot be imported: {error!r}.")
        raise fault(Code.PLUGIN_BROKEN, message) from error


def _checked(name: object, pin: object) -> tuple[str, str]:
    if not (isinstance(name, str) and isinstance(pin, str) and _is_name(name) and _is_pin(pin)):
        raise fault(
            Code.INVALID_ARGUMENT,
            f"plugin_allowlist cannot take {name!r}{f' with the pin {pin!r}' if pin else ''}.",
            'List distributions by name, or pin them, as in {"acme-etl": ">=1.2,<2"}.',
        )
    return canonical(name), pin


def _is_name(text: str) -> bool:
    return canonical(text).replace("-", "").isalnum()


def _is_pin(text: str) -> bool:
    if not text or text.startswith("sha256:"):
        return True
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        return bool(SpecifierSet(text))
    except InvalidSpecifier:
        return False


def _misfit(origin: Origin, pin: str) -> str | None:
    """What is installed, if that is not what the pin asks for."""
    if pin.startswith("sha256:"):
        return None if origin.manifest.digest == pin else origin.manifest.digest
    from packaging.specifiers import SpecifierSet

    return None if SpecifierSet(pin).contains(origin.version, prereleases=True) else origin.version
