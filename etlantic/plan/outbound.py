"""An outbound event in a plan. Its URL stays in the profile."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class PlannedEvent:
    name: str
    on: str
    of: str | None
    to: str
    payload: str
    fields: tuple[tuple[str, str | None], ...]
    """The payload's, each with its type."""
    build: str | None
    required: bool

    def __str__(self) -> str:
        occasion = f"{self.on} of {self.of}" if self.of else self.on
        payload = f"{self.payload}({', '.join(name for name, _ in self.fields)})"
        return f"{self.name} sends {payload} to '{self.to}' on {occasion}"
