"""The environment that a graph is planned for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from etlantic.diagnostics import Code, fault
from etlantic.graph import QualityPolicy
from etlantic.results import EventConsumer
from etlantic.sdk.engine import Engine
from etlantic.sdk.plugins import load_plugin
from etlantic.sdk.storage import Staging, Storage

BUILT_IN_POLICIES = {"strict": QualityPolicy("strict", 1.0)}


@dataclass(frozen=True, kw_only=True)
class Profile:
    name: str = "default"
    engine: str
    engine_options: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Keywords for the engine's constructor, such as `session` for PySpark."""
    assets: Mapping[str, Storage] = field(default_factory=dict)
    policies: Mapping[str, QualityPolicy] = field(default_factory=dict)
    concurrency: int = 4
    """How many units may work at once."""
    staging: Staging | None = None
    consumers: Sequence[EventConsumer] = ()

    def __post_init__(self) -> None:
        if self.concurrency < 1:
            raise fault(
                Code.INVALID_ARGUMENT, f"concurrency is {self.concurrency}; the least is 1."
            )

    def engine_class(self) -> type[Engine]:
        engine: type[Engine] = load_plugin("engines", self.engine)
        return engine

    def start_engine(self) -> Engine:
        return self.engine_class()(**self.engine_options)

    def quality_policies(self) -> Mapping[str, QualityPolicy]:
        return {**BUILT_IN_POLICIES, **self.policies}
