"""Typed notices that a pipeline gives to other systems."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from etlantic.diagnostics import Code, SourceLocation, caller_location, fault, quoted
from etlantic.graph.contracts import Contract, contract_of
from etlantic.schema import Schema

_OF_RUN = {
    **dict.fromkeys(("pipeline", "plan_id", "run_id", "intent", "status"), "string"),
    **dict.fromkeys(("started_at", "finished_at"), "timestamp"),
    "seconds": "double",
}
_OF_NODE = {**_OF_RUN, "step": "string"}

FACTS: Mapping[str, Schema] = {
    "artifact.materialized": {**_OF_NODE, "asset": "string", "rows": "bigint", "version": "bigint"},
    "step.failed": {**_OF_NODE, "code": "string", "error": "string"},
    "run.completed": _OF_RUN,
    "run.failed": {**_OF_RUN, "code": "string", "error": "string"},
}
"""For each occasion, what a payload's fields can be filled from."""


@dataclass(frozen=True)
class OutboundEvent:
    payload: Any
    """A `Data` class or a `Contract`."""
    _: KW_ONLY
    on: str
    """One of the occasions in `FACTS`."""
    to: str
    """The name that a profile binds to a webhook."""
    of: Any = None
    """The node that it is about. In a graph, its name."""
    build: Callable[..., Any] | None = None
    """Makes the payload from the run's result. Without it, fields are filled by their names."""
    required: bool = False
    """Whether a failed delivery fails the run."""
    name: str = ""
    location: SourceLocation | None = field(default_factory=caller_location, compare=False)

    def __post_init__(self) -> None:
        if self.on not in FACTS:
            message = f"An outbound event cannot be sent on {self.on!r}."
            raise fault(Code.INVALID_ARGUMENT, message, f"Use one of {quoted(FACTS)}.")
        about_a_node = "step" in FACTS[self.on]
        checks = {
            "its payload must be a Data class": contract_of(self.payload) is not None,
            "to= takes the name of a profile's webhook, not a URL": isinstance(self.to, str)
            and "/" not in self.to,
            f"'{self.on}' {'needs' if about_a_node else 'takes no'} of=": about_a_node
            == (self.of is not None),
            "build= needs a Data class as the payload": not self.build
            or isinstance(self.payload, type),
        }
        if broken := [complaint for complaint, holds in checks.items() if not holds]:
            raise fault(Code.INVALID_ARGUMENT, f"OutboundEvent: {'; '.join(broken)}.")
        object.__setattr__(self, "on", str(self.on))

    @property
    def contract(self) -> Contract:
        contract = contract_of(self.payload)
        assert contract is not None
        return contract
