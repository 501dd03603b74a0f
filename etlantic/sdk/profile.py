"""The environment that a graph is planned for."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from etlantic import serialization
from etlantic.diagnostics import Code, did_you_mean, expect, fault, quoted
from etlantic.graph import PersistencePolicy, QualityPolicy, RetryPolicy
from etlantic.io_policy import SafeIoPolicy
from etlantic.plan import SecurityScope
from etlantic.plugins import Allowlist, PluginTrust, load_plugin, plugin_names
from etlantic.results import EventConsumer, EventKind
from etlantic.sdk.assets import Asset, resolve_asset
from etlantic.sdk.engine import Engine
from etlantic.sdk.history import History
from etlantic.sdk.lifecycle import Callback, Lifespan, Provider, RunMiddleware, StepMiddleware
from etlantic.sdk.storage import Staging, Storage

if TYPE_CHECKING:  # Most profiles send nothing, and are spared the import.
    from etlantic.outbound import OutboundPolicy, Webhook

FORMAT = "etlantic.profile/1"
_POLICIES = {"strict": 1.0, "production": 0.99, "testing": 1.0, "development": 0.8}
_CHOICES = {
    "portable_transform_policy": ("require", "prefer", "native"),
    "security_mode": ("development", "production"),
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Profile:
    name: str = "default"
    engine: str = "polars"
    engine_options: Mapping[str, Any] = field(default_factory=dict)
    """Keywords for the engine's constructor, such as `session` for PySpark."""
    other_engines: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The same, by name, for engines that single steps ask for."""
    assets: Mapping[str, Asset] = field(default_factory=dict)
    """A path, URL or storage object for each asset. One named by its path needs no entry."""
    policies: Mapping[str, QualityPolicy | float] = field(default_factory=dict)
    """Quality policies besides the built-in ones. A number is a least pass rate."""
    concurrency: int = 4
    """How many units may work at once. At 1, all work is done on the caller's thread."""
    retry: RetryPolicy | None = None
    """For nodes that have no policy of their own, and are safe to repeat."""
    timeout: float | None = None
    """Seconds for one attempt of a step that has no limit of its own."""
    persistence: PersistencePolicy | None = None
    """For step outputs that have no policy of their own."""
    portable_transform_policy: str = "prefer"
    """Whether to "require" or "prefer" portable definitions, or to prefer "native" code."""
    strict: bool = False
    """Whether a warning from the planner stops the run."""
    artifacts: str | os.PathLike[str] | None = None
    """The folder for durable artifacts."""
    staging: Staging | None = None
    history: History | None = None
    consumers: Sequence[EventConsumer] = ()
    resources: Mapping[str, Provider] = field(default_factory=dict)
    lifespan: Lifespan | None = None
    run_middleware: Sequence[RunMiddleware] = ()
    step_middleware: Sequence[StepMiddleware] = ()
    callbacks: Mapping[str, Callback] = field(default_factory=dict)
    """By event name, such as `step.failed`."""
    security_domain: str = "default"
    tenant: str = "default"
    environment: str = "default"
    """With the two above, the scope outside which no kept result is used."""
    io_policy: SafeIoPolicy = field(default_factory=SafeIoPolicy)
    plugin_allowlist: Allowlist = ()
    """The distributions whose plugins may be imported, each with an optional pin."""
    require_plugin_probe: bool = False
    """Whether each plugin is first tried in a process of its own."""
    security_mode: str = "development"
    """The mode "production" demands an allowlist. So does a profile of that name."""
    webhooks: Mapping[str, Webhook | None] = field(default_factory=dict)
    """Where outbound events go, by the name that they give. None sends nothing."""
    outbound_policy: OutboundPolicy | None = None
    """Without one, no request is allowed."""

    def __post_init__(self) -> None:
        expect("retry", self.retry, RetryPolicy, "RetryPolicy(attempts=3)")
        expect("persistence", self.persistence, PersistencePolicy, "PersistencePolicy.cache()")
        expect("history", self.history, History, "JsonLinesHistory(path)")
        expect("io_policy", self.io_policy, SafeIoPolicy, "SafeIoPolicy(approved_roots=[...])")
        if self.webhooks or self.outbound_policy:
            self._check_outbound()
        for part, value in asdict(self.scope).items():
            if not (isinstance(value, str) and value.strip()):
                raise fault(Code.INVALID_ARGUMENT, f"{part} is {value!r}; it must be a name.")
        if self.concurrency < 1:
            raise fault(
                Code.INVALID_ARGUMENT, f"concurrency is {self.concurrency}; the least is 1."
            )
        for setting, choices in _CHOICES.items():
            if (chosen := getattr(self, setting)) not in choices:
                hint = f"Use one of {quoted(choices)}."
                raise fault(Code.INVALID_ARGUMENT, f"{setting} is {chosen!r}.", hint)
        _ = self.plugin_trust  # Refuses a malformed allowlist now.
        if self.io_policy != SafeIoPolicy():
            object.__setattr__(self, "history", self._confined(self.history))
            object.__setattr__(self, "consumers", tuple(map(self._confined, self.consumers)))
        for name, policy in self.policies.items():
            if not (isinstance(policy, QualityPolicy) or 0 <= policy <= 1):
                message = f"The pass rate of policy '{name}' is {policy}; it must be from 0 to 1."
                raise fault(Code.INVALID_ARGUMENT, message)
        for event in self.callbacks:
            if event not in tuple(EventKind):
                hint = did_you_mean(event, EventKind) or f"Use one of {quoted(EventKind)}."
                raise fault(Code.INVALID_ARGUMENT, f"There is no event '{event}'.", hint)

    def _check_outbound(self) -> None:
        from etlantic.outbound import OutboundPolicy, Webhook

        expect("outbound_policy", self.outbound_policy, OutboundPolicy, "OutboundPolicy(...)")
        for webhook in self.webhooks.values():
            expect("webhooks", webhook, Webhook, "Webhook(url) for each name")

    def _confined(self, given: object) -> object:
        return given.under(self.io_policy) if isinstance(given, History) else given

    @classmethod
    def development(cls, **settings: Any) -> Profile:
        """Failures show at once, with no retry."""
        return cls(**{"name": "development", **settings})

    @classmethod
    def testing(cls, **settings: Any) -> Profile:
        """One unit at a time, in the same order on every run."""
        return cls(**{"name": "testing", "concurrency": 1, "strict": True, **settings})

    @classmethod
    def production(cls, **settings: Any) -> Profile:
        """Transient failures are retried, and a result with several readers is computed once."""
        reuse = PersistencePolicy.when_reused()
        defaults = {
            "name": "production",
            "security_mode": "production",
            "strict": True,
            "retry": RetryPolicy(),
            "persistence": reuse,
        }
        return cls(**{**defaults, **settings})

    @property
    def scope(self) -> SecurityScope:
        return SecurityScope(self.security_domain, self.tenant, self.environment)

    @cached_property
    def plugin_trust(self) -> PluginTrust:
        production = "production" in (self.security_mode, self.name)
        return PluginTrust.of(self.plugin_allowlist, production, self.require_plugin_probe)

    def engine_class(self, name: str | None = None) -> type[Engine]:
        engine: type[Engine] = load_plugin("engines", name or self.engine, self.plugin_trust)
        return engine

    def options_of(self, name: str | None = None) -> Mapping[str, Any]:
        own = name in (None, self.engine)
        return self.engine_options if own else self.other_engines.get(name or "", {})

    def start_engine(self, name: str | None = None) -> Engine:
        return self.engine_class(name)(**self.options_of(name))

    def binds(self, asset: str) -> bool:
        if asset in self.assets or "://" in asset:
            return True
        return PurePath(asset).suffix.lower() in plugin_names("storage")

    def storage(self, asset: str) -> Storage:
        if asset not in self._stores:
            self._stores[asset] = resolve_asset(self.assets.get(asset, asset), self.plugin_trust)
        return self._stores[asset]

    def stores_in_use(self) -> list[Storage]:
        return list(self._stores.values())

    @cached_property
    def _stores(self) -> dict[str, Storage]:
        return {}

    @cached_property
    def quality_policies(self) -> Mapping[str, QualityPolicy]:
        given: dict[str, QualityPolicy | float] = {**_POLICIES, **self.policies}
        return {
            name: policy if isinstance(policy, QualityPolicy) else QualityPolicy(name, policy)
            for name, policy in given.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """Every resolved setting as JSON data. Code appears by name, and secrets not at all."""
        resolved = {each.name: getattr(self, each.name) for each in fields(self)} | {
            "assets": {name: self._place_of(name) for name in self.assets},
            "policies": {
                name: policy.min_pass_rate for name, policy in self.quality_policies.items()
            },
            "resources": {
                name: serialization.name_of(each) for name, each in self.resources.items()
            },
            "retry": self.retry and serialization.to_data(self.retry),
            "plugin_allowlist": [list(each) for each in self.plugin_trust.pins],
            "outbound_policy": self.outbound_policy and asdict(self.outbound_policy),
            "io_policy": asdict(self.io_policy),
            "persistence": self.persistence and self.persistence.mode,
        }
        described = {
            name: value if name == "resources" else serialization.describe(value)
            for name, value in resolved.items()
        }
        return {"format": FORMAT, **described}

    def _place_of(self, asset: str) -> object:
        """As it was given, while the profile may not yet import the plugin that would say more."""
        given, trust = self.assets[asset], self.plugin_trust
        unresolved = trust.needs_allowlist and not trust.pins and not isinstance(given, Storage)
        return given if unresolved else str(self.storage(asset).binding)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def __repr__(self) -> str:
        return f"Profile(name={self.name!r}, engine={self.engine!r}, assets={list(self.assets)})"
