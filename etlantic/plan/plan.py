"""The resolved plan of one run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from etlantic import serialization
from etlantic.diagnostics import Code, Diagnostic, fault
from etlantic.plan.explain import Explanation, explain
from etlantic.plan.model import PlannedNode, Unit, UnitKind
from etlantic.plan.outbound import PlannedEvent
from etlantic.plan.request import RunIntent
from etlantic.plan.scope import SecurityScope

FORMAT = "etlantic.plan/1"


@dataclass(frozen=True, kw_only=True)
class PipelinePlan:
    """Immutable and free of secrets. Equal graphs, profiles and requests give equal plans."""

    format: str = FORMAT
    pipeline: str
    profile: str
    scope: SecurityScope = field(default_factory=SecurityScope)
    intent: RunIntent
    writes: bool
    """False for a run that may store nothing."""
    nodes: tuple[PlannedNode, ...]
    """In an order that they can run in."""
    units: tuple[Unit, ...]
    fallbacks: tuple[str, ...] = ()
    findings: tuple[Diagnostic, ...] = ()
    outbound: tuple[PlannedEvent, ...] = ()

    def __getitem__(self, name: str) -> PlannedNode:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> Mapping[str, PlannedNode]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def fingerprint(self) -> str:
        return serialization.fingerprint(self.to_dict())

    @property
    def id(self) -> str:
        return self.fingerprint[:12]

    def explain(self) -> Explanation:
        title = f"Plan {self.id} for '{self.pipeline}': {self.intent}, profile '{self.profile}'"
        explanation = explain(title, self.nodes, self.units, self.fallbacks, self.findings)
        return replace(explanation, outbound=tuple(map(str, self.outbound)))

    def _repr_html_(self) -> str:
        return self.explain()._repr_html_(in_full=False)

    def to_dict(self) -> dict[str, Any]:
        return serialization.to_data(self)

    def to_json(self) -> str:
        return serialization.to_json(self, indent=2)

    @classmethod
    def from_json(cls, text: str | bytes) -> PipelinePlan:
        plan = serialization.from_json(cls, text, FORMAT)
        earlier: set[str] = set()
        for unit in plan.units:
            sound = unit.id not in earlier and earlier.issuperset(unit.after)
            known = all(name in plan._by_name for name in unit.nodes)
            computes = unit.kind is UnitKind.COMPUTE
            if not sound or (computes and not unit.nodes) or not known:
                message = f"The plan's unit '{unit.id}' does not fit its other units and nodes."
                raise fault(Code.UNREADABLE_DOCUMENT, message, "Plan the pipeline again.")
            earlier.add(unit.id)
        return plan
